import { once } from 'node:events';
import { connect } from 'node:net';

export type Connection = Awaited<ReturnType<typeof openConnection>>;

/**
 * One keep-alive HTTP connection, on a bare socket. The load shares the machine's cores with what it measures, and
 * `fetch` costs more than the servers do. Any answer but a success throws.
 */
export async function openConnection(url: string, headers: Record<string, string> = {}) {
  const { hostname, port, host } = new URL(url);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true }).setEncoding('latin1');
  await once(socket, 'connect');
  const head = Object.entries({ host, ...headers })
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join('');
  let received = '';
  /** Of the answer under way, once its head has come. */
  let expectedLength = 0;
  let pending: { resolve(body: string): void; reject(error: Error): void } | undefined;

  socket.on('error', (error) => pending?.reject(error));
  socket.on('close', () => pending?.reject(new Error('The server closed the connection.')));
  socket.on('data', (text: string) => {
    received += text;
    // A search copies all that has come, which for a large answer would hold up the other connections.
    if (received.length < expectedLength) return;
    const start = received.indexOf('\r\n\r\n') + 4;
    if (start < 4) return;
    const length = Number(/content-length: (\d+)/i.exec(received.slice(0, start))?.[1] ?? 0);
    expectedLength = start + length;
    if (received.length < expectedLength) return;
    const response = received;
    [received, expectedLength] = ['', 0];
    if (response[9] === '2') pending?.resolve(response.slice(start));
    else pending?.reject(new Error(response));
  });

  return {
    /** `token` takes the place of the connection's own. */
    send(method: string, path: string, json?: object | string, token?: string) {
      const lines = token ? head.replace(/Bearer .*/, `Bearer ${token}`) : head;
      const body = typeof json === 'object' ? JSON.stringify(json) : (json ?? '');
      socket.write(`${method} ${path} HTTP/1.1\r\n${lines}content-length: ${body.length}\r\n\r\n${body}`);
      return new Promise<string>((resolve, reject) => {
        pending = { resolve, reject };
      });
    },
    close: () => void socket.destroy(),
  };
}

export interface Load {
  open(): Promise<Connection>;
  clients: number;
  /** One operation of one client. */
  step(connection: Connection, client: number): Promise<unknown>;
  /** Milliseconds, or something to run for as long as. */
  during?: number | (() => Promise<unknown>);
}

/** Each client repeats its step as fast as it is answered. Gives steps a second, and each one's milliseconds. */
export async function drive({ open, clients, step, during = 2000 }: Load) {
  const connections = await Promise.all(Array.from({ length: clients }, open));
  const latencies: number[] = [];
  const started = performance.now();
  let end = typeof during === 'number' ? started + during : Infinity;
  const beside = typeof during === 'number' || during().finally(() => (end = 0));
  const loops = connections.map(async (connection, client) => {
    for (let before = performance.now(); before < end; before = performance.now()) {
      await step(connection, client);
      latencies.push(performance.now() - before);
    }
  });
  await Promise.all([beside, ...loops]).finally(() => connections.map((connection) => connection.close()));
  return { rate: latencies.length / ((performance.now() - started) / 1000), latencies };
}

export const rateOf = (load: Load) => async () => (await drive(load)).rate;
