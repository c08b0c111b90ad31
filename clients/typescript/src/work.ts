import { type Claim, type ClaimOptions, leaseSecondsOf, runClaimed } from './claim.ts';
import type { ClassRoutes } from './class-routes.ts';
import { hasCode, isTransient } from './error.ts';
import type { ClaimNextOptions } from './options.ts';
import { pause } from './pause.ts';
import type { ClassShape } from './shape.ts';

export interface WorkOptions<Shape extends ClassShape = ClassShape>
  extends Omit<ClaimOptions, 'done'>,
    Pick<ClaimNextOptions<Shape>, 'where' | 'max_attempts'> {
  /** Jobs at once. Default: 1. */
  concurrency?: number;
  /** Stops new claims. Running jobs finish, and then `work` returns. */
  signal?: AbortSignal;
  /** Returns once no task is free, instead of waiting for more. */
  drain?: boolean;
  /** After a job throws, how long its task is passed over. Default: 30. */
  retry_after_seconds?: number;
  /** Hears of each failed job, with its record's id, and of each outage. Default: `console.error`. */
  onError?: (error: unknown, id?: string) => void;
}

const WAIT_SECONDS = 20;
const OUTAGE_PAUSE_MS = 1000;

export async function work<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: Shape['tasks'],
  job: (claim: Claim<Shape>) => unknown,
  options: WorkOptions<Shape>,
): Promise<void> {
  const { concurrency = 1, drain = false, retry_after_seconds = 30, onError = logError } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) throw new RangeError('concurrency must be 1 or more');
  let lease_seconds = options.lease_seconds;
  let fatal: { error: unknown } | undefined;
  // One signal for each worker, since Node warns of a leak when more than ten listen to the same.
  const workers = Array.from({ length: concurrency }, () => new AbortController());
  const stopAll = (): void => {
    for (const worker of workers) worker.abort();
  };

  async function runWorker(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        lease_seconds ??= await leaseSecondsOf(routes, task, { signal });
        const askedAt = performance.now();
        const lease = await routes.claimNext(task, {
          ...options,
          idempotency_key: undefined,
          lease_seconds,
          signal,
          wait: drain ? 0 : WAIT_SECONDS,
        });
        if (lease) {
          const running = runClaimed(routes, { ...lease, task, askedAt }, job, { lease_seconds, retry_after_seconds });
          await running.catch((error: unknown) => onError(error, lease.id));
        } else if (drain) return;
      } catch (error) {
        if (signal.aborted) return;
        // The claim's reply was lost, and its lease had ended by the retry.
        if (hasCode(error, 'LEASE_LOST')) continue;
        if (drain || !isTransient(error)) throw error;
        onError(error);
        await pause(OUTAGE_PAUSE_MS, signal);
      }
    }
  }

  if (options.signal?.aborted) return;
  options.signal?.addEventListener('abort', stopAll);
  await Promise.all(
    workers.map(({ signal }) =>
      runWorker(signal).catch((error: unknown) => {
        fatal ??= { error };
        stopAll();
      }),
    ),
  );
  options.signal?.removeEventListener('abort', stopAll);
  if (fatal) throw fatal.error;
}

function logError(error: unknown, id?: string): void {
  console.error(
    id === undefined ? 'slateplane: cannot claim a task:' : `slateplane: the job for ${JSON.stringify(id)} failed:`,
    error,
  );
}
