import type { HonoRequest } from 'hono';
import type { CallOptions } from '../calls/call-context.ts';
import type { Gateway } from '../gateway.ts';
import { classHistory, type FeedInput } from '../operations/feed.ts';
import type { AnyOperation } from '../operations/operation.ts';
import { bearerToken, headerText, requestDecoder, traceparentOf } from './decode-request.ts';
import { asksForStream, type StreamOptions, streamFeed } from './event-stream.ts';
import { type Handler, jsonReply, type RequestReport } from './respond.ts';

export function serveOperation(gateway: Gateway, operation: AnyOperation, options: StreamOptions): Handler {
  const decode = requestDecoder(operation);
  return async (request, report) => {
    const token = bearerToken(request);
    const { identity } = await signIn(gateway, token, report);
    const input = await gateway.traffic.receive(identity, request, () => decode(request), report.fence);
    const call = callOptionsOf(request, token);
    call.bodyBytes = Number(request.header('content-length') ?? 0);
    if (operation === classHistory && asksForStream(request)) {
      const given = input as FeedInput;
      const cursor = request.header('last-event-id') || given.cursor;
      return streamFeed(gateway, { ...given, cursor }, call, report, options);
    }
    const json = await gateway.perform(operation, input, call);
    return json === 'null' ? jsonReply(null, 204, report) : jsonReply(json, operation.status ?? 200, report);
  };
}

export function honoPathOf({ path }: AnyOperation): string {
  return path.replace(/\{(\w+)\}/g, ':$1');
}

/** Finds out who calls, and notes that in the report. */
export async function signIn(
  gateway: Gateway,
  token: string,
  report: RequestReport,
): ReturnType<Gateway['authenticate']> {
  const principal = await gateway.authenticate(token);
  report.identity = principal.identity;
  report.fence = principal.lease?.version;
  return principal;
}

export function callOptionsOf(
  request: HonoRequest,
  token: string,
): CallOptions & { signal: () => AbortSignal; bodyBytes?: number } {
  return {
    token,
    worker: headerText(request, 'slateplane-worker') || undefined,
    idempotencyKey: headerText(request, 'idempotency-key'),
    traceparent: traceparentOf(request),
    signal: () => request.raw.signal,
  };
}
