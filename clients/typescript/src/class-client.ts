import type { ReadOptions } from './call-options.ts';
import type { FeedEvent, FileInfo, HistoryEvent, TaskState, Written } from './generated/answers.ts';
import { ClassRoutes } from './generated/routes.ts';
import type {
  BatchOptions,
  ChildPage,
  ClaimNextOptions,
  Claims,
  ListChildrenOptions,
  ListedRecord,
  ListOptions,
  NextTask,
} from './generated/shaped.ts';
import { type BatchCall, type BatchResults, sendBatch } from './records/batch.ts';
import { type DownloadedFile, download, type FileContent, type UploadOptions, upload } from './records/files.ts';
import { type FollowClassOptions, type FollowRecordOptions, followClass, followRecord } from './records/follow.ts';
import { type UpdateOptions, type Updater, update } from './records/update.ts';
import type { Settings } from './requests/settings.ts';
import type { ClassShape, ValueName } from './shape.ts';
import { type Claim, type Connection, connectToClass } from './tasks/claim.ts';
import { type ClaimOptions, withClaim } from './tasks/run-job.ts';
import { type WaitOptions, waitForEnd } from './tasks/wait-for-end.ts';
import { type WorkOptions, work } from './tasks/work.ts';

/**
 * The routes of a class, and the loops that agents would otherwise write around them. A refusal is thrown as a
 * `SlateplaneError`.
 */
export class ClassClient<Shape extends ClassShape = ClassShape> extends ClassRoutes<Shape> {
  readonly name: string;
  readonly #connection: Connection;

  constructor(settings: Settings, name: string) {
    const connection = connectToClass(settings, name);
    super(connection.invoke);
    this.name = name;
    this.#connection = connection;
  }

  /** Claims the ready task that matches with the highest priority, and among those the oldest, if there is one. */
  claimNext(task: Shape['tasks'], options: ClaimNextOptions<Shape> = {}): Promise<NextTask<Shape> | undefined> {
    return this.#connection.invoke('claim_next', { field: task }, options);
  }

  /** Claims as `claimNext` does, up to `limit` tasks (at most 100) in one call. */
  async claimMany(
    task: Shape['tasks'],
    limit: number,
    options: ClaimNextOptions<Shape> = {},
  ): Promise<NextTask<Shape>[]> {
    // Without a limit the gateway would lease one task, and answer in another shape.
    const given = { field: task, limit: limit ?? null };
    return (await this.#connection.invoke<Claims<Shape>>('claim_next', given, options)).claims;
  }

  /** A page of a task's children, in the order of their creation. They may be of any class. */
  listChildren(id: string, task: Shape['tasks'], options: ListChildrenOptions = {}): Promise<ChildPage> {
    return this.#connection.invoke('list_children', { id, field: task }, options);
  }

  /** Makes up to 256 calls in one request, and gives each one's answer or error, in order. */
  batch<const Calls extends readonly BatchCall<Shape>[]>(
    calls: Calls,
    options: BatchOptions = {},
  ): Promise<BatchResults<Shape, Calls>> {
    return sendBatch(this.#connection.invoke, calls, options) as Promise<BatchResults<Shape, Calls>>;
  }

  /** Replaces the file in a field, under the rules of a write. */
  upload(id: string, field: ValueName<Shape>, content: FileContent, options: UploadOptions = {}): Promise<FileInfo> {
    return upload(this.#connection.settings, { className: this.name, id, field }, content, options);
  }

  download(id: string, field: ValueName<Shape>, options: ReadOptions = {}): Promise<DownloadedFile> {
    return download(this.#connection.settings, { className: this.name, id, field }, options);
  }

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
  withClaim<Result>(
    id: string,
    task: Shape['tasks'],
    job: (claim: Claim<Shape>) => Result | Promise<Result>,
    options: ClaimOptions = {},
  ): Promise<Result> {
    return withClaim(this.#connection, id, task, job, options);
  }

  /**
   * Gives the task's state once it is done, failed or cancelled, or is blocked by one that is failed or cancelled.
   * Gives `undefined` after the timeout.
   */
  wait(id: string, task: Shape['tasks'], options: WaitOptions = {}): Promise<TaskState | undefined> {
    return waitForEnd(this, id, task, options);
  }

  /** Runs `job` as `withClaim` does, on one ready task after another, until the signal aborts. */
  work(task: Shape['tasks'], job: (claim: Claim<Shape>) => unknown, options: WorkOptions<Shape> = {}): Promise<void> {
    return work(this.#connection, task, job, options);
  }
}
