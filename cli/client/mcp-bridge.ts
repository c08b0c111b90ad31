import { createInterface } from 'node:readline';
import { isTransient, SlateplaneError } from '../../clients/typescript/src/error.ts';
import { parseObject, replyError, retrying } from '../../clients/typescript/src/send.ts';
import { type ClientOptions, resolveSettings, type Settings } from '../../clients/typescript/src/settings.ts';
import { messageOf } from '../../shared/message-of.ts';
import { LIMITS } from '../../shared/records/limits.ts';
import { notice } from './output.ts';

interface Message {
  jsonrpc?: unknown;
  id?: unknown;
  method?: unknown;
  params?: { name?: unknown; requestId?: unknown; _meta?: Record<string, unknown> };
  result?: { protocolVersion?: unknown; isError?: boolean; content?: { text: string }[] };
  error?: { message: string };
}

const VERSION_KEY = 'io.modelcontextprotocol/protocolVersion';
const PARSE_ERROR = -32700;
const INTERNAL_ERROR = -32603;
/** Enough for a new pod's token to become known to the gateway, and within a client's patience. */
const RETRIES = 4;

/**
 * Relays each line of standard input to the gateway's /mcp, until the input ends. Lines go as they were written, so the
 * gateway sees any number that parsing would have rounded, and any protocol revision that it speaks works.
 */
export async function bridgeMcp(options: ClientOptions): Promise<void> {
  const settings = resolveSettings({ ...options, retries: RETRIES });
  await settings.credentials();
  const running = new Map<unknown, AbortController>();
  let negotiated: unknown;
  const write = (text: string): void => void process.stdout.write(`${text}\n`);
  process.stdout.on('error', () => process.exit(0));

  async function relay(line: string, message: Message): Promise<void> {
    const cancel = new AbortController();
    running.set(message.id, cancel);
    try {
      const answer = await post(settings, line, headersFor(message, negotiated), cancel.signal);
      if (answer && message.method === 'initialize')
        negotiated = (JSON.parse(answer) as Message).result?.protocolVersion;
      if (answer) write(answer);
    } catch (error) {
      if (cancel.signal.aborted) return;
      notice(`slateplane: ${messageOf(error)}`);
      if (message.id !== undefined) write(JSON.stringify(failure(message, error)));
    } finally {
      running.delete(message.id);
    }
  }

  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    if (line.trim() === '') continue;
    const message: Message | undefined = parseObject(line);
    if (!message || Array.isArray(message))
      write(
        JSON.stringify({
          jsonrpc: '2.0',
          id: null,
          error: { code: PARSE_ERROR, message: 'Send one JSON-RPC message on each line.' },
        }),
      );
    // Over HTTP a call is cancelled by closing its request.
    else if (message.method === 'notifications/cancelled') running.get(message.params?.requestId)?.abort();
    else void relay(line, message);
  }
}

function headersFor({ method, params }: Message, negotiated: unknown): Record<string, string> {
  const mirrored = {
    'mcp-protocol-version': params?._meta?.[VERSION_KEY] ?? negotiated,
    'mcp-method': method,
    'mcp-name': params?.name,
  };
  const headers = Object.entries(mirrored).flatMap(([name, value]) => {
    if (typeof value !== 'string') return [];
    return [[name, /^[!-~]+$/.test(value) ? value : `=?base64?${Buffer.from(value).toString('base64')}?=`]];
  });
  return {
    ...Object.fromEntries(headers),
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'idempotency-key': crypto.randomUUID(),
  };
}

/** The gateway's answer, which is one line of JSON, or nothing for a notification. */
function post(settings: Settings, body: string, headers: Record<string, string>, signal: AbortSignal): Promise<string> {
  const request = { method: 'POST', path: '/mcp', body, headers };
  return retrying(settings, request, { signal, wait: LIMITS.waitSeconds }, (reply) => {
    if (reply.status === 202) return '';
    const answer: Message | undefined = parseObject(reply.text);
    if (!answer?.jsonrpc) throw replyError(reply, settings.url);
    if (answer.id === null) throw new SlateplaneError('INVALID_REQUEST', answer.error?.message ?? reply.text);
    const refused = answer.result?.isError && answer.result.content?.[0]?.text;
    const refusal = refused && replyError({ ...reply, text: refused }, settings.url);
    if (isTransient(refusal)) throw refusal;
    return reply.text;
  });
}

/** A model sees a tool's result, where a protocol error may never reach it. */
function failure({ id, method, params }: Message, error: unknown): object {
  const refusal = error instanceof SlateplaneError ? error : new SlateplaneError('UNAUTHENTICATED', messageOf(error));
  if (method !== 'tools/call') {
    return { jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message: `${refusal.code}: ${refusal.message}` } };
  }
  const result = { isError: true, content: [{ type: 'text', text: JSON.stringify(refusal) }] };
  return { jsonrpc: '2.0', id, result: params?._meta?.[VERSION_KEY] ? { resultType: 'complete', ...result } : result };
}
