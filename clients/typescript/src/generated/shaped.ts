// Generated from the gateway's operations by `npm run contract`. Do not edit.

import type { CallOptions, ChangeOptions } from '../call-options.ts';
import type { ClassShape, FieldName, Fields, Order, Where, Writes } from '../shape.ts';
import type { Premises } from '../values/encode.ts';
import type { Checkpoint, ContextRecordParent, ListedRecordParent } from './answers.ts';

export interface ContextRecord<Shape extends ClassShape = ClassShape> {
  class: string;
  id: string;
  created_at: string;
  expires_at: string | null;
  parent?: ContextRecordParent;
  fields: Fields<Shape>;
  checkpoints: Partial<Record<Shape['roles'], Checkpoint>>;
}

export interface ListedRecord<Shape extends ClassShape = ClassShape> {
  class: string;
  id: string;
  created_at: string;
  expires_at: string | null;
  parent?: ListedRecordParent;
  fields: Fields<Shape>;
  checkpoints: Partial<Record<Shape['roles'], Checkpoint>>;
  /** With fields or order_by: the last change that you may read. */
  updated_at?: string;
  /** With search: the text around a match. */
  snippet?: string;
  snippet_field?: string;
}

export interface RecordPage<Shape extends ClassShape = ClassShape> {
  records: ListedRecord<Shape>[];
  next_cursor: string | null;
  /** The class's history from here has every change since this page. */
  history_cursor: string;
}

export interface NextTask<Shape extends ClassShape = ClassShape> {
  id: string;
  owner: string;
  expires_at: string;
  version: number;
  /** Given if the task's timeout or deadline ends the lease sooner than you asked. */
  ends_in_seconds?: number;
  /** A bearer token for this claim alone, if you asked for one. */
  token?: string;
  /** What earlier claims have saved, if any. */
  steps?: Record<string, unknown>;
  /** The W3C trace context in which the record was created. */
  traceparent?: string;
  record?: ContextRecord<Shape>;
}

export interface Claims<Shape extends ClassShape = ClassShape> {
  claims: NextTask<Shape>[];
  /** Tasks are ready, but a limit or a pause holds them back. */
  held_back?: true;
}

export interface Child<Shape extends ClassShape = ClassShape> {
  class: string;
  id: string;
  state: 'ready' | 'blocked' | 'held' | 'delayed' | 'waiting' | 'done' | 'failed' | 'cancelled' | 'missing';
  /** Also true of one that is blocked by a failed or cancelled task. */
  ended: boolean;
  last_error?: string;
  record?: ContextRecord<Shape>;
  /** With overview, as are changed_at and parent_tasks. */
  created_at?: string;
  /** The last event of the child's task. */
  changed_at?: string;
  /** Those of its tasks that have made children. */
  parent_tasks?: string[];
}

export interface ChildPage<Shape extends ClassShape = ClassShape> {
  children: Child<Shape>[];
  next_cursor: string | null;
  /** With overview: how many are in each state, on all pages and whatever state was asked for. */
  counts?: Record<string, number>;
}

export type WhoamiOptions = CallOptions;

export type ClassesOptions = CallOptions;

export type DescribeOptions = CallOptions;

export interface CreateOptions extends ChangeOptions {
  /** Tasks that start as done. It needs manage. */
  done?: string[];
  /** For each write that has none of its own. */
  evidence?: string;
}

