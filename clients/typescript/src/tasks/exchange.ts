import { isRefusal } from '../error.ts';
import type { Invoke } from '../generated/routes.ts';
import { afterThisTurn } from '../pause.ts';
import { sendBatch } from '../records/batch.ts';
import type { Carrier } from './claim.ts';
import type { FirstAttempt } from './claimer.ts';

interface Ended {
  release: object;
  alone(): Promise<unknown>;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

interface Pool {
  /** Jobs in one request. */
  mostAtOnce: number;
  wantsMore(): boolean;
  /** Claims successors for this many jobs, whose workers are not free meanwhile. */
  claim(count: number, first: FirstAttempt): void;
}

/**
 * Makes the carrier of a pool's releases. Jobs that end together send one batch: their releases, and after those a
 * claim of as many tasks. That is only each call's first attempt. The rest is for its own sender to do.
 */
export function createExchange(invoke: Invoke, pool: Pool): Carrier {
  const gathered: Ended[] = [];

  function together(jobs: Ended[]): FirstAttempt {
    return async (claim, options) => {
      const calls = [...jobs.map(({ release }) => release), claim];
      try {
        const results = await sendBatch(invoke, calls, { ...options, isUrgent: true, traceparent: null });
        for (const [index, job] of jobs.entries()) {
          const { ok, error } = results[index] ?? {};
          if (ok) job.resolve(ok);
          // A batch's reply may lack room for an answer.
          else if (error && error.code !== 'TOO_LARGE') job.reject(error);
          else job.resolve(job.alone());
        }
        return results[jobs.length]?.ok;
      } catch (error) {
        // The refusal of a request does not say which of its calls is at fault.
        if (isRefusal(error)) return sendAlone(jobs);
        for (const job of jobs) job.reject(error);
        throw error;
      }
    };
  }

  function flush(): void {
    while (gathered.length > 0) {
      const jobs = gathered.splice(0, pool.mostAtOnce);
      if (pool.wantsMore()) pool.claim(jobs.length, together(jobs));
      else sendAlone(jobs);
    }
  }

  return (release, alone) =>
    new Promise((resolve, reject) => {
      if (gathered.push({ release, alone, resolve, reject }) === 1) afterThisTurn(flush);
    });
}

function sendAlone(jobs: Ended[]): void {
  for (const job of jobs) job.resolve(job.alone());
}
