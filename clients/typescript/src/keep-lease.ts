import { SlateplaneError } from './error.ts';
import type { CallOptions } from './options.ts';
import { linkedAbortController } from './pause.ts';

interface Terms {
  seconds: number;
  /** `performance.now()` before the claim was sent. The lease began no earlier. */
  askedAt: number;
  signal: AbortSignal | undefined;
  renew(options: CallOptions): Promise<unknown>;
}

export interface LeaseKeeper {
  /** Aborts when the lease is lost, or with the signal of the terms. */
  signal: AbortSignal;
  lose(reason: unknown): void;
  stop(): void;
}

// Timers overflow at 24 days, so a longer lease is renewed as if it were this long.
const LONGEST_MS = 86_400_000;

/** Renews a lease each time a third of it has passed, and gives it up no later than the database does. */
export async function keepLease({ seconds, askedAt, signal, renew }: Terms): Promise<LeaseKeeper> {
  const length = Math.min(seconds * 1000, LONGEST_MS);
  const { controller: held, dispose } = linkedAbortController(signal);
  let stopped = false;
  let renewing: AbortController | undefined;
  /** For the next renewal or, while one is under way, for the end of the lease. */
  let timer: ReturnType<typeof setTimeout> | undefined;

  function stop(): void {
    stopped = true;
    renewing?.abort();
    clearTimeout(timer);
    dispose();
  }
  function lose(reason: unknown): void {
    if (stopped) return;
    stop();
    held.abort(reason);
  }
  function setTimer(moment: number, action: () => void): void {
    clearTimeout(timer);
    if (!stopped) timer = setTimeout(action, Math.max(0, moment - performance.now()));
  }
  function planRenewal(since: number): void {
    setTimer(since + length / 3, () => {
      setTimer(since + length, () => {
        lose(new SlateplaneError('LEASE_LOST', 'The lease ran out before it could be renewed. Stop this work.'));
      });
      void renewNow(Infinity);
    });
  }
  function renewNow(retries?: number): Promise<void> {
    const sentAt = performance.now();
    renewing ??= new AbortController();
    return renew({ signal: renewing.signal, retries }).then(() => planRenewal(sentAt), lose);
  }

  // After a long wait for a task, only a renewal tells how much of the lease is left.
  if (performance.now() - askedAt > length / 3) await renewNow();
  else planRenewal(askedAt);
  return { signal: held.signal, lose, stop };
}
