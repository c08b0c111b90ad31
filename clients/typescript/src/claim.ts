import { checkOptions } from './check-options.ts';
import type { ClassRoutes } from './class-routes.ts';
import { toPremises } from './encode.ts';
import { hasCode, isTransient, refusesKey } from './error.ts';
import { keepLease } from './keep-lease.ts';
import type { CallOptions, CheckpointOptions, LeaseOptions, ReleaseOptions, WriteOptions } from './options.ts';
import type { Checkpoint, Written } from './replies.ts';
import type { ClassShape, ContextRecord, NextTask, Writes } from './shape.ts';
import { type UpdateOptions, type Updater, update } from './update.ts';

/** A task that is held. Each change made through it is fenced: once the lease is lost, it gets `LEASE_LOST`. */
export interface Claim<Shape extends ClassShape = ClassShape> {
  /** The record's id. */
  readonly id: string;
  readonly owner: string;
  /** The fence. It grows with each claim, so other systems can use it to refuse a former holder too. */
  readonly version: number;
  /** Aborts when the lease is lost, or could not be renewed in time. */
  readonly signal: AbortSignal;
  /** If `work` was given `fields`: the record with those fields, as it was when it was claimed. */
  readonly record?: ContextRecord<Shape>;
  get(): Promise<ContextRecord<Shape>>;
  write(writes: Writes<Shape>, options?: WriteOptions): Promise<Written>;
  update(updater: Updater<Shape>, options?: UpdateOptions<Shape>): Promise<Written>;
  checkpoint(
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options?: CheckpointOptions,
  ): Promise<Checkpoint>;
  /**
   * Gives the task up now and on these terms, whatever the job does next. With `writes` and `reopen` it is a hand-off,
   * which commits whole or not at all. If it is refused, as for a conflict, the task is still held.
   */
  release(options?: ReleaseOptions<Shape>): Promise<void>;
}

export interface ClaimOptions extends Omit<LeaseOptions, 'idempotency_key'> {
  /** Whether a job that returns marks the task done. Default: true. False makes the task a lock. */
  done?: boolean;
  /** After a job throws, how long `claimNext` passes over the task. Default: the task's `backoff`. */
  retry_after_seconds?: number;
}

export interface Held<Shape extends ClassShape> {
  lease: NextTask<Shape>;
  task: Shape['tasks'];
  /** `performance.now()` before the claim was sent. */
  askedAt: number;
}

const LONGEST_REASON = 2000;

/** The lease is timed on this machine's own clock, so its length must be known. */
export async function describeTask<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: string,
  { signal, retries }: CallOptions,
): Promise<{ lease_seconds: number; backoff_seconds?: number }> {
  const { fields } = await routes.describe({ signal, retries });
  // With no such task the claim itself is refused, and says why.
  return { lease_seconds: 1, ...fields[task] };
}

export async function runClaimed<Shape extends ClassShape, Result>(
  routes: ClassRoutes<Shape>,
  { lease: { id, owner, version, record }, task, askedAt }: Held<Shape>,
  job: (claim: Claim<Shape>) => Result | Promise<Result>,
  { lease_seconds, done = true, retry_after_seconds, signal }: ClaimOptions & { lease_seconds: number },
  /** A pool's way to mark the task done when the job has returned. */
  finish?: (id: string, version: number) => Promise<unknown>,
): Promise<Result> {
  let releasing: Promise<void> | undefined;
  const keeper = await keepLease({
    seconds: lease_seconds,
    askedAt,
    signal,
    renew: (options) =>
      routes.renew(id, task, version, { ...options, lease_seconds }).catch(async (error: unknown) => {
        // A renewal that this job's own release overtook is no loss.
        await releasing?.catch(() => {});
        throw error;
      }),
  });

  async function fenced<Reply>(
    options: WriteOptions,
    change: (options: WriteOptions) => Promise<Reply>,
  ): Promise<Reply> {
    try {
      checkOptions(options);
      const premises = [{ field: task, version }, ...(toPremises(options.premises) ?? [])];
      return await change({ ...options, premises });
    } catch (error) {
      if (hasCode(error, 'LEASE_LOST')) keeper.lose(error);
      throw error;
    }
  }

  async function awaitRelease(reply: Promise<unknown>): Promise<void> {
    try {
      await reply;
      keeper.stop();
    } catch (error) {
      if (hasCode(error, 'LEASE_LOST')) keeper.lose(error);
      // After a refusal the lease is still held, and the job may try other terms.
      else if (!isTransient(error)) releasing = undefined;
      throw error;
    }
  }

  async function reportFailure(error: unknown): Promise<void> {
    const terms = { retry_after_seconds, retries: 0 };
    try {
      await claim.release({ ...terms, failed: true, evidence: reasonOf(error) });
    } catch (refusal) {
      // An older gateway counts no failures.
      if (refusesKey(refusal, 'failed')) await claim.release(terms);
    }
  }

  const claim: Claim<Shape> = {
    id,
    owner,
    version,
    record,
    signal: keeper.signal,
    get: () => routes.get(id),
    write: (writes, options = {}) => fenced(options, (all) => routes.write(id, writes, all)),
    update(updater, options = {}) {
      const write = (_: string, writes: Writes<Shape>, all?: WriteOptions): Promise<Written> =>
        claim.write(writes, all);
      return update({ get: routes.get.bind(routes), write }, id, updater, options);
    },
    checkpoint: (role, sections, options = {}) => fenced(options, (all) => routes.checkpoint(id, role, sections, all)),
    release(options) {
      releasing ??= awaitRelease(routes.release(id, task, version, options));
      return releasing;
    },
  };

  try {
    keeper.signal.throwIfAborted();
    const result = await job(claim);
    // A job that was told to stop may have returned early, so it does not count as done.
    if (!releasing) keeper.signal.throwIfAborted();
    if (finish) releasing ??= awaitRelease(finish(id, version));
    await claim.release({ done });
    return result;
  } catch (error) {
    const { aborted, reason } = keeper.signal;
    // The job's error is the one to report, and a lease that cannot be released lapses by itself.
    if (!hasCode(reason, 'LEASE_LOST')) {
      // A job that its caller stopped has not failed.
      await (aborted ? claim.release({ retry_after_seconds, retries: 0 }) : reportFailure(error)).catch(() => {});
    }
    // Node's own functions wrap the reason of an aborted signal.
    throw aborted && error instanceof Error && error.cause === reason ? reason : error;
  } finally {
    keeper.stop();
  }
}

/** Whatever was thrown, as text that the gateway can store. */
function reasonOf(error: unknown): string {
  const text = describeThrown(error).slice(0, LONGEST_REASON);
  return text.replace(/\0|\p{Surrogate}/gu, '\ufffd').trim() || 'The job failed.';
}

function describeThrown(error: unknown): string {
  const { name, message } = Object(error) as Partial<Error>;
  if (typeof message === 'string') return name && name !== 'Error' ? `${name}: ${message}` : message;
  try {
    return typeof error === 'object' ? JSON.stringify(error) : String(error);
  } catch {
    return '';
  }
}
