import { Hono } from 'hono';
import { healthRoutes } from '../../shared/health-routes.ts';
import { quote, Refusal } from '../../shared/records/refusal.ts';
import { bearerToken, headerText, requestDecoder, splitUrl } from './decode-request.ts';
import { asksForStream, type StreamOptions, streamFeed } from './event-stream.ts';
import { createGateway, type Gateway, type GatewayOptions } from './gateway.ts';
import { addMcpRoutes, type McpOptions } from './mcp/routes.ts';
import { classHistory, type FeedInput } from './operations/feed.ts';
import { OPERATIONS } from './operations/index.ts';
import type { AnyOperation } from './operations/operation.ts';
import { createResponder, type Handler, jsonResponse, type Observer } from './respond.ts';
import { receive, type Traffic } from './traffic.ts';

export interface GatewayAppOptions extends GatewayOptions, StreamOptions, McpOptions {
  /** Called at the end of each request, for metrics. */
  observe?: Observer;
}

/** The gateway's routes. It knows nothing of the platform that serves it. */
export function createGatewayApp(options: GatewayAppOptions): Hono {
  const gateway = createGateway(options);
  const { traffic } = gateway;
  const respond = createResponder(options.log, traffic, options.observe);
  const app = new Hono({ getPath: (request) => splitUrl(request.url)[0] });

  app.route('/', healthRoutes(options.database, options.log));
  for (const operation of OPERATIONS) {
    const path = operation.path.replace(/\{(\w+)\}/g, ':$1');
    app.on(operation.method, path, respond(operation.name, operationHandler(gateway, traffic, operation, options)));
  }
  addMcpRoutes(app, gateway, traffic, respond, options);
  // These two load their code on first use, which keeps it out of a cold start.
  app.get(
    '/openapi.json',
    respond('openapi', async (_, report) =>
      jsonResponse((await import('./openapi/document.ts')).OPENAPI_JSON, 200, report),
    ),
  );
  app.get(
    '/console/*',
    respond('console', async (request) => (await import('./console/serve-console.ts')).serveConsole(request)),
  );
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

function operationHandler(
  gateway: Gateway,
  traffic: Traffic,
  operation: AnyOperation,
  options: StreamOptions,
): Handler {
  const decode = requestDecoder(operation);
  return async (request, report) => {
    const token = bearerToken(request);
    report.identity = (await gateway.admit(token)).identity;
    traffic.admit(report.identity, operation);
    const input = await receive(traffic, report.identity, request, () => decode(request));
    const call = {
      token,
      worker: headerText(request, 'slateplane-worker') || undefined,
      idempotencyKey: headerText(request, 'idempotency-key'),
      signal: () => request.raw.signal,
    };
    if (operation === classHistory && asksForStream(request.raw)) {
      const given = input as FeedInput;
      const cursor = request.header('last-event-id') || given.cursor;
      return streamFeed(gateway, { ...given, cursor }, call, report, options);
    }
    const json = await gateway.perform(operation, input, call);
    return json === 'null' ? jsonResponse(null, 204, report) : jsonResponse(json, operation.status ?? 200, report);
  };
}
