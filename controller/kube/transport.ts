import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import type { Connection, Credentials } from './credentials.ts';
import { KubeError, type KubeStatus } from './kube-error.ts';

const CREDENTIALS_MAX_AGE_MS = 10_000;
/** Whoever runs an API server decides what it sends, and must not be able to fill this process's memory. */
export const MAX_MESSAGE_BYTES: number = 64 * 1024 * 1024;

export type Query = Record<string, string | number | boolean | undefined>;

export interface RawRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Query;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Covers the whole exchange, the body included. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** A longer answer throws ResponseTooLarge. */
  maxBytes?: number;
}

export interface Transport {
  /** Resolves with a 2xx response whose body is still to be read. Any other status throws a KubeError. */
  open(request: RawRequest, signals: AbortSignal[]): Promise<IncomingMessage>;
  requestOptions(path: string): Promise<RequestOptions & { headers: Record<string, string> }>;
  close(): void;
}

export function createTransport(connection: Connection): Transport {
  const server = new URL(connection.server);
  const protocol = server.protocol === 'http:' ? http : https;
  // The agent pools by certificate as well as by host, so a rotated certificate gets new connections.
  const agent = new protocol.Agent({ keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 32, timeout: 60_000 });
  let cached: { credentials: Promise<Credentials>; at: number } | undefined;
  let parsed: (Pick<Credentials, 'ca' | 'cert' | 'key'> & { context: SecureContext }) | undefined;

  /** Without this every connection, and so every watch, would parse the certificates and hold its own copy. */
  function secureContextFor({ ca, cert, key }: Credentials): SecureContext {
    if (!parsed || parsed.ca !== ca || parsed.cert !== cert || parsed.key !== key) {
      parsed = { ca, cert, key, context: createSecureContext({ ca, cert, key }) };
    }
    return parsed.context;
  }

  async function requestOptions(path: string) {
    if (!cached || performance.now() - cached.at > CREDENTIALS_MAX_AGE_MS) {
      cached = { credentials: connection.credentials(), at: performance.now() };
    }
    const { headers, ...tls } = await cached.credentials;
    const { hostname, port } = urlToHttpOptions(server);
    return {
      ...Object.fromEntries(Object.entries(tls).filter(([, value]) => value !== undefined)),
      ...(protocol === https && { secureContext: secureContextFor(tls) }),
      protocol: server.protocol,
      hostname,
      port,
      path: server.pathname.replace(/\/$/, '') + path,
      headers: { 'user-agent': 'slateplane', ...headers },
    };
  }

  async function send(request: RawRequest, signals: AbortSignal[]): Promise<IncomingMessage> {
    const { method = 'GET', timeoutMs = 30_000, contentType = 'application/json' } = request;
    const options = await requestOptions(request.path + queryString(request.query));
    for (const signal of signals) signal.throwIfAborted();
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...options.headers,
      accept: request.accept ?? 'application/json',
      ...(body && { 'content-type': contentType, 'content-length': body.length }),
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = protocol.request({ ...options, method, headers, agent }, (incoming) => {
        response = incoming;
        resolve(incoming);
      });
      const cancel = (error: Error) => (response ?? outgoing).destroy(error);
      const onAbort = () => cancel(signals.find((signal) => signal.aborted)?.reason);
      const timer = setTimeout(() => cancel(new Error(`${method} ${request.path} timed out.`)), timeoutMs);
      // AbortSignal.any would leak here: on Node 20 a long-lived signal keeps a trace of every signal made from it.
      for (const signal of signals) signal.addEventListener('abort', onAbort);
      outgoing.on('close', () => {
        clearTimeout(timer);
        for (const signal of signals) signal.removeEventListener('abort', onAbort);
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is reused.
        const stale = !response && outgoing.reusedSocket && error.code === 'ECONNRESET' && method === 'GET';
        if (stale) resolve(send(request, signals));
        else reject(error);
      });
      outgoing.end(body);
    });
  }

  return {
    requestOptions,
    close: () => agent.destroy(),
    async open(request, signals) {
      const response = await send(request, signals);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      if (status === 401) cached = undefined;
      throw new KubeError(status, parseStatus(await readText(response)));
    },
  };
}

export class ResponseTooLarge extends Error {}

export async function readText(response: IncomingMessage, maxBytes: number = MAX_MESSAGE_BYTES): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > maxBytes) throw new ResponseTooLarge(`The API server sent more than ${maxBytes} bytes at once.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** JSON.parse, without its habit of quoting the text, which may be a Secret's. */
export function parseMessage<T>(text: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('The API server sent something that is not JSON.');
  }
}

function parseStatus(text: string): KubeStatus {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return { message: text.trim().slice(0, 500) };
  }
}

function queryString(query: Query = {}): string {
  const entries = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  if (entries.length === 0) return '';
  return `?${entries.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join('&')}`;
}
