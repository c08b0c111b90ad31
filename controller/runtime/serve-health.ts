import { createServer, type Server } from 'node:http';
import { bind } from '../../shared/bind.ts';
import type { WatchHealth } from './watch-health.ts';

export interface HealthOptions {
  host: string;
  port: number;
  health: WatchHealth;
  isLeader(): boolean;
}

/** /healthz says that the process runs, and /readyz that its watches do, unless asked with `?exclude=watch`. */
export async function serveHealth({ host, port, health, isLeader }: HealthOptions): Promise<Server> {
  function answer(url: string): { status: number; body: unknown } {
    const [path, query] = url.split('?');
    if (path === '/healthz') return { status: 200, body: { status: 'ok' } };
    if (path !== '/readyz')
      return { status: 404, body: { error: { code: 'NOT_FOUND', message: 'Try /healthz or /readyz.' } } };
    const excluded = new URLSearchParams(query).getAll('exclude').includes('watch');
    const problems = excluded ? [] : health.states().flatMap(({ problem }) => problem ?? []);
    if (problems.length === 0) return { status: 200, body: { status: 'ok', leader: isLeader() } };
    return { status: 503, body: { error: { code: 'UNAVAILABLE', message: problems.join('; ') } } };
  }

  const server = createServer((request, response) => {
    const { status, body } = answer(request.url ?? '');
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await bind(server, host, port);
  return server;
}
