import type { BatchCall, BatchResult } from './batch.ts';
import type { Held } from './claim.ts';
import type { ClassRoutes } from './class-routes.ts';
import { isTransient } from './error.ts';
import type { ClaimNextOptions } from './options.ts';
import { afterThisTurn } from './pause.ts';
import type { ClassShape, NextTask } from './shape.ts';

interface Finished {
  id: string;
  version: number;
  idempotency_key: string;
  settle(released: Promise<unknown> | undefined): void;
}

export interface Pool<Shape extends ClassShape> {
  /** What to claim with, or undefined while the pool wants no more tasks in this way. */
  nextClaim(): ClaimNextOptions<Shape> | undefined;
  /** Called before the finished jobs' releases resolve, so that their workers are never seen as free. */
  onClaimed(claims: Held<Shape>[]): Promise<void>;
  /** Jobs in one request. */
  mostAtOnce: number;
}

/**
 * Makes the function that marks a pool's task done. Jobs that end together send one batch: their
 * releases, and after those a claim of as many tasks. So no more tasks are held than there are workers.
 */
export function createFinisher<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: Shape['tasks'],
  pool: Pool<Shape>,
): (id: string, version: number) => Promise<unknown> {
  let gathered: Finished[] = [];
  let takesBatches = true;

  const releaseAlone = ({ id, version, idempotency_key }: Finished): Promise<unknown> =>
    routes.release(id, task, version, { done: true, idempotency_key });

  async function exchange(jobs: Finished[], { retries, ...terms }: ClaimNextOptions<Shape>): Promise<void> {
    const asked = { ...terms, idempotency_key: crypto.randomUUID() };
    const calls: object[] = jobs.map(({ id, version, idempotency_key }) => {
      return { operation: 'release', id, field: task, version, done: true, idempotency_key };
    });
    calls.push({ operation: 'claim_next', field: task, limit: jobs.length, ...asked });
    const askedAt = performance.now();
    const results: BatchResult[] = await routes.batch(calls as BatchCall<Shape>[]);

    // A call that failed here is repeated under its key. The pool's own claim reports a refusal.
    const { ok, error } = results[jobs.length] as BatchResult<{ claims: NextTask<Shape>[] }>;
    const mayHaveLeases = error && (isTransient(error) || error.code === 'TOO_LARGE');
    const again = (): Promise<NextTask<Shape>[]> => routes.claimMany(task, jobs.length, { ...asked, retries });
    const leases = mayHaveLeases ? await again().catch(() => []) : (ok?.claims ?? []);
    await pool.onClaimed(leases.map((lease) => ({ lease, task, askedAt })));
    for (const [index, job] of jobs.entries()) job.settle(results[index]?.error && releaseAlone(job));
  }

  function flush(): void {
    const all = gathered;
    gathered = [];
    while (all.length > 0) {
      const jobs = all.splice(0, pool.mostAtOnce);
      const terms = takesBatches ? pool.nextClaim() : undefined;
      const sendAlone = (): void => {
        for (const job of jobs) job.settle(releaseAlone(job));
      };
      if (!terms) sendAlone();
      else {
        exchange(jobs, terms).catch((error: unknown) => {
          if (isTransient(error)) for (const job of jobs) job.settle(Promise.reject(error));
          else {
            // An older gateway lacks the route.
            takesBatches = false;
            sendAlone();
          }
        });
      }
    }
  }

  return (id, version) =>
    new Promise((settle) => {
      if (gathered.push({ id, version, idempotency_key: crypto.randomUUID(), settle }) === 1) afterThisTurn(flush);
    });
}
