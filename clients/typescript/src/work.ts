import { checkOptions } from './check-options.ts';
import { type Claim, type ClaimOptions, describeTask, type Held, runClaimed } from './claim.ts';
import { createClaimer, setFree } from './claimer.ts';
import type { ClassRoutes } from './class-routes.ts';
import { hasCode, isTransient } from './error.ts';
import { createFinisher } from './finish-and-claim.ts';
import type { ClaimNextOptions } from './options.ts';
import { afterThisTurn, linkedAbortController, pause } from './pause.ts';
import type { ClassShape } from './shape.ts';

export interface WorkOptions<Shape extends ClassShape = ClassShape>
  extends Omit<ClaimOptions, 'done'>,
    Pick<ClaimNextOptions<Shape>, 'where' | 'max_attempts' | 'fields'> {
  /** Jobs at once. Default: 1. */
  concurrency?: number;
  /** Stops new claims. Running jobs finish, and then `work` returns. */
  signal?: AbortSignal;
  /** Returns once no task is ready and no job is running, instead of waiting for more. */
  drain?: boolean;
  /** With `drain`: seconds to wait for another task before returning, at most 25. Default: 0. */
  wait?: number;
  /** After a job throws, how long its task is passed over. Default: the task's `backoff`, or else 30. */
  retry_after_seconds?: number;
  /** Hears of each failed job, with its record's id, and of each outage. Default: `console.error`. */
  onError?: (error: unknown, id?: string) => void;
}

const WAIT_SECONDS = 20;
const RETRY_AFTER_SECONDS = 30;
const OUTAGE_PAUSE_MS = 1000;
const SMALL_POOL = 8;
/** The gateway makes this many changes in one commit. */
const LARGEST_GROUP = 64;

export async function work<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: Shape['tasks'],
  job: (claim: Claim<Shape>) => unknown,
  options: WorkOptions<Shape>,
  /** The client's setting. */
  batching: boolean,
): Promise<void> {
  checkOptions(options);
  const { concurrency = 1, drain = false, onError = logError } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) throw new RangeError('concurrency must be 1 or more');
  const longestWait = drain ? (options.wait ?? 0) : WAIT_SECONDS;
  const { controller: stopping, dispose } = linkedAbortController(options.signal);
  const { signal } = stopping;
  const claimFor = createClaimer(routes, task, { ...options, signal });
  const running = new Set<Promise<void>>();
  let terms: Terms | undefined;
  // While there is a backlog, claims do not wait. Such a claim can be left to finish when the pool stops.
  let backlog = true;
  let ended = 0;
  let wake = (): void => {};
  let fatal: { error: unknown } | undefined;

  // A large pool works in halves, so that one is at the gateway while the other is here.
  const mostAtOnce = Math.min(Math.max(SMALL_POOL, Math.ceil(concurrency / 2)), LARGEST_GROUP);
  const finish = createFinisher(routes, task, {
    mostAtOnce,
    nextClaim() {
      if (!backlog || signal.aborted) return undefined;
      const { where, fields, max_attempts, evidence, retries } = options;
      return { where, fields, max_attempts, evidence, retries, lease_seconds: terms?.lease_seconds };
    },
    async onClaimed(claims) {
      if (signal.aborted || !terms) return setFree(routes, claims);
      for (const held of claims) start(held, terms);
    },
  });

  function stopWith(error: unknown): void {
    fatal ??= { error };
    stopping.abort();
  }

  function start(held: Held<Shape>, terms: Terms): void {
    const run = runClaimed(routes, held, job, terms, batching ? finish : undefined)
      .then(
        () => {},
        (error: unknown) => onError(error, held.lease.id),
      )
      .catch(stopWith)
      .then(() => {
        running.delete(run);
        ended++;
        wake();
      });
    running.add(run);
  }

  /** Jobs that end together get their next tasks together, as this waits out the turn in which one ends. */
  function aJobEnds(): Promise<void> {
    return new Promise((resolve) => {
      wake = () => {
        wake = () => {};
        afterThisTurn(resolve);
      };
    });
  }

  while (!signal.aborted) {
    const free = concurrency - running.size;
    if (free <= 0) {
      await aJobEnds();
      continue;
    }
    try {
      terms ??= await termsOf(routes, task, { ...options, signal });
      const [wait, endedBefore] = [backlog ? 0 : longestWait, ended];
      const claims: Held<Shape>[] = await claimFor(backlog ? Math.min(free, mostAtOnce) : free, {
        wait,
        lease_seconds: terms.lease_seconds,
      });
      for (const held of claims) start(held, terms);
      backlog = claims.length > 0;
      // A job that ends may make other tasks ready.
      const isDry = claims.length === 0 && wait === longestWait && ended === endedBefore;
      if (drain && isDry && running.size === 0) break;
      if (drain && isDry) await aJobEnds();
    } catch (error) {
      // LEASE_LOST means that a claim's reply was lost, and that its lease had ended by the retry.
      if (signal.aborted || hasCode(error, 'LEASE_LOST')) continue;
      if (drain || !isTransient(error)) stopWith(error);
      else await reportOutage(error).catch(stopWith);
    }
  }
  await Promise.all(running);
  dispose();
  if (fatal) throw fatal.error;

  async function reportOutage(error: unknown): Promise<void> {
    onError(error);
    await pause(OUTAGE_PAUSE_MS, signal);
  }
}

interface Terms {
  lease_seconds: number;
  retry_after_seconds: number | undefined;
}

async function termsOf<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: string,
  options: WorkOptions<Shape>,
): Promise<Terms> {
  const declared = await describeTask(routes, task, options);
  // With no delay at all, a job that always throws would be tried again and again without a break.
  const defaultDelay = declared.backoff_seconds === undefined ? RETRY_AFTER_SECONDS : undefined;
  return {
    lease_seconds: options.lease_seconds ?? declared.lease_seconds,
    retry_after_seconds: options.retry_after_seconds ?? defaultDelay,
  };
}

function logError(error: unknown, id?: string): void {
  console.error(
    id === undefined ? 'slateplane: cannot claim a task:' : `slateplane: the job for ${JSON.stringify(id)} failed:`,
    error,
  );
}
