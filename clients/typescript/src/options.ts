import type { Premises } from './encode.ts';
import type { ClassShape, FieldName, Order, Where, Writes } from './shape.ts';

// Options that the gateway reads have the names that they have over HTTP.

export interface CallOptions {
  signal?: AbortSignal;
  /** Replaces the client's `retries` for this call. */
  retries?: number;
}

export interface ChangeOptions extends CallOptions {
  /** Random by default, which covers the client's own retries. Give one to cover a restart of your program too. */
  idempotency_key?: string;
}

export interface CreateOptions extends ChangeOptions {
  /** For each write that has none of its own. */
  evidence?: string;
}

export interface CheckpointOptions extends ChangeOptions {
  premises?: Premises;
}

export type WriteOptions = CreateOptions & CheckpointOptions;

export interface DeleteOptions extends ChangeOptions {
  /** Deletes the id's archived records, and not the live one. */
  archived?: boolean;
  /** Refuses with `CONFLICT` if a field has a higher version than this. */
  version?: number;
}

export interface BatchOptions extends ChangeOptions {
  /** All the calls commit, or none does and the refusal is thrown, with the call's `details.index`. */
  atomic?: boolean;
}

export interface ReadOptions extends CallOptions {
  archived?: boolean;
  /** Reads the records of a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface GetOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  fields?: FieldName<Shape>[];
  /** A record that is too large for one reply comes without its largest values, and is not refused. */
  partial?: boolean;
}

export interface ListOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  prefix?: string;
  where?: Where<Shape>;
  /** Only these fields. An empty list gives ids and times alone. */
  fields?: FieldName<Shape>[];
  /** A field with `index: true`, `@created` or `@updated`. With `-` in front, descending. */
  order_by?: Order<Shape>;
  /** Words to find in the fields with `search: true`. Quotes make a phrase, and `-` excludes. */
  search?: string;
  /** The size of a page. */
  limit?: number;
  cursor?: string;
}

export interface HistoryOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  field?: FieldName<Shape>;
  order?: 'oldest' | 'newest';
  /** The size of a page. */
  limit?: number;
  cursor?: string;
  /** Seconds to wait for an event, at most 25. */
  wait?: number;
}

export interface FeedOptions<Shape extends ClassShape = ClassShape> extends Omit<HistoryOptions<Shape>, 'archived'> {
  /** Only the records whose ids start with this. */
  prefix?: string;
  /** `now`, a list's `history_cursor`, or an earlier cursor of the feed. Default: the oldest event kept. */
  cursor?: string;
}

export interface LeaseOptions extends ChangeOptions {
  lease_seconds?: number;
  evidence?: string;
}

export interface ClaimNextOptions<Shape extends ClassShape = ClassShape> extends LeaseOptions {
  /** Values that fields must equal. A claim takes no comparisons. */
  where?: Where<Shape>;
  /** These fields come with the lease, as `record`. */
  fields?: FieldName<Shape>[];
  /** Passes over tasks that were claimed this many times. */
  max_attempts?: number;
  /** Seconds to wait for a task, at most 25. */
  wait?: number;
}

export interface ReleaseOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  done?: boolean;
  /** Counts as a failure, towards the task's `maxAttempts`. */
  failed?: boolean;
  /** Why. It is a failure's `last_error`, and the evidence of each write that has none of its own. */
  evidence?: string;
  retry_after_seconds?: number;
  /** These writes, and the tasks under `reopen`, commit with the release or not at all. */
  writes?: Writes<Shape>;
  premises?: Premises;
  reopen?: Shape['tasks'][];
}

export interface ReopenOptions extends ChangeOptions {
  evidence?: string;
}

export interface CancelOptions extends ChangeOptions {
  /** Why. The holder is told. */
  evidence?: string;
  /** Refuses with `CONFLICT` if the task is no longer at this version. */
  version?: number;
}
