import { setTimeout as delay } from 'node:timers/promises';

const POLL_MS = 250;

/** Polls until `check` gives something. `complaint` says what did not happen in time. */
export async function waitFor<Found>(
  check: () => Promise<Found | undefined | false>,
  seconds: number,
  complaint: () => string,
): Promise<Found> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const found = await check();
    if (found) return found;
    if (performance.now() > deadline) throw new WaitedInVain(complaint());
    await delay(POLL_MS);
  }
}

export class WaitedInVain extends Error {}
