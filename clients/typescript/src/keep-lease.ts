import { SlateplaneError } from './error.ts';
import type { CallOptions } from './options.ts';
import { childController, pause } from './pause.ts';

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
  const { controller: held, dispose } = childController(signal);
  const renewing = new AbortController();
  let since = askedAt;
  let lapse: ReturnType<typeof setTimeout> | undefined;

  function stop(): void {
    renewing.abort();
    clearTimeout(lapse);
    dispose();
  }
  function lose(reason: unknown): void {
    if (renewing.signal.aborted) return;
    stop();
    held.abort(reason);
  }
  async function renewOnce(retries?: number): Promise<void> {
    const sentAt = performance.now();
    await renew({ signal: renewing.signal, retries });
    since = sentAt;
  }
  async function keepRenewing(): Promise<void> {
    while (!renewing.signal.aborted) {
      const age = performance.now() - since;
      clearTimeout(lapse);
      lapse = setTimeout(
        () => {
          lose(new SlateplaneError('LEASE_LOST', 'The lease ran out before it could be renewed. Stop this work.'));
        },
        Math.max(0, length - age),
      );
      await pause(Math.max(0, length / 3 - age), renewing.signal);
      await renewOnce(Infinity);
    }
  }

  // After a long wait for a task, only a renewal tells how much of the lease is left.
  if (performance.now() - since > length / 3) await renewOnce().catch(lose);
  keepRenewing().catch(lose);
  return { signal: held.signal, lose, stop };
}
