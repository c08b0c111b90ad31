import type { ChangeOptions, SendOptions } from '../call-options.ts';
import { isTransient, refusalOf, retryAfterOf, SlateplaneError } from '../error.ts';
import { backoff, linkedAbortController, pause } from '../pause.ts';
import type { Settings } from './settings.ts';

export interface HttpRequest {
  method: string;
  path: string;
  body?: string | Blob;
  headers: Record<string, string>;
  /** A reply that is no refusal comes as `bytes`, and not as `text`. */
  wantsBytes?: boolean;
}

export interface Reply {
  status: number;
  headers: Headers;
  text: string;
  bytes?: Uint8Array<ArrayBuffer>;
  retryAfterMs: number;
}

const LONGEST_RETRY_AFTER_MS = 60_000;
// A longer timer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Makes a request of the API, and gives its answer. */
export function send<Answer>(settings: Settings, request: HttpRequest, options: SendOptions): Promise<Answer> {
  return retrying(settings, request, options, (reply) => {
    const answer = parseObject(reply.text);
    if (reply.status === 204 || (answer && reply.status < 300)) return answer as Answer;
    throw replyError(reply, settings.url);
  });
}

export function idempotencyKey({ idempotency_key: given }: ChangeOptions): string {
  if (given === undefined || given === null) return randomKey();
  // A header loses the spaces around it.
  if (/^[ -~]+$/.test(given)) return String(given).trim();
  throw new SlateplaneError('INVALID_REQUEST', 'An idempotency key must be printable ASCII.');
}

/** A page on plain HTTP has no `randomUUID`, which is much the faster. */
function randomKey(): string {
  return crypto.randomUUID?.() ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
}

export function pauseBeforeRetry(attempt: number, error: unknown, signal?: AbortSignal): Promise<void> {
  return pause(retryAfterOf(error) + backoff(attempt, 200, 5000), signal);
}

/** Repeats a request while it, or `read`, fails for a reason that may pass. */
export async function retrying<Result>(
  settings: Settings,
  { method, path, body, headers, wantsBytes }: HttpRequest,
  { signal, retries = settings.retries, wait = 0, giveUpAfterMs = Infinity, isUrgent }: SendOptions,
  read: (reply: Reply) => Result,
): Promise<Result> {
  const timeoutMs = Math.min(Math.min(settings.timeoutMs, giveUpAfterMs) + wait * 1000, LONGEST_TIMER_MS);
  for (let attempt = 0; ; attempt++) {
    if (!isUrgent) await settings.precedence.giveWay(signal);
    signal?.throwIfAborted();
    const init = { method, body, signal, headers: { ...headers, ...(await settings.credentials()) } };
    try {
      return read(await fetchReply(settings, path, init, timeoutMs, wantsBytes));
    } catch (error) {
      if (attempt >= retries || !isTransient(error)) throw error;
      await pauseBeforeRetry(attempt, error, signal);
    }
  }
}

async function fetchReply(
  settings: Settings,
  path: string,
  init: RequestInit,
  timeoutMs: number,
  wantsBytes = false,
): Promise<Reply> {
  const { controller, dispose } = linkedAbortController(init.signal ?? undefined);
  const timer = setTimeout(() => controller.abort(new Error(`no answer in ${timeoutMs / 1000} s`)), timeoutMs);
  try {
    // A followed redirect would turn a POST into a GET.
    const response = await settings.fetch(settings.url + path, {
      redirect: 'manual',
      ...init,
      signal: controller.signal,
    });
    const { status, headers } = response;
    const retryAfterMs = Math.min(Number(headers.get('retry-after')) * 1000 || 0, LONGEST_RETRY_AFTER_MS);
    const bytes = wantsBytes && response.ok ? new Uint8Array(await response.arrayBuffer()) : undefined;
    return { status, headers, text: bytes ? '' : await response.text(), bytes, retryAfterMs };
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

export function replyError({ status, text, retryAfterMs }: Omit<Reply, 'headers'>, url: string): SlateplaneError {
  const refusal = (parseObject(text)?.error ?? {}) as Record<string, unknown>;
  if (typeof refusal.code === 'string' && typeof refusal.message === 'string') {
    return refusalOf({ ...refusal, status }, retryAfterMs);
  }
  // A load balancer or Lambda answers in its own words when a body is too large, or the gateway is down or throttled.
  if (status === 413)
    return new SlateplaneError('TOO_LARGE', `${url} answered 413: the body is too large.`, { status });
  if (status === 429 || status >= 500) {
    const code = status === 429 ? 'RATE_LIMITED' : 'UNAVAILABLE';
    return new SlateplaneError(code, `${url} answered ${status}.`, { status, retryAfterMs });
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
