import { isTransient, refusalOf, SlateplaneError } from './error.ts';
import type { Json } from './json.ts';
import type { ChangeOptions } from './options.ts';
import { backoff, linkedAbortController, pause } from './pause.ts';
import type { Settings } from './settings.ts';

export interface Call {
  method: 'GET' | 'POST' | 'PATCH' | 'PUT' | 'DELETE';
  path: string;
  body?: Json | Record<string, Json | undefined>;
  /** Repeating it does no harm, and a stored answer would be out of date. It gets no idempotency key. */
  repeatable?: boolean;
}

export interface Reply {
  status: number;
  text: string;
  retryAfterMs: number;
}

type SendOptions = ChangeOptions & { wait?: number };

const LONGEST_RETRY_AFTER_MS = 60_000;
// A longer timer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Makes a call. A change keeps one idempotency key through all its attempts. */
export async function send<Result>(settings: Settings, call: Call, options: SendOptions): Promise<Result> {
  const body = call.body === undefined ? undefined : JSON.stringify(call.body);
  const key = call.method !== 'GET' && !call.repeatable ? idempotencyKey(options) : undefined;
  const headers = { ...(body && { 'content-type': 'application/json' }), ...(key && { 'idempotency-key': key }) };
  return retrying(settings, { ...call, body, headers }, options, (reply) => answerOf(reply, settings.url));
}

export function idempotencyKey({ idempotency_key: given }: ChangeOptions): string {
  if (given === undefined || given === null) return crypto.randomUUID();
  // A header loses the spaces around it.
  if (/^[ -~]+$/.test(given)) return String(given).trim();
  throw new SlateplaneError('INVALID_REQUEST', 'An idempotency key must be printable ASCII.');
}

export function answerOf<Result>(reply: Reply, url: string): Result {
  const answer = parseObject(reply.text);
  if (reply.status === 204 || (answer && reply.status < 300)) return answer as Result;
  throw replyError(reply, url);
}

export function pauseBeforeRetry(attempt: number, retryAfterMs = 0, signal?: AbortSignal): Promise<void> {
  return pause(retryAfterMs + backoff(attempt, 200, 5000), signal);
}

/** Repeats a request while it, or `read`, fails for a reason that may pass. */
export async function retrying<Result>(
  settings: Settings,
  { method, path, body, headers }: { method: string; path: string; body?: string; headers: Record<string, string> },
  { signal, retries = settings.retries, wait = 0 }: SendOptions,
  read: (reply: Reply) => Result,
): Promise<Result> {
  for (let attempt = 0; ; attempt++) {
    signal?.throwIfAborted();
    const init = { method, body, signal, headers: { ...headers, ...(await settings.credentials()) } };
    let reply: Reply | undefined;
    try {
      reply = await exchange(settings, path, init, Math.min(settings.timeoutMs + wait * 1000, LONGEST_TIMER_MS));
      return read(reply);
    } catch (error) {
      if (attempt >= retries || !isTransient(error)) throw error;
    }
    await pauseBeforeRetry(attempt, reply?.retryAfterMs, signal);
  }
}

async function exchange(settings: Settings, path: string, init: RequestInit, timeoutMs: number): Promise<Reply> {
  const { controller, dispose } = linkedAbortController(init.signal ?? undefined);
  const timer = setTimeout(() => controller.abort(new Error(`no answer in ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    // A followed redirect would turn a POST into a GET.
    const response = await settings.fetch(settings.url + path, {
      ...init,
      redirect: 'manual',
      signal: controller.signal,
    });
    const retryAfterMs = Math.min(Number(response.headers.get('retry-after')) * 1000 || 0, LONGEST_RETRY_AFTER_MS);
    return { status: response.status, text: await response.text(), retryAfterMs };
  } catch (cause) {
    init.signal?.throwIfAborted();
    throw unreachable(settings.url, cause);
  } finally {
    clearTimeout(timer);
    dispose();
  }
}

function unreachable(url: string, cause: unknown): SlateplaneError {
  // fetch says only "fetch failed", and keeps the reason in its own cause.
  const reason = (cause instanceof Error && cause.cause) || cause;
  const { message, code } = reason as { message?: string; code?: string };
  return new SlateplaneError('UNREACHABLE', `Cannot reach the gateway at ${url}: ${message || code}.`, { cause });
}

export function replyError({ status, text }: Reply, url: string): SlateplaneError {
  const refusal = (parseObject(text)?.error ?? {}) as Record<string, unknown>;
  if (typeof refusal.code === 'string' && typeof refusal.message === 'string') return refusalOf({ ...refusal, status });
  // A load balancer or Lambda answers in its own words when the gateway is down or throttled.
  if (status === 429 || status >= 500) {
    return new SlateplaneError(status === 429 ? 'RATE_LIMITED' : 'UNAVAILABLE', `${url} answered ${status}.`, {
      status,
    });
  }
  return new SlateplaneError('BAD_RESPONSE', `${url} answered ${status}, and not as a gateway does: check the URL.`, {
    status,
  });
}

export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
