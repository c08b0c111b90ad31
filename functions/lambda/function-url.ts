import type { APIGatewayProxyStructuredResultV2, LambdaFunctionURLEvent } from 'aws-lambda';
import type { Hono } from 'hono';
import { refuseMalformed } from '../gateway/http/respond.ts';

export type FunctionUrlResult = APIGatewayProxyStructuredResultV2;

/** A URL would resolve these, and so lead a record's id to another route. Node's server refuses them too. */
const HIDDEN_STEP = /\\|\/(%2e|\.%2e|%2e\.|%2e%2e)(\/|$)/i;

/**
 * Answers a Function URL's event (payload format 2.0) as the app would answer over a socket. Hono's own adapter does
 * not: it drops empty headers, percent-encodes others, and refuses a GET that has a body.
 */
export async function answerEvent(app: Hono, event: LambdaFunctionURLEvent): Promise<FunctionUrlResult> {
  const request = requestOf(event);
  const response = request ? await app.fetch(request) : refuseMalformed();
  // An upstream or a file may have any bytes. Other replies are text, whose size limit counts on its not being base64.
  const isBase64Encoded = event.rawPath.startsWith('/v1/upstreams/') || response.headers.has('content-disposition');
  const body = isBase64Encoded ? Buffer.from(await response.arrayBuffer()).toString('base64') : await response.text();
  return { statusCode: response.status, headers: Object.fromEntries(response.headers), body, isBase64Encoded };
}

/** Undefined if the event is malformed. */
function requestOf(event: LambdaFunctionURLEvent): Request | undefined {
  if (HIDDEN_STEP.test(event.rawPath)) return undefined;
  const { domainName, requestId, http } = event.requestContext;
  const hasBody = event.body !== undefined && http.method !== 'GET' && http.method !== 'HEAD';
  const body = hasBody ? Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8') : undefined;
  // Only the raw forms keep an id's escapes, and a repeated parameter apart from one with a comma.
  const query = event.rawQueryString ? `?${event.rawQueryString}` : '';
  try {
    // Unless the caller names the request, the gateway's log line and Lambda's share one id.
    const headers = new Headers({ 'x-request-id': requestId });
    // The event has text, where a request has the bytes that were sent.
    for (const [name, value = ''] of Object.entries(event.headers))
      headers.set(name, Buffer.from(value).toString('latin1'));
    headers.set('content-length', String(body?.length ?? 0));
    return new Request(`https://${domainName}${event.rawPath}${query}`, { method: http.method, headers, body });
  } catch {
    return undefined;
  }
}
