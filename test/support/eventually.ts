import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `check` returns without throwing, and gives its result. Past the timeout it throws the last error. */
export async function eventually<T>(check: () => T | Promise<T>, { timeout = 60_000, interval = 100 } = {}) {
  const started = Date.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > started + timeout) throw error;
    }
    // A check may start a program, so a long wait asks less often and leaves the processor to what it waits for.
    await delay(Math.max(interval, Math.min((Date.now() - started) / 4, 2000)));
  }
}
