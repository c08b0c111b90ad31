import { Hono, type MiddlewareHandler } from 'hono';
import { cors } from 'hono/cors';
import { healthRoutes } from '../../../shared/health-routes.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { serveConsole } from '../console/serve-console.ts';
import { addFileRoutes } from '../files/routes.ts';
import { createGateway, type GatewayOptions } from '../gateway.ts';
import { addMcpRoutes } from '../mcp/routes.ts';
import { OPERATIONS } from '../operations/index.ts';
import type { UpstreamOptions } from '../upstreams/options.ts';
import { addUpstreamRoutes } from '../upstreams/routes.ts';
import { splitUrl } from './decode-request.ts';
import type { StreamOptions } from './event-stream.ts';
import { createResponder, jsonReply, type Observer } from './respond.ts';
import { honoPathOf, serveOperation } from './serve-operation.ts';

export interface GatewayAppOptions extends GatewayOptions, StreamOptions, UpstreamOptions {
  /** The origins whose pages may call the gateway, beside its own. */
  allowedOrigins?: string[];
  /** Called at the end of each request, for metrics. */
  observe?: Observer;
}

/** All of the gateway's routes. It knows nothing of the platform that serves it. */
export function createGatewayApp(options: GatewayAppOptions): Hono {
  const gateway = createGateway(options);
  const respond = createResponder(options.log, gateway.traffic, options.observe);
  const app = new Hono({ getPath: (request) => splitUrl(request.url)[0] });

  if (options.allowedOrigins?.length) app.use(allowOrigins(options.allowedOrigins));
  app.route('/', healthRoutes(options.database, options.log));
  for (const operation of OPERATIONS) {
    app.on(
      operation.method,
      honoPathOf(operation),
      respond(operation.name, serveOperation(gateway, operation, options)),
    );
  }
  addFileRoutes(app, gateway, respond, options);
  addMcpRoutes(app, gateway, respond, options);
  addUpstreamRoutes(app, gateway, respond, options);
  app.get(
    '/openapi.json',
    // Loaded on first use, which keeps it out of a cold start.
    respond('openapi', async (_, report) =>
      jsonReply((await import('../openapi/document.ts')).OPENAPI_JSON, 200, report),
    ),
  );
  app.get('/console/*', respond('console', serveConsole));
  // Relative, so that the gateway may sit under a path prefix. A program gets the usual NOT_FOUND.
  app.get('/', (context) =>
    context.req.header('accept')?.includes('text/html') ? context.redirect('console') : context.notFound(),
  );
  app.notFound(
    respond('unknown', async ({ method, path }) => {
      throw new Refusal('NOT_FOUND', `There is no route ${method} ${quote(path)}. /openapi.json lists them all.`);
    }),
  );
  return app;
}

/** Lets a page of a listed origin read the replies, and answers its preflight. */
function allowOrigins(allowed: string[]): MiddlewareHandler {
  const grant = cors({
    origin: allowed,
    exposeHeaders: ['www-authenticate', 'retry-after', 'x-request-id', 'content-range', 'etag', 'slateplane-version'],
    maxAge: 600,
  });
  return (context, next) => (allowed.includes(context.req.header('origin') ?? '') ? grant(context, next) : next());
}
