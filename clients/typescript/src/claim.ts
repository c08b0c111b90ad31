import type { ClassRoutes } from './class-routes.ts';
import { hasCode } from './error.ts';
import { keepLease } from './keep-lease.ts';
import type { CheckpointOptions, LeaseOptions, ReleaseOptions, WriteOptions } from './options.ts';
import type { Checkpoint, Lease, Written } from './replies.ts';
import type { ClassShape, ContextRecord, Writes } from './shape.ts';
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
  get(): Promise<ContextRecord<Shape>>;
  write(writes: Writes<Shape>, options?: WriteOptions): Promise<Written>;
  update(updater: Updater<Shape>, options?: UpdateOptions<Shape>): Promise<Written>;
  checkpoint(
    role: Shape['roles'],
    sections: Record<Shape['sections'], string>,
    options?: CheckpointOptions,
  ): Promise<Checkpoint>;
  /** Gives the task up now and on these terms, whatever the job does next. */
  release(options?: ReleaseOptions): Promise<void>;
}

export interface ClaimOptions extends Omit<LeaseOptions, 'idempotency_key'> {
  /** Whether a job that returns marks the task done. Default: true. False makes the task a lock. */
  done?: boolean;
  /** After a job throws, how long `claimNext` passes over the task. */
  retry_after_seconds?: number;
}

/** The lease is timed on this machine's own clock, so its length must be known. */
export async function leaseSecondsOf<Shape extends ClassShape>(
  routes: ClassRoutes<Shape>,
  task: string,
  options: LeaseOptions,
): Promise<number> {
  if (options.lease_seconds !== undefined) return options.lease_seconds;
  const { fields } = await routes.describe({ signal: options.signal, retries: options.retries });
  // With no such task the claim itself is refused, and says why.
  return fields[task]?.lease_seconds ?? 1;
}

export async function runClaimed<Shape extends ClassShape, Result>(
  routes: ClassRoutes<Shape>,
  { id, task, owner, version, askedAt }: Lease & { id: string; task: Shape['tasks']; askedAt: number },
  job: (claim: Claim<Shape>) => Result | Promise<Result>,
  { lease_seconds, done = true, retry_after_seconds, signal }: ClaimOptions & { lease_seconds: number },
): Promise<Result> {
  const keeper = await keepLease({
    seconds: lease_seconds,
    askedAt,
    signal,
    renew: (options) => routes.renew(id, task, version, { ...options, lease_seconds }),
  });

  async function fenced<Reply>(
    options: WriteOptions,
    change: (options: WriteOptions) => Promise<Reply>,
  ): Promise<Reply> {
    try {
      return await change({ ...options, premises: [{ field: task, version }, ...(options.premises ?? [])] });
    } catch (error) {
      if (hasCode(error, 'LEASE_LOST')) keeper.lose(error);
      throw error;
    }
  }
  let released: Promise<unknown> | undefined;
  const claim: Claim<Shape> = {
    id,
    owner,
    version,
    signal: keeper.signal,
    get: () => routes.get(id),
    write: (writes, options = {}) => fenced(options, (all) => routes.write(id, writes, all)),
    update(updater, options = {}) {
      const write = (_: string, writes: Writes<Shape>, all?: WriteOptions): Promise<Written> =>
        claim.write(writes, all);
      return update({ get: routes.get.bind(routes), write }, id, updater, options);
    },
    checkpoint: (role, sections, options = {}) => fenced(options, (all) => routes.checkpoint(id, role, sections, all)),
    async release(options) {
      keeper.stop();
      released ??= routes.release(id, task, version, options);
      await released;
    },
  };

  try {
    keeper.signal.throwIfAborted();
    const result = await job(claim);
    // A job that was told to stop may have returned early, so it does not count as done.
    keeper.signal.throwIfAborted();
    await claim.release({ done });
    return result;
  } catch (error) {
    // The job's error is the one to report, and a lease that cannot be released lapses by itself.
    if (!hasCode(keeper.signal.reason, 'LEASE_LOST'))
      await claim.release({ retry_after_seconds, retries: 0 }).catch(() => {});
    // Node's own functions wrap the reason of an aborted signal.
    const wrapsReason = keeper.signal.aborted && error instanceof Error && error.cause === keeper.signal.reason;
    throw wrapsReason ? keeper.signal.reason : error;
  }
}