export interface GetOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** Only these fields. */
  fields?: FieldName<Shape>[];
  /** Mark the largest values omitted if the record outgrows a reply. */
  partial?: boolean;
  /** Read expired, archived records in place of live ones. */
  archived?: boolean;
  /** Only to read a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface ListOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** Only ids that start with this. */
  prefix?: string;
  /** All fields must match, each by any value given for it. A task's value is its state. */
  where?: Where<Shape>;
  /** Records with any of these words, best first. Quotes make a phrase, and -word excludes. */
  search?: string;
  /** An indexed field, a task, @created or @updated. With - in front, descending. */
  order_by?: Order<Shape>;
  /** Only these fields, and no checkpoints. Empty gives ids and times. */
  fields?: FieldName<Shape>[];
  /** Default 100. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string;
  /** Read expired, archived records in place of live ones. */
  archived?: boolean;
  /** Only to read a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface WriteOptions extends ChangeOptions {
  /**
   * The fields you relied on, with the versions you read. If one has moved, nothing is written. Name a task that
   * you hold, with the version of your claim, so that nothing is written once the lease is lost.
   */
  premises?: Premises;
  /** For each write that has none of its own. */
  evidence?: string;
}

export interface LeaseOptions extends ChangeOptions {
  /** How long to hold it. Default: the field's lease; at most 24 h. */
  lease_seconds?: number;
  /** What you relied on: a log line, a link, a measurement. Some fields require it. */
  evidence?: string;
  /** Also give a bearer token for this claim alone. */
  token?: boolean;
}

export interface ClaimNextOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  /** All fields must match, each by any value given for it. */
  where?: Where<Shape>;
  /** How long to hold it. Default: the field's lease; at most 24 h. */
  lease_seconds?: number;
  /** What you relied on: a log line, a link, a measurement. Some fields require it. */
  evidence?: string;
  /** Pass over tasks claimed this many times already. */
  max_attempts?: number;
  /** Give these fields with the lease, as record. */
  fields?: FieldName<Shape>[];
  /** Seconds to wait if there is nothing yet. The call returns as soon as there is. */
  wait?: number;
  /** Also give a bearer token for this claim alone. */
  token?: boolean;
}

export interface RenewOptions extends ChangeOptions {
  /** How long to hold it. Default: as long as your claim asked. */
  lease_seconds?: number;
}

export interface ReleaseOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  /** The job is finished, and must not be claimed again. */
  done?: boolean;
  /** This attempt failed. Say why in evidence. */
  failed?: boolean;
  /** The job never began, so this claim is not counted as an attempt. */
  unstarted?: boolean;
  evidence?: string;
  /** claim_next passes the task over for this long. */
  retry_after_seconds?: number;
  /** The task waits, with no failure, and is ready at the first of these. */
  until?: {
    /** Save what ends the wait as this step. */
    name?: string;
    /** Until all children have ended. */
    children?: boolean;
    /** Until one of these fields has moved from the version that you read. */
    premises?: {
      field: string;
      version: number;
    }[];
    /** For this long at most. */
    seconds?: number;
  };
  writes?: Writes<Shape>;
  /**
   * The fields you relied on, with the versions you read. If one has moved, nothing is written. Name a task that
   * you hold, with the version of your claim, so that nothing is written once the lease is lost.
   */
  premises?: Premises;
  /** Other tasks of the record to reopen. */
  reopen?: Shape['tasks'][];
}

export interface ReopenOptions extends ChangeOptions {
  /** Why. */
  evidence?: string;
  /** Keep its steps, and resume its failed and cancelled children. */
  resume?: boolean;
}

export interface CancelOptions extends ChangeOptions {
  /** The task's version that you saw. CONFLICT if it has moved. */
  version?: number;
  /** Why. */
  evidence?: string;
}

export interface SaveStepOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  writes?: Writes<Shape>;
  /**
   * The fields you relied on, with the versions you read. If one has moved, nothing is written. Name a task that
   * you hold, with the version of your claim, so that nothing is written once the lease is lost.
   */
  premises?: Premises;
  /** For each write that has none of its own. */
  evidence?: string;
}

export type ListStepsOptions = CallOptions;

export type CreateChildrenOptions = ChangeOptions;

