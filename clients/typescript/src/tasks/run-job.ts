import type { CallOptions } from '../call-options.ts';
import { hasCode } from '../error.ts';
import type { ClassDescription, HistoryPage, Lease } from '../generated/answers.ts';
import type { LeaseOptions, NextTask, ReleaseOptions } from '../generated/shaped.ts';
import { checkOptions } from '../requests/check-options.ts';
import type { ClassShape, Write } from '../shape.ts';
import { inJobSpan } from '../tracing.ts';
import { type Carrier, type Claim, type Connection, createHolder } from './claim.ts';
import { endOfClaim, isHoldersRelease } from './end-of-claim.ts';
import { failureText } from './failure-text.ts';
import { keepLease } from './keep-lease.ts';
import { checkCanWrite } from './steps.ts';

export interface ClaimOptions extends Omit<LeaseOptions, 'idempotency_key'> {
  /** Whether a job that returns marks the task done. Default: true. False makes the task a lock. */
  done?: boolean;
  /** After a job throws, how long `claimNext` passes over the task. Default: the task's `backoff`. */
  retry_after_seconds?: number;
}

export type Job<Shape extends ClassShape, Result = unknown> = (claim: Claim<Shape>) => Result | Promise<Result>;

export interface Held<Shape extends ClassShape> {
  lease: NextTask<Shape>;
  task: Shape['tasks'];
  /** `performance.now()` before the claim was sent. */
  askedAt: number;
}

/** A job throws this to end with no release, since its work goes on elsewhere and another pool will adopt the lease. */
export class LeftRunning extends Error {}

/** The lease is timed on this machine's own clock, so its length must be known. */
export async function describeTask(
  { invoke }: Connection,
  task: string,
  { signal, retries, into }: CallOptions & { into?: string },
): Promise<{ lease_seconds: number; backoff_seconds?: number }> {
  const described = await invoke<ClassDescription>('describe_class', {}, { signal, retries });
  if (into !== undefined) checkCanWrite(described, into);
  // With no such task the claim itself is refused, and says why.
  return { lease_seconds: 1, ...described.fields[task] };
}

export async function withClaim<Shape extends ClassShape, Result>(
  connection: Connection,
  id: string,
  task: Shape['tasks'],
  job: Job<Shape, Result>,
  options: ClaimOptions,
): Promise<Result> {
  checkOptions(options, 'claim');
  const lease_seconds = options.lease_seconds ?? (await describeTask(connection, task, options)).lease_seconds;
  const terms = { ...options, lease_seconds };
  const askedAt = performance.now();
  const lease = await connection.invoke<Lease>('claim', { id, field: task }, terms);
  return runJob(connection, { lease: { ...lease, id: String(id) }, task, askedAt }, job, terms);
}

/** Runs a job under its lease, and returns once the gateway has its outcome or the lease is over. */
export async function runJob<Shape extends ClassShape, Result>(
  connection: Connection,
  { lease, task, askedAt }: Held<Shape>,
  job: Job<Shape, Result>,
  {
    lease_seconds,
    done = true,
    retry_after_seconds,
    signal,
    into,
  }: ClaimOptions & { lease_seconds: number; into?: string },
  carrier?: Carrier,
): Promise<Result> {
  const renewal = { id: lease.id, field: task, version: lease.version };
  const keeper = await keepLease({
    seconds: lease_seconds,
    askedAt,
    endsInSeconds: lease.ends_in_seconds,
    hasToken: lease.token !== undefined,
    signal,
    precedence: connection.settings.precedence,
    renew: (options) => connection.invoke('renew', renewal, { ...options, lease_seconds } as CallOptions),
  });
  const { claim, released, release, throwIfWaiting, letStepsEnd } = createHolder(connection, task, lease, keeper);
  const mayBegin = !keeper.signal.aborted;
  let returned: { result: Result } | undefined;

  function termsAfter(error: unknown): ReleaseOptions<Shape> {
    if (!mayBegin) return { unstarted: true };
    // A job that its caller stopped has not failed.
    if (keeper.signal.aborted) return { retry_after_seconds };
    return { retry_after_seconds, failed: true, evidence: failureText(error) };
  }

  /** A wait stands, whatever the job has done since. */
  async function run(): Promise<Result> {
    let result: Result;
    try {
      result = await job(claim);
    } finally {
      await throwIfWaiting();
    }
    returned = { result };
    return result;
  }

  /** The job may have given its token to an agent, which has released the task or begun to wait. */
  async function wasReleasedWithToken(error: unknown): Promise<boolean> {
    if (lease.token === undefined || !hasCode(error, 'LEASE_LOST') || error.status === undefined) return false;
    const readAfter = (cursor: string): Promise<HistoryPage> =>
      connection.invoke('history', { id: lease.id }, { field: task, cursor } as CallOptions);
    return isHoldersRelease(await endOfClaim(lease.version, readAfter).catch(() => undefined));
  }

  /** A value from before this claim is replaced. One that somebody has written since is not, and the job fails. */
  async function releaseWith(field: string, value: unknown): Promise<void> {
    const terms = (expected_version?: number) => ({
      done,
      writes: [{ field, value, expected_version }] as Write[] as Write<Shape>[],
    });
    try {
      await release(terms(), carrier);
    } catch (error) {
      const version = hasCode(error, 'CONFLICT') ? error.details.stale?.[0]?.version : undefined;
      if (version === undefined || version > lease.version) throw error;
      await release(terms(version));
    }
  }

  async function attempt(): Promise<Result> {
    try {
      keeper.signal.throwIfAborted();
      const result = await run();
      // A job that was told to stop may have returned early, so it does not count as done.
      await (released() ?? keeper.signal.throwIfAborted());
      if (into !== undefined && result !== undefined && !released()) await releaseWith(into, result);
      return result;
    } catch (error) {
      if (error instanceof LeftRunning) throw error;
      const { aborted, reason } = keeper.signal;
      // The job's error is the one to report, whatever becomes of the release.
      await released()?.catch(() => {});
      if (keeper.isKept() && !aborted) await letStepsEnd();
      if (keeper.isKept()) await release(termsAfter(error), carrier).catch(() => {});
      // Node's own functions wrap the reason of an aborted signal.
      throw aborted && error instanceof Error && error.cause === reason ? reason : error;
    }
  }

  async function attemptAndRelease(): Promise<Result> {
    const result = await attempt();
    await (released() ?? release({ done }, carrier));
    return result;
  }

  try {
    const { id, traceparent } = lease;
    return await inJobSpan({ className: connection.className, task, id, traceparent }, attemptAndRelease);
  } catch (error) {
    if (returned && (await wasReleasedWithToken(error))) return returned.result;
    throw error;
  } finally {
    keeper.stop();
  }
}
