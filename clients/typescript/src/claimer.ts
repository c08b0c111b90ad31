import type { Held } from './claim.ts';
import type { ClassRoutes } from './class-routes.ts';
import { refusesKey } from './error.ts';
import type { ClaimNextOptions } from './options.ts';
import type { ClassShape, NextTask } from './shape.ts';

type Ask = { wait: number; lease_seconds: number };

const MOST_IN_ONE_CALL = 100;
// Node warns of a leak when more than ten listen to one signal.
const MOST_SINGLE_CALLS = 8;
const LAST_ANSWER_MS = 2000;

/**
 * Makes the function with which a pool claims up to `count` tasks. Once the signal has aborted it
 * gives none, and sets free any that were on their way.
 */
export function createClaimer<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: Shape['tasks'],
  { where, fields, max_attempts, evidence, retries, signal }: ClaimNextOptions<Shape> & { signal: AbortSignal },
): (count: number, ask: Ask) => Promise<Held<Shape>[]> {
  let takesLimit = true;

  async function claim(count: number, options: ClaimNextOptions<Shape>): Promise<NextTask<Shape>[]> {
    if (count > 1 && takesLimit) {
      try {
        return await routes.claimMany(task, Math.min(count, MOST_IN_ONE_CALL), options);
      } catch (error) {
        if (!refusesKey(error, 'limit')) throw error;
        takesLimit = false;
      }
    }
    // An older gateway leases one task a call. Of several calls that wait, the slowest would hold up the rest.
    const length = options.wait ? 1 : Math.min(count, MOST_SINGLE_CALLS);
    const outcomes = await Promise.allSettled(Array.from({ length }, () => routes.claimNext(task, options)));
    const claims = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' && outcome.value) || []);
    const refused = outcomes.find((outcome) => outcome.status === 'rejected');
    if (refused && claims.length === 0) throw refused.reason;
    return claims;
  }

  return async (count, ask) => {
    // A claim that is cut off may leave leases that nobody knows of, so one that does not wait gets time to answer.
    const cutOff = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const onStop = (): void => {
      timer = setTimeout(() => cutOff.abort(), ask.wait ? 0 : LAST_ANSWER_MS);
    };
    signal.throwIfAborted();
    signal.addEventListener('abort', onStop);
    try {
      const askedAt = performance.now();
      const options = { where, fields, max_attempts, evidence, retries, ...ask, signal: cutOff.signal };
      const claims = (await claim(count, options)).map((lease) => ({ lease, task, askedAt }));
      if (!signal.aborted) return claims;
      await setFree(routes, claims);
      return [];
    } finally {
      signal.removeEventListener('abort', onStop);
      clearTimeout(timer);
    }
  };
}

/** For tasks that reached a pool after it had stopped. */
export async function setFree<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  claims: Held<Shape>[],
): Promise<void> {
  await Promise.allSettled(
    claims.map(({ lease, task }) => routes.release(lease.id, task, lease.version, { retries: 0 })),
  );
}
