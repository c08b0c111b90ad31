import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { startEngine } from './engine.ts';
import { shareBackend } from './wire-server.ts';

export interface HostedBackend {
  ready: Promise<unknown>;
  /** Other processes' connections are either waited for or cut. */
  close(guests: 'wait' | 'cut'): Promise<void>;
}

/** Runs the database of `directory` in this process, for everyone who connects to `server`. */
export function hostBackend(directory: string, server: Server): HostedBackend {
  const connections = new Map<Socket, Promise<void>>();
  let closing = false;
  const engine = startEngine(join(directory, 'postgres'));
  const ready = engine.then(({ exchange, version }) => shareBackend(exchange, version));

  server.on('connection', (socket) => {
    socket.on('error', () => {});
    if (closing) return void socket.destroy();
    const served = ready
      .then((serve) => serve(socket))
      .catch(() => void socket.destroy())
      .finally(() => connections.delete(socket));
    connections.set(socket, served);
  });

  return {
    ready,
    async close(guests) {
      while (connections.size > 0) {
        if (guests === 'cut') for (const socket of connections.keys()) socket.destroy();
        await Promise.all(connections.values());
      }
      closing = true;
      await (await engine.catch(() => undefined))?.close();
      // Last, since it gives up the lock.
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