export interface ListChildrenOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** Only those of this step. */
  name?: string;
  /** Only those in this state. */
  state?: 'ready' | 'blocked' | 'held' | 'delayed' | 'waiting' | 'done' | 'failed' | 'cancelled' | 'missing';
  /** Give these fields of each, as record. */
  fields?: FieldName<Shape>[];
  /** Also count them by state, and give the times of each. */
  overview?: boolean;
  /** Default 100. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string;
}

export interface CountsOptions extends CallOptions {
  /** Also give the counts of each group of the task's groupBy. */
  by?: 'group';
  /** Groups on a page. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string;
}

export interface ErrorsOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** All fields must match, each by any value given for it. A task's value is its state. */
  where?: Where<Shape>;
  /** Only ids that start with this. */
  prefix?: string;
  /** Default failed. Those in backoff are delayed. */
  state?: 'failed' | 'delayed' | 'cancelled';
}

export interface ReopenManyOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  /** All fields must match, each by any value given for it. A task's value is its state. */
  where?: Where<Shape>;
  /** Only ids that start with this. */
  prefix?: string;
  /** A group's text from task_errors, or any part of the line that it stands for. */
  error?: string;
  /** Only the group whose whole text is error. */
  exact?: boolean;
  /** Keep its steps, and resume its failed and cancelled children. */
  resume?: boolean;
  /** Why. */
  evidence?: string;
  /** Count, and change nothing. */
  dry_run?: boolean;
  /** The next_cursor of the page before. */
  cursor?: string;
}

export interface CancelManyOptions<Shape extends ClassShape = ClassShape> extends ChangeOptions {
  /** All fields must match, each by any value given for it. A task's value is its state. */
  where?: Where<Shape>;
  /** Only ids that start with this. */
  prefix?: string;
  /** A group's text from task_errors, or any part of the line that it stands for. */
  error?: string;
  /** Only the group whose whole text is error. */
  exact?: boolean;
  /** Why. */
  evidence?: string;
  /** Count, and change nothing. */
  dry_run?: boolean;
  /** The next_cursor of the page before. */
  cursor?: string;
}

export interface PauseOptions extends ChangeOptions {
  /** Why. */
  evidence?: string;
}

export interface ResumeOptions extends ChangeOptions {
  /** Why. */
  evidence?: string;
}

export interface DeleteOptions extends ChangeOptions {
  /** Delete the id's archived records in place of the live one. */
  archived?: boolean;
  /** The highest version that you saw. CONFLICT if a field has a later one. */
  version?: number;
}

export interface CheckpointOptions extends ChangeOptions {
  /**
   * The fields you relied on, with the versions you read. If one has moved, nothing is written. Name a task that
   * you hold, with the version of your claim, so that nothing is written once the lease is lost.
   */
  premises?: Premises;
}

export interface HistoryOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** Only changes to this field. */
  field?: FieldName<Shape>;
  /** Default 100. */
  limit?: number;
  /** A next_cursor, or a version: the page starts past it. */
  cursor?: string;
  /** Which events come first. Default oldest. */
  order?: 'oldest' | 'newest';
  /** Seconds to wait if there is nothing yet. The call returns as soon as there is. */
  wait?: number;
  /** Read expired, archived records in place of live ones. */
  archived?: boolean;
  /** Only to read a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface FeedOptions<Shape extends ClassShape = ClassShape> extends CallOptions {
  /** Only ids that start with this. */
  prefix?: string;
  /** Only changes to this field, and records that go. */
  field?: FieldName<Shape>;
  /** Default 100. */
  limit?: number;
  /** A next_cursor, the history_cursor of a list, or "now". */
  cursor?: string;
  /** newest: the latest events, and a cursor to follow on from. */
  order?: 'oldest' | 'newest';
  /** With order=newest: the next_before of the page before. */
  before?: number;
  /** Seconds to wait if there is nothing yet. The call returns as soon as there is. */
  wait?: number;
  /** Only to read a deleted class whose name another namespace has taken. */
  namespace?: string;
}

export interface BatchOptions extends ChangeOptions {
  atomic?: boolean;
}
