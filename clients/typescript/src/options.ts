import type { Premise } from './replies.ts';
import type { ClassShape, FieldName, Where } from './shape.ts';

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
  premises?: Premise[];
}

export type WriteOptions = CreateOptions & CheckpointOptions;

export interface ReadOptions extends CallOptions {
  archived?: boolean;
  /** Reads the records of a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface GetOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  fields?: FieldName<Shape>[];
}

export interface ListOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  prefix?: string;
  where?: Where<Shape>;
  /** The size of a page. */
  limit?: number;
  cursor?: string;
}

export interface HistoryOptions<Shape extends ClassShape = ClassShape> extends ReadOptions {
  field?: FieldName<Shape>;
  /** The size of a page. */
  limit?: number;
  cursor?: string;
  /** Seconds to wait for an event, at most 25. */
  wait?: number;
}

export interface LeaseOptions extends ChangeOptions {
  lease_seconds?: number;
  evidence?: string;
}

export interface ClaimNextOptions<Shape extends ClassShape = ClassShape> extends LeaseOptions {
  where?: Where<Shape>;
  /** Passes over tasks that were claimed this many times. */
  max_attempts?: number;
  /** Seconds to wait for a task, at most 25. */
  wait?: number;
}

export interface ReleaseOptions extends ChangeOptions {
  done?: boolean;
  retry_after_seconds?: number;
}
