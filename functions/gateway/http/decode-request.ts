import { isUtf8 } from 'node:buffer';
import type { HonoRequest } from 'hono';
import { parseExactJson } from '../../../shared/records/exact-json.ts';
import { OPERATORS } from '../../../shared/records/finding/filters.ts';
import { type InputPath, invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { FREE_BYTES } from '../callers/traffic.ts';
import { type AnyOperation, takesBody } from '../operations/operation.ts';
import { validTraceparent } from '../tracing/tracer.ts';

/** A large body holds memory while it comes. The server itself allows more, for files. */
const LONGEST_BODY_MS = 60_000;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The path and query as they were sent. Hono's own decoding passes over malformed escapes. */
export function splitUrl(url: string): [path: string, query: string] {
  const [start, mark] = [url.indexOf('/', url.indexOf('://') + 3), url.indexOf('?')];
  return mark < 0 ? [url.slice(start), ''] : [url.slice(start, mark), url.slice(mark + 1)];
}

export function bearerToken(request: HonoRequest): string {
  const token = /^bearer +([!-~]+)$/i.exec(request.header('authorization')?.trim() ?? '')?.[1];
  if (token) return token;
  throw new Refusal('UNAUTHENTICATED', 'Send an API key or a token in the header "Authorization: Bearer TOKEN".');
}

export function traceparentOf(request: HonoRequest): string | undefined {
  return validTraceparent(request.header('traceparent'));
}

/** A header arrives as one character a byte. Most clients send UTF-8; one that does not means Latin-1. */
export function headerText(request: HonoRequest, name: string): string | undefined {
  const text = request.header(name);
  if (text === undefined || !/[\x80-\xff]/.test(text)) return text;
  const bytes = Buffer.from(text, 'latin1');
  return isUtf8(bytes) ? bytes.toString() : text;
}

/** The body as text. One that is too large is refused without being read. */
export async function readBody(request: HonoRequest): Promise<string> {
  return textOf(await readBytes(request, LIMITS.bodyBytes));
}

export async function readBytes(request: HonoRequest, most: number): Promise<Buffer> {
  const tooLarge = (): Refusal => new Refusal('TOO_LARGE', `The body is over ${most} bytes. Send less in one call.`);
  const declared = Number(request.header('content-length'));
  if (declared > most) throw tooLarge();
  let bytes: Buffer;
  try {
    // The first way is quicker, but the request then keeps the body for as long as its reply takes.
    bytes = declared <= FREE_BYTES ? Buffer.from(await request.arrayBuffer()) : await readUpTo(request.raw, most);
  } catch {
    throw invalidAt([], 'was cut off before the end of its body.');
  }
  if (bytes.length > most) throw tooLarge();
  return bytes;
}

export function textOf(body: Buffer): string {
  try {
    return utf8.decode(body);
  } catch {
    throw invalidAt([], 'has a body that is not UTF-8.');
  }
}

async function readUpTo(request: Request, limit: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  const reader = request.body?.getReader();
  const giveUpAt = performance.now() + LONGEST_BODY_MS;
  for (let length = 0; reader && length <= limit; ) {
    const { value } = await reader.read();
    if (!value) break;
    if (performance.now() > giveUpAt) throw new Error('The body came too slowly.');
    chunks.push(value);
    length += value.length;
  }
  return Buffer.concat(chunks);
}

/** Makes the function that gathers an operation's input from the path, and the query or the body. */
export function requestDecoder(operation: AnyOperation): (request: HonoRequest) => Promise<unknown> {
  const parameters = operation.path
    .split('/')
    .flatMap((segment, index) => (segment.startsWith('{') ? [{ name: segment.slice(1, -1), index }] : []));

  return async (request) => {
    const [path, query] = splitUrl(request.url);
    if (takesBody(operation) && query) throw invalidAt([], 'has a query. This route takes a JSON body only.');
    const input = takesBody(operation) ? fromBody(await readBody(request)) : fromQuery(operation, query);
    // Its `archived` or `version` would be ignored, and the wrong thing deleted.
    if (operation.method === 'DELETE' && Object.keys(fromBody(await readBody(request))).length > 0) {
      throw invalidAt([], 'has a body. This route takes a query only.');
    }
    const segments = path.split('/');
    for (const { name, index } of parameters) {
      if (Object.hasOwn(input, name)) throw invalidAt([], `gives "${name}" outside the path, which already has it.`);
      input[name] = decode(segments[index] ?? '', [name]);
    }
    return input;
  };
}

function fromBody(text: string): Record<string, unknown> {
  const body = text.trim() === '' ? {} : parseExactJson(text);
  if (typeof body === 'object' && body !== null && !Array.isArray(body)) return body as Record<string, unknown>;
  throw invalidAt([], 'must have a JSON object as its body.');
}

function fromQuery(operation: AnyOperation, query: string): Record<string, unknown> {
  if (!query) return {};
  const values = new Map<string, unknown>();
  for (const pair of query.replaceAll('+', ' ').split('&').filter(Boolean)) {
    const equals = pair.includes('=') ? pair.indexOf('=') : pair.length;
    const key = decode(pair.slice(0, equals), []);
    const text = pair.slice(equals + 1);
    if (key.startsWith('where.') && 'where' in operation.input.entries) {
      const terms = (values.get('where') as unknown[] | undefined) ?? [];
      values.set('where', [...terms, termOf(key, decode(text, [key]))]);
      continue;
    }
    const schema = Object.hasOwn(operation.input.entries, key) ? operation.input.entries[key] : undefined;
    const type = schema && 'wrapped' in schema ? (schema.wrapped as { type: string }).type : schema?.type;
    if (type === 'array') {
      const items = key === 'fields' ? decode(text, [key]).split(',').filter(Boolean) : [decode(text, [key])];
      values.set(key, [...((values.get(key) as string[] | undefined) ?? []), ...items]);
    } else if (values.has(key)) throw invalidAt([key], 'is given twice. Keep one.');
    else values.set(key, scalar(decode(text, [key]), type));
  }
  return Object.fromEntries(values);
}

/** The term of `where.OP=field:value`. */
function termOf(key: string, text: string): object {
  const op = key.slice('where.'.length);
  if (!OPERATORS.some((known) => known === op)) {
    throw invalidAt([key], `is not a known key. After "where." comes one of: ${OPERATORS.join(', ')}.`);
  }
  const colon = text.indexOf(':');
  if (colon < 0) throw invalidAt([key], `must have the form field:value, not ${quote(text)}.`);
  return { field: text.slice(0, colon), op, value: text.slice(colon + 1) };
}

/** Text that is not of the type stays text, for the schema to refuse. */
function scalar(text: string, type: string | undefined): unknown {
  if (type === 'number' && /^-?\d{1,16}(\.\d+)?$/.test(text)) return Number(text);
  if (type === 'boolean' && /^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return text;
}

function decode(text: string, at: InputPath): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalidAt(at, 'is not percent-encoded UTF-8. Write "%" as %25.');
  }
}
