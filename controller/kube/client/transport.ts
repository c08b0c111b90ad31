import http from 'node:http';
import https from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { onAbort } from '../loops/abort.ts';
import type { Connection, Credentials } from './credentials.ts';
import { type Answer, exchangeOverHttp1, type Target } from './exchange.ts';
import { createHttp2Pool } from './http2-pool.ts';
import { KubeError, type KubeStatus } from './kube-error.ts';
import { withholdData } from './withhold-data.ts';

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
  /** Resolves with the body of a 2xx response, which is still to be read. Any other status throws a KubeError. */
  open(request: RawRequest, signals: AbortSignal[]): Promise<AsyncIterable<Buffer>>;
  requestOptions(path: string): Promise<Target>;
  close(): void;
}

export function createTransport(connection: Connection): Transport {
  const server = new URL(connection.server);
  const protocol = server.protocol === 'http:' ? http : https;
  // The agent pools by certificate as well as by host, so a rotated certificate gets new connections.
  const agent = new protocol.Agent({ keepAlive: true, keepAliveMsecs: 15_000, maxFreeSockets: 32, timeout: 60_000 });
  const http2Pool = protocol === https ? createHttp2Pool(server.origin) : undefined;
  let cached: { credentials: Promise<Credentials>; at: number } | undefined;
  let parsed: (Pick<Credentials, 'ca' | 'cert' | 'key'> & { context: SecureContext }) | undefined;

  /** Without this every connection would parse the certificates and hold its own copy. */
  function secureContextFor({ ca, cert, key }: Credentials): SecureContext {
    if (!parsed || parsed.ca !== ca || parsed.cert !== cert || parsed.key !== key) {
      parsed = { ca, cert, key, context: createSecureContext({ ca, cert, key }) };
    }
    return parsed.context;
  }

  async function requestOptions(path: string): Promise<Target> {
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

  async function send(request: RawRequest, signals: AbortSignal[]): Promise<Answer> {
    const { method = 'GET', timeoutMs = 30_000, contentType = 'application/json' } = request;
    const options = await requestOptions(request.path + queryString(request.query));
    for (const signal of signals) signal.throwIfAborted();
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...options.headers,
      accept: request.accept ?? 'application/json',
      ...(body && { 'content-type': contentType, 'content-length': String(body.length) }),
    };
    const target = { ...options, method, headers };
    // Only reads and watches are many enough at once to need shared connections.
    const exchange =
      method === 'GET' && http2Pool?.isUsable() ? http2Pool.get(target) : exchangeOverHttp1(target, agent, body);

    const cancel = () => exchange.cancel(signals.find((signal) => signal.aborted)?.reason, false);
    const timer = setTimeout(() => exchange.cancel(new Error(`${method} ${request.path} timed out.`), true), timeoutMs);
    // AbortSignal.any would leak here: on Node 20 a long-lived signal keeps a trace of every signal made from it.
    const removers = signals.map((signal) => onAbort(signal, cancel));
    exchange.onEnd(() => {
      clearTimeout(timer);
      for (const remove of removers) remove();
    });
    const answer = await exchange.answer;
    return answer === 'repeat' ? send(request, signals) : answer;
  }

  return {
    requestOptions,
    close() {
      agent.destroy();
      http2Pool?.close();
    },
    async open(request, signals) {
      const { status, body } = await send(request, signals);
      if (status >= 200 && status < 300) return body;
      if (status === 401) cached = undefined;
      throw new KubeError(status, withholdData(request, status, parseStatus(await readText(body))));
    },
  };
}

export class ResponseTooLarge extends Error {}

export async function readText(body: AsyncIterable<Buffer>, maxBytes: number = MAX_MESSAGE_BYTES): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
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
