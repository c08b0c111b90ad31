import type { SendOptions } from '../call-options.ts';
import { hasCode, isTransient, refusalOf } from '../error.ts';
import { afterThisTurn } from '../pause.ts';
import { type Call, type Envelope, httpRequestOf } from './http-request.ts';
import { pauseBeforeRetry, send } from './send.ts';
import type { Settings } from './settings.ts';

export type WireResult = { ok?: unknown; error?: Record<string, unknown> };

type Credentials = Record<string, string>;

/** How a call fared among others. With no answer and no error, it has yet to be sent on its own. */
type Outcome = { answer: unknown } | { hasWaited: true } | { error?: unknown };

interface QueuedCall {
  json: string;
  credentials: Credentials;
  signal: AbortSignal | undefined;
  /** Retries that it has had, and may yet have. */
  retried: number;
  retriesLeft: number;
}

interface Waiting extends QueuedCall {
  settle(outcome: Outcome): void;
  /** Called when its signal aborts. */
  onLeave?: () => void;
}

type Batch = [Waiting, ...Waiting[]];

// Several batches of this size are worked on at once, by the client, the gateway and the database.
const MOST_CALLS = 32;
// A full batch of these is under the gateway's 1 MiB, even at three bytes a character.
const LONGEST_CALL = 8000;

/**
 * Makes the function that sends the changes of one class. Those made in one turn of the event loop
 * go as a batch, so a lone one waits for nothing. A batch that is told to slow down waits together.
 * Whatever else is left to do goes on the call's own route, under the same idempotency key.
 */
export function createCoalescer(
  settings: Settings,
  className: string | undefined,
  isUrgent: boolean,
): (change: Call, envelope: Envelope, options: SendOptions) => Promise<unknown> {
  let gathered: Waiting[] = [];

  function gather(call: Waiting): void {
    if (gathered.push(call) > 1) return;
    afterThisTurn(() => {
      const calls = gathered.filter(({ signal }) => !signal?.aborted);
      gathered = [];
      for (const batch of divide(calls)) {
        if (batch.length === 1) batch[0].settle({});
        else void sendBatch(batch);
      }
    });
  }

  async function sendBatch(batch: Batch): Promise<void> {
    const body = `{"calls":[${batch.map(({ json }) => json).join(',')}]}`;
    const request = { ...httpRequestOf({ operation: 'batch' }, className), body };
    const deserted = new AbortController();
    for (const call of batch) call.onLeave = () => batch.every(({ signal }) => signal?.aborted) && deserted.abort();
    try {
      const asCallers = { ...settings, credentials: async () => batch[0].credentials };
      const options = { retries: 0, signal: deserted.signal, isUrgent };
      const { results } = await send<{ results: WireResult[] }>(asCallers, request, options);
      for (const [index, call] of batch.entries()) call.settle(outcomeOf(results[index] as WireResult));
    } catch (error) {
      if (deserted.signal.aborted) return;
      if (hasCode(error, 'RATE_LIMITED')) return waitTogether(batch, error, deserted.signal);
      // One bad call can spoil a request, so each is left to get its own refusal.
      for (const call of batch) call.settle(isTransient(error) ? { error } : {});
    }
  }

  function tryInBatch({ json, credentials, signal, retried, retriesLeft }: QueuedCall): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const call: Waiting = { json, credentials, signal, retried, retriesLeft, settle };
      function leave(): void {
        reject(signal?.reason);
        call.onLeave?.();
      }
      function settle(outcome: Outcome): void {
        signal?.removeEventListener('abort', leave);
        resolve(outcome);
      }
      signal?.addEventListener('abort', leave);
      gather(call);
    });
  }

  return async (change, envelope, options) => {
    const { signal, retries = settings.retries } = options;
    const alone = (own: Settings, left: number): Promise<unknown> =>
      send(own, httpRequestOf(change, className, envelope), { signal, retries: left, isUrgent });
    const json = JSON.stringify(Object.assign({}, change, envelope));
    if (json.length > LONGEST_CALL) return alone(settings, retries);

    for (let retried = 0; ; retried++) {
      // Asked for each call, since a token function may answer by who is calling.
      const credentials = await settings.credentials();
      const retriesLeft = retries - retried;
      const outcome = await tryInBatch({ json, credentials, signal, retried, retriesLeft });
      if ('answer' in outcome) return outcome.answer;
      if ('hasWaited' in outcome) continue;
      if (outcome.error === undefined) return alone(startingWith(credentials, settings), retriesLeft);
      if (retriesLeft < 1 || !isTransient(outcome.error)) throw outcome.error;
      await pauseBeforeRetry(retried, outcome.error, signal);
      return alone(settings, retriesLeft - 1);
    }
  };
}

/** With a pause each, the calls would come back as many requests, to a gateway that has asked for fewer. */
async function waitTogether(batch: Batch, error: unknown, signal: AbortSignal): Promise<void> {
  for (const call of batch) if (call.retriesLeft < 1) call.settle({ error });
  const staying = batch.filter(({ retriesLeft }) => retriesLeft >= 1);
  if (staying[0]) await pauseBeforeRetry(staying[0].retried, error, signal);
  for (const call of staying) call.settle({ hasWaited: true });
}

function outcomeOf({ ok, error }: WireResult): Outcome {
  if (!error) return { answer: ok };
  const refusal = refusalOf(error);
  // A batch's reply may lack room for all that a call's own would say, such as the values of a conflict.
  const lacksValues = refusal.code === 'CONFLICT' && !refusal.details.stale?.every((each) => 'value' in each);
  return lacksValues || refusal.code === 'TOO_LARGE' ? {} : { error: refusal };
}

/** Batches within the limit, each of calls with the same token. */
function divide(calls: Waiting[]): Batch[] {
  const batches: Batch[] = [];
  const lastByToken = new Map<string | undefined, Batch>();
  for (const call of calls) {
    const token = call.credentials.authorization;
    const last = lastByToken.get(token);
    if (last && last.length < MOST_CALLS) last.push(call);
    else {
      const batch: Batch = [call];
      batches.push(batch);
      lastByToken.set(token, batch);
    }
  }
  return batches;
}

/** Settings whose first request uses credentials that are already at hand. */
function startingWith(credentials: Credentials, settings: Settings): Settings {
  const unused = [credentials];
  return { ...settings, credentials: async () => unused.pop() ?? settings.credentials() };
}
