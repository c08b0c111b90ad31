import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener, RequestError } from '@hono/node-server';
import type { Hono } from 'hono';
import { refuseMalformed } from '../../functions/gateway/http/respond.ts';
import { bind } from '../../shared/bind.ts';

const LONGEST_DRAIN_MS = 10_000;

export interface Listener {
  url: string;
  /** Takes no new request, and resolves when those under way have been answered. */
  drain(): Promise<void>;
}

export async function listen(app: Hono, host: string, port: number): Promise<Listener> {
  // Longer than a load balancer's usual 60 s, so that it is never the server that closes a connection in use.
  const keepAliveTimeout = 75_000;
  // The largest file takes this long at 1 Mbit/s.
  const requestTimeout = 600_000;
  const server = createServer(
    { keepAliveTimeout, requestTimeout },
    getRequestListener(app.fetch, { hostname: host, errorHandler }),
  );
  await bind(server, host, port);
  // A stream writes at least every 25 s, so a connection that is silent for this long has stopped reading.
  server.setTimeout(90_000);
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async drain() {
      server.prependListener('request', (_request, response) => response.setHeader('connection', 'close'));
      const closing = setInterval(() => server.closeIdleConnections(), 50);
      const cutting = setTimeout(() => server.closeAllConnections(), LONGEST_DRAIN_MS);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(closing);
      clearTimeout(cutting);
    },
  };
}

/** The app answers its own errors, so this hears of requests that could not be handed to it. */
function errorHandler(error: unknown): Response {
  if (error instanceof RequestError) return refuseMalformed();
  return new Response(null, { status: 500 });
}
