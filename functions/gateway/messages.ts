// What the API's routes need of a request and give as a reply. They use no Request or Response, because Node takes
// nearly as long to load those as all the rest of the gateway.
import type { HonoRequest } from 'hono';

export interface Incoming extends Pick<HonoRequest, 'method' | 'url'> {
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  arrayBuffer(): Promise<ArrayBuffer | Uint8Array>;
  /** `body` is read only if no length is declared. */
  raw: Pick<Request, 'signal' | 'body'>;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string | Uint8Array | ReadableStream<Uint8Array> | null;
}

export function responseOf({ status, headers, body }: Reply): Response {
  return new Response(body, { status, headers });
}
