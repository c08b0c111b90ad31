import { createServer, type Server } from 'node:http';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { bind } from './bind.ts';

/** Every metric of this process. Long-running processes only: the function bundles must not import this file. */
export const registry: Registry = new Registry();

/** Serves /metrics on a port of its own, so that it is never exposed with the public one. */
export async function serveMetrics(host: string, port: number): Promise<Server> {
  collectDefaultMetrics({ register: registry });
  const server = createServer(async (request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end();
    const text = await registry.metrics();
    response.writeHead(200, { 'content-type': registry.contentType }).end(text);
  });
  await bind(server, host, port);
  return server.unref();
}
