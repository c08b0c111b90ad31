import { checkOptions } from './check-options.ts';
import { type Claim, type ClaimOptions, describeTask, runClaimed } from './claim.ts';
import { ClassRoutes } from './class-routes.ts';
import { type FollowClassOptions, type FollowRecordOptions, followClass, followRecord } from './follow.ts';
import type { ListOptions } from './options.ts';
import type { FeedEvent, HistoryEvent, Written } from './replies.ts';
import type { ClassShape, ListedRecord } from './shape.ts';
import { type UpdateOptions, type Updater, update } from './update.ts';
import { type WorkOptions, work } from './work.ts';

/** The routes of a class, and the loops that agents would otherwise write around them. */
export class ClassClient<Shape extends ClassShape = ClassShape> extends ClassRoutes<Shape> {
  /** Every match, page after page. */
  async *listAll(options: ListOptions<Shape> = {}): AsyncGenerator<ListedRecord<Shape>, void> {
    let { cursor } = options;
    do {
      const page = await this.list({ ...options, cursor });
      yield* page.records;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  /** Every match, with the cursor from which `follow` misses no later change. */
  async snapshot(
    options: Omit<ListOptions<Shape>, 'cursor'> = {},
  ): Promise<{ records: ListedRecord<Shape>[]; history_cursor: string }> {
    const { records, next_cursor: cursor, history_cursor } = await this.list(options);
    if (cursor !== null) {
      for await (const record of this.listAll({ ...options, cursor })) records.push(record);
    }
    return { records, history_cursor };
  }

  /** The events of the whole class, old and new, until the signal aborts. Once it has started it outlasts any outage. */
  follow(options?: FollowClassOptions<Shape>): AsyncGenerator<FeedEvent, void>;
  /** The events of one record, in the same way. */
  follow(id: string, options?: FollowRecordOptions<Shape>): AsyncGenerator<HistoryEvent, void>;
  follow(
    ...given: [options?: FollowClassOptions<Shape>] | [id: string, options?: FollowRecordOptions<Shape>]
  ): AsyncGenerator<FeedEvent | HistoryEvent, void> {
    const [first, second] = given;
    // An id that is undefined by mistake must be refused, and not stand for the class.
    const isClass = given.length === 0 || (given.length === 1 && typeof first === 'object');
    if (isClass) return followClass(this, (first as FollowClassOptions<Shape>) ?? {});
    return followRecord(this, first as string, second ?? {});
  }

  /**
   * Reads the record and writes what `updater` returns, provided that no field it read or wrote has moved. If one has,
   * it reads the record and runs `updater` again.
   */
  update(id: string, updater: Updater<Shape>, options: UpdateOptions<Shape> = {}): Promise<Written> {
    return update(this, id, updater, options);
  }

  /**
   * Claims a task and runs `job`, renewing the lease meanwhile. The task is marked done if `job` returns. If it throws,
   * that is a failure of the task, with the error as its reason.
   */
  async withClaim<Result>(
    id: string,
    task: Shape['tasks'],
    job: (claim: Claim<Shape>) => Result | Promise<Result>,
    options: ClaimOptions = {},
  ): Promise<Result> {
    checkOptions(options);
    const lease_seconds = options.lease_seconds ?? (await describeTask(this, task, options)).lease_seconds;
    const settled = { ...options, lease_seconds };
    const askedAt = performance.now();
    const lease = await this.claim(id, task, settled);
    return runClaimed(this, { lease: { ...lease, id }, task, askedAt }, job, settled);
  }

  /** Runs `job` as `withClaim` does, on one ready task after another, until the signal aborts. */
  work(task: Shape['tasks'], job: (claim: Claim<Shape>) => unknown, options: WorkOptions<Shape> = {}): Promise<void> {
    return work(this, task, job, options, this.batching);
  }
}
