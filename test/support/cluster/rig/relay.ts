// Carries TCP into a node's network namespace, through a unix socket that both sides can see.
// A connection starts with the line "HOST PORT". Run by the rig as `relay.ts inside SOCKET` and `relay.ts outside SOCKET PORT`.
import { connect, createServer, type Server, type Socket } from 'node:net';

function join(a: Socket, b: Socket) {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.pipe(to);
    from.on('error', () => to.destroy()).on('close', () => to.destroySoon());
  }
}

/** A server whose connections come out at `host:port` inside the cluster. */
export function relayTo(socketPath: string, host: string, port: number): Server {
  return createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const relay = connect({ path: socketPath, allowHalfOpen: true });
    relay.write(`${host} ${port}\n`);
    join(client, relay);
  });
}

function relayInside(): Server {
  return createServer({ allowHalfOpen: true }, (client) => {
    client.on('error', () => {});
    client.once('data', (chunk) => {
      const end = chunk.indexOf('\n');
      const [host, port] = chunk.subarray(0, end).toString().split(' ');
      const target = connect({ host, port: Number(port), noDelay: true, allowHalfOpen: true });
      target.write(chunk.subarray(end + 1));
      join(client, target);
    });
  });
}

if (process.argv[1] === import.meta.filename) {
  const [side, socketPath = '', port] = process.argv.slice(2);
  if (side === 'inside') relayInside().listen(socketPath);
  else relayTo(socketPath, '127.0.0.1', Number(port)).listen(Number(port), '127.0.0.1');
}
