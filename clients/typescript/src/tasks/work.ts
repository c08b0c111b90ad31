import { hasCode, isTransient } from '../error.ts';
import type { ClaimNextOptions, NextTask } from '../generated/shaped.ts';
import { afterThisTurn, linkedAbortController, pause } from '../pause.ts';
import { checkOptions } from '../requests/check-options.ts';
import type { ClassShape } from '../shape.ts';
import type { Connection } from './claim.ts';
import { createClaimer } from './claimer.ts';
import { createExchange } from './exchange.ts';
import { type ClaimOptions, describeTask, type Held, type Job, LeftRunning, runJob } from './run-job.ts';
import { Waiting } from './steps.ts';

export interface WorkOptions<Shape extends ClassShape = ClassShape>
  extends Omit<ClaimOptions, 'done'>,
    Pick<ClaimNextOptions<Shape>, 'where' | 'max_attempts' | 'fields'> {
  /** Jobs at once. Default: 1. */
  concurrency?: number;
  /** A field that gets what the job returns, in the commit that marks the task done. */
  into?: (keyof Shape['values'] | keyof Shape['appends']) & string;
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

/** For a pool whose jobs run somewhere else, where room is limited and a job can outlive the pool. */
export interface Supervisor<Shape extends ClassShape = ClassShape> {
  /** Ends before the first claim. `adopt` then, or at any later time, runs the job on a lease that this owner already has. */
  begin(adopt: (lease: NextTask<Shape>) => void): Promise<void>;
  /** Waits until there is room or the signal aborts, and gives the most tasks to claim. An error stops the pool. */
  room(signal: AbortSignal): Promise<number>;
  /** Called once the gateway has a job's outcome, or its lease is over. The worker is busy until this ends. */
  cleanUp(lease: NextTask<Shape>): Promise<void>;
}

const WAIT_SECONDS = 20;
const RETRY_AFTER_SECONDS = 30;
const OUTAGE_PAUSE_MS = 1000;
/** How often a draining pool looks for tasks while some of its workers are busy. */
const DRAIN_POLL_MS = 1000;
/** A draining pool waits only so long for tasks that are held back, since other pools may take the last of them. */
const HELD_BACK_SECONDS = 1;
/** A smaller group would not be worth its statement, most of whose cost is the same for any number of jobs. */
const SMALL_POOL = 16;
/** The gateway makes this many changes in one commit. */
const LARGEST_GROUP = 64;
const MOST_IN_ONE_CLAIM = 100;

/** The rules are in the manual's page on pools. */
export async function work<Shape extends ClassShape>(
  connection: Connection,
  task: Shape['tasks'],
  job: Job<Shape>,
  options: WorkOptions<Shape>,
  supervisor?: Supervisor<Shape>,
): Promise<void> {
  checkOptions(options, 'claim_next');
  const { concurrency = 1, drain = false, onError = logError } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) throw new RangeError('concurrency must be 1 or more');
  const declared = await untilFirstAnswer(() => describeTask(connection, task, options), options);
  if (!declared) return;
  // With no delay at all, a job that always throws would be tried again and again without a break.
  const defaultDelay = declared.backoff_seconds === undefined ? RETRY_AFTER_SECONDS : undefined;
  const terms = {
    lease_seconds: options.lease_seconds ?? declared.lease_seconds,
    retry_after_seconds: options.retry_after_seconds ?? defaultDelay,
    into: options.into,
  };

  const { controller: stopping, dispose } = linkedAbortController(options.signal);
  const { signal } = stopping;
  /** Workers that have a job, or a claim on its way in an exchange. */
  let busy = 0;
  let ended = 0;
  // While there is a backlog, claims do not wait. Such a claim can be left to finish when the pool stops.
  let hasBacklog = true;
  let wake = (): void => {};
  let fatal: { error: unknown } | undefined;

  function stopWith(error: unknown): void {
    fatal ??= { error };
    stopping.abort();
  }

  function report(...heard: [error: unknown, id?: string]): Promise<unknown> {
    return new Promise((resolve) => resolve(onError(...heard))).catch(stopWith);
  }

  function occupy(workers: number, activity: Promise<unknown>): void {
    busy += workers;
    void activity.catch(stopWith).then(() => {
      busy -= workers;
      ended++;
      wake();
    });
  }

  /** Jobs that end together get their next tasks together, as this waits out the turn in which one ends. */
  function aWorkerIsFree(atMostMs?: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = atMostMs === undefined ? undefined : setTimeout(() => wake(), atMostMs);
      wake = () => {
        wake = () => {};
        clearTimeout(timer);
        afterThisTurn(resolve);
      };
    });
  }

  const claimFor = createClaimer(connection, task, { ...options, ...terms, signal, onOutage: report });
  // A large pool works in halves, so that one is at the gateway while the other is here.
  const mostAtOnce = Math.min(Math.max(SMALL_POOL, Math.ceil(concurrency / 2)), LARGEST_GROUP);
  const exchange = createExchange(connection.invoke, {
    mostAtOnce,
    wantsMore: () => !supervisor && connection.settings.batching && hasBacklog && !signal.aborted,
    claim: (count, first) =>
      occupy(
        count,
        claimFor(count, 0, first).then((answer) => start(answer?.claims)),
      ),
  });
  const unlessStopped: Job<Shape> = (claim) => (signal.aborted ? claim.release({ unstarted: true }) : job(claim));

  function run(held: Held<Shape>, itsJob: Job<Shape>): void {
    const { id, version } = held.lease;
    const isNoFailure = (error: unknown): boolean =>
      error instanceof LeftRunning || (error instanceof Waiting && error.version === version);
    const running = runJob(connection, held, itsJob, terms, exchange).catch(
      (error: unknown) => isNoFailure(error) || report(error, id),
    );
    occupy(1, supervisor ? running.then(() => supervisor.cleanUp(held.lease)) : running);
  }

  function start(claims: Held<Shape>[] = []): void {
    for (const held of claims) run(held, unlessStopped);
  }

  /** The lease's age is unknown, so it is renewed before the job begins. */
  function adopt(lease: NextTask<Shape>): void {
    if (!signal.aborted) run({ lease, task, askedAt: -Infinity }, job);
  }

  async function claimUntilStopped(): Promise<void> {
    let isHeldBack = false;
    if (supervisor) await supervisor.begin(adopt);
    while (!signal.aborted) {
      if (busy >= concurrency) {
        await aWorkerIsFree();
        continue;
      }
      const room = supervisor ? await supervisor.room(signal) : Infinity;
      if (signal.aborted || busy >= concurrency) continue;
      const longestWait = drain ? Math.max(options.wait ?? 0, isHeldBack ? HELD_BACK_SECONDS : 0) : WAIT_SECONDS;
      const [wait, endedBefore] = [hasBacklog ? 0 : longestWait, ended];
      const limit = Math.min(room, concurrency - busy, hasBacklog ? mostAtOnce : MOST_IN_ONE_CLAIM);
      const answer = await claimFor(limit, wait);
      start(answer?.claims);
      hasBacklog = answer?.claims.length !== 0;
      isHeldBack = answer?.isHeldBack ?? false;
      // A job that ends may make other tasks ready.
      if (!drain || hasBacklog || isHeldBack || wait < longestWait || ended > endedBefore) continue;
      if (busy === 0) return;
      await aWorkerIsFree(DRAIN_POLL_MS);
    }
  }

  await claimUntilStopped().catch(stopWith);
  while (busy > 0) await aWorkerIsFree();
  dispose();
  if (fatal) throw fatal.error;
}

/** Makes the call with which a pool starts. Gives nothing if the pool is stopped first. */
export async function untilFirstAnswer<Answer>(
  call: () => Promise<Answer>,
  { signal, drain, onError = logError }: Pick<WorkOptions, 'signal' | 'drain' | 'onError'>,
): Promise<Answer | undefined> {
  while (!signal?.aborted) {
    try {
      return await call();
    } catch (error) {
      if (signal?.aborted) break;
      // A run that is meant to end must not wait for ever at a wrong address.
      const mayPass = hasCode(error, 'UNREACHABLE') ? !drain : isTransient(error) || hasCode(error, 'INTERNAL');
      if (!mayPass) throw error;
      await onError(error);
      await pause(OUTAGE_PAUSE_MS, signal);
    }
  }
  return undefined;
}

function logError(error: unknown, id?: string): void {
  console.error(
    id === undefined ? 'slateplane: cannot claim a task:' : `slateplane: the job for ${JSON.stringify(id)} failed:`,
    error,
  );
}
