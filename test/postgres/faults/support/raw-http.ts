import { connect } from 'node:net';
import type { AnyOperation } from '../../../../functions/gateway/operations/operation.ts';
import { toJson } from './hostile-requests.ts';

export interface RawRequest {
  /** The request line and headers, in Latin-1, without those that frame the body. */
  head: string;
  body: Buffer;
  isChunked?: boolean;
}

/** Sends bytes that no HTTP client would, on a connection of their own, and gives all that comes back. */
export function sendRaw(url: string, { head, body, isChunked }: RawRequest) {
  const framing = isChunked ? 'transfer-encoding: chunked' : `content-length: ${body.length}`;
  const bytes = body.toString('latin1');
  const framed = isChunked ? `${bytes && `${body.length.toString(16)}\r\n${bytes}\r\n`}0\r\n\r\n` : bytes;
  return new Promise<string>((resolve) => {
    let reply = '';
    const socket = connect(Number(new URL(url).port), '127.0.0.1').setEncoding('utf8');
    socket.on('data', (text) => {
      reply += text;
    });
    socket.on('error', () => {}).on('close', () => resolve(reply));
    socket.write(`${head}\r\nconnection: close\r\n${framing}\r\n\r\n${framed}`, 'latin1');
  });
}

export function rawRequest(method: string, target: string, headers: object, body = ''): RawRequest {
  const lines = Object.entries({ host: 'localhost', ...headers }).map(([name, value]) => `${name}: ${value}`);
  const head = Buffer.from([`${method} ${target} HTTP/1.1`, ...lines].join('\r\n')).toString('latin1');
  return { head, body: Buffer.from(body) };
}

/** A text that starts with "%" goes as it is, for the sake of broken escapes. */
function inUrl(value: unknown) {
  const text = typeof value === 'string' ? value : toJson(value);
  return text.startsWith('%') ? text : encodeURIComponent(text.toWellFormed());
}

/** Spreads an operation's input over the path, and the query or the body. */
export function routeRequest({ method, path }: AnyOperation, input: unknown, headers: object) {
  const rest = { ...(input as object) };
  const target = path.replace(/\{(\w+)\}/g, (_, name) => {
    const segment = inUrl(rest[name]);
    delete rest[name];
    return segment;
  });
  if (method !== 'GET' && method !== 'DELETE') return rawRequest(method, target, headers, toJson(rest));
  const pairs = Object.entries(rest).flatMap(([key, value]) =>
    [value].flat().map((one) => `${inUrl(key)}=${inUrl(one)}`),
  );
  return rawRequest(method, `${target}?${pairs.join('&')}`, headers);
}
