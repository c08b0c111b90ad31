import { outageOf } from './errors.ts';

/** Each call may take two advisory locks, and the server has room for only some thousands. */
export const MOST_CALLS = 64;
const MOST_CHARACTERS = 200_000;

interface Queued<Outcome> {
  json: string;
  /** The record whose lock it needs. */
  lock: string | undefined;
  /** It found that lock taken, so next time it waits for it. */
  mustWait: boolean;
  /** Its batch met a fault in the SQL, which may be another call's. */
  isSuspect?: boolean;
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

/**
 * Sends the calls that arrive in one turn of the event loop as one JSON array, so a lone call is not delayed. Calls on a
 * record that already has a statement under way stay here for the next one: a busy or blocked record takes one
 * connection, and its changes share commits.
 */
export function createBatcher<Outcome extends { refused?: string }>(
  run: (calls: string) => Promise<Outcome[]>,
): (json: string, lock?: string) => Promise<Outcome> {
  let ready: Queued<Outcome>[] = [];
  /** For each lock with a statement under way, the calls behind it. */
  const lines = new Map<string, Queued<Outcome>[]>();

  function enqueue(call: Queued<Outcome>): void {
    if (ready.push(call) === 1) setImmediate(flush);
  }

  function flush(): void {
    const calls = ready;
    ready = [];
    const contended = new Set(calls.filter(({ mustWait }) => mustWait).map(({ lock }) => lock));
    for (const lock of contended) sendAll(calls.filter((call) => call.lock === lock));
    sendAll(calls.filter(({ lock }) => !contended.has(lock)));
  }

  function sendAll(calls: Queued<Outcome>[]): void {
    let batch: Queued<Outcome>[] = [];
    let characters = 0;
    for (const call of calls) {
      const line = call.lock === undefined ? undefined : lines.get(call.lock);
      if (line) {
        line.push(call);
        continue;
      }
      if (call.isSuspect) {
        void send([call]);
        continue;
      }
      characters += call.json.length;
      if (batch.push(call) < MOST_CALLS && characters < MOST_CHARACTERS) continue;
      void send(batch);
      [batch, characters] = [[], 0];
    }
    if (batch.length > 0) void send(batch);
  }

  async function send(batch: Queued<Outcome>[]): Promise<void> {
    const locks = new Set(batch.flatMap(({ lock }) => lock ?? []));
    for (const lock of locks) lines.set(lock, []);
    const mayWait = (index: number): boolean => locks.size === 0 || (locks.size === 1 && index === 0);
    const calls = batch.map(({ json }, index) => (mayWait(index) ? json : `{"skip_locked":true,${json.slice(1)}`));
    let settleLine = enqueue;
    try {
      const outcomes = await run(`[${calls.join(',')}]`);
      for (const [index, call] of batch.entries()) {
        const outcome = outcomes[index];
        if (outcome && outcome.refused !== 'locked') call.resolve(outcome);
        else enqueue({ ...call, mustWait: outcome !== undefined });
      }
    } catch (error) {
      if (outageOf(error)) {
        // Those behind would only wait as long again for the same end.
        settleLine = (call) => call.reject(error);
        batch.forEach(settleLine);
      } else if (batch.length === 1) batch[0]?.reject(error);
      else for (const call of batch) enqueue({ ...call, isSuspect: true });
    }
    for (const lock of locks) {
      lines.get(lock)?.forEach(settleLine);
      lines.delete(lock);
    }
  }

  return (json, lock) => new Promise((resolve, reject) => enqueue({ json, lock, mustWait: false, resolve, reject }));
}
