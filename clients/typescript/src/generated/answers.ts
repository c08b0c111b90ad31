// Generated from the gateway's operations by `npm run contract`. Do not edit.

export type Strength = 'shared-secret' | 'issuer-declared' | 'sa-bound' | 'pod-bound';

/** For a lease token: the claim on which it acts. */
export interface CallerLease {
  class: string;
  id: string;
  field: string;
  version: number;
  owner: string;
}

export interface Caller {
  identity: string;
  strength: Strength;
  groups?: string[];
  roles: Record<string, string[]>;
  /** For a lease token: the claim on which it acts. */
  lease?: CallerLease;
}

export interface FieldDescriptionLimitsRate {
  claims: number;
  seconds: number;
}

export interface FieldDescriptionLimits {
  concurrency?: number;
  rate?: FieldDescriptionLimitsRate;
}

export interface FieldDescriptionGroupLimitsRate {
  claims: number;
  seconds: number;
}

export interface FieldDescriptionGroupLimits {
  concurrency?: number;
  rate?: FieldDescriptionGroupLimitsRate;
}

export interface FieldDescriptionUpstreamsValue {
  counter?: string;
}

export interface FieldDescription {
  type: 'string' | 'number' | 'integer' | 'boolean' | 'time' | 'object' | 'array' | 'file' | 'append' | 'task';
  mode: 'versioned' | 'soft' | 'counter' | 'append' | 'task';
  description?: string;
  enum?: unknown[];
  schema?: Record<string, unknown>;
  immutable?: true;
  max?: number;
  max_by?: string;
  evidence?: 'required';
  lease_seconds?: number;
  fenced_by?: string;
  index?: true;
  search?: true;
  relies_on?: string[];
  priority_by?: string;
  depends_on?: string;
  after?: string[];
  max_attempts?: number;
  backoff_seconds?: number;
  group_by?: string;
  limits?: FieldDescriptionLimits;
  group_limits?: FieldDescriptionGroupLimits;
  not_before_by?: string;
  deadline_by?: string;
  timeout_seconds?: number;
  when?: Record<string, unknown[]>;
  upstreams?: Record<string, FieldDescriptionUpstreamsValue>;
  min_identity_strength: Strength;
}

export interface ClassDescriptionTtl {
  after: string;
  seconds: number;
  on_expire: 'archive' | 'delete';
  from?: 'lastChange';
  keep_archive_seconds?: number;
}

export interface ClassDescriptionSchedulesValue {
  cron: string;
  time_zone: string;
  next_tick: string;
  /** Those that you may read. */
  values: Record<string, unknown>;
}

export interface ClassDescriptionCheckpoint {
  required: string[];
  sections: string[];
}

export interface Scopes {
  read: string[];
  write: string[];
  claim: string[];
  manage?: string[];
  delete?: true;
  /** They hold only on some records. */
  limited?: true;
}

export interface ClassDescription {
  name: string;
  namespace: string;
  description?: string;
  id_pattern?: string;
  search_language?: string;
  min_identity_strength: Strength;
  fields: Record<string, FieldDescription>;
  ttl: ClassDescriptionTtl | null;
  schedules?: Record<string, ClassDescriptionSchedulesValue>;
  checkpoint: ClassDescriptionCheckpoint;
  /** The roles that you hold. */
  roles: string[];
  /** Those of your roles that hold only on some records, with the values that each field must have one of. */
  records?: Record<string, Record<string, unknown[]>>;
  role_descriptions?: Record<string, string>;
  scopes: Scopes;
  /** Every role's scopes, over the fields in yours. */
  access: Record<string, Scopes>;
}

export interface ClassList {
  classes: ClassDescription[];
}

export interface ContextRecordParent {
  class: string;
  id: string;
  task: string;
}

export interface AppendEntry<Value = unknown> {
  version: number;
  value: Value;
  by: string;
  worker?: string;
  at: string;
  evidence?: string;
}

export interface AppendState<Value = unknown> {
  version: number;
  count: number;
  entries: AppendEntry<Value>[];
}

export type TaskStateName = 'ready' | 'blocked' | 'held' | 'delayed' | 'waiting' | 'done' | 'failed' | 'cancelled';

/**
 * The same task on the record of an id or another task of this record, with its state, or a field of the task's
 * condition.
 */
export interface Dependency {
  id?: string;
  task?: string;
  field?: string;
  state?: 'ready' | 'blocked' | 'held' | 'delayed' | 'waiting' | 'done' | 'failed' | 'cancelled' | 'missing';
}

/** A waiting task is ready once its children have ended, one of these fields has moved, or at this time. */
export interface TaskStateUntil {
  children?: true;
  fields?: string[];
  at?: string;
}

export interface TaskState {
  owner: string | null;
  expires_at: string | null;
  version: number;
  done: boolean;
  attempts: number;
  state: TaskStateName;
  failures: number;
  claimed_at?: string;
  last_error?: string;
  cancelled_by?: string;
  available_at?: string;
  waiting_for?: Dependency[];
  /** A waiting task is ready once its children have ended, one of these fields has moved, or at this time. */
  until?: TaskStateUntil;
}

export interface ValueStateStalePremisesItem {
  field: string;
  version: number;
  current_version: number;
}

export interface ValueState<Value = unknown> {
  /**
   * 0, and nothing else, for a field that was never set. One that was unset has no value. A counter always has
   * one.
   */
  version: number;
  value?: Value;
  counter?: true;
  /** Of a counter: its maximum on this record. */
  max?: number;
  by?: string;
  worker?: string;
  strength?: 'shared-secret' | 'issuer-declared' | 'sa-bound' | 'pod-bound' | 'operator';
  at?: string;
  evidence?: string;
  stale_premises?: ValueStateStalePremisesItem[];
  /** Left out so that the reply fits its size limit. */
  omitted?: true;
}

export interface Checkpoint {
  by: string;
  at: string;
  sections?: Record<string, string>;
  /** Left out so that the reply fits its size limit. */
  omitted?: true;
}

export interface ListedRecordParent {
  class: string;
  id: string;
  task: string;
}

export interface TaskCountsCounts {
  ready: number;
  blocked: number;
  held: number;
  delayed: number;
  waiting: number;
  done: number;
  failed: number;
  cancelled: number;
}

export interface TaskCountsGroupsItemCounts {
  ready: number;
  blocked: number;
  held: number;
  delayed: number;
  waiting: number;
  done: number;
  failed: number;
  cancelled: number;
}

export interface TaskCountsGroupsItem {
  /** Null for the records without a value. */
  group: string | number | null;
  counts: TaskCountsGroupsItemCounts;
  /** How many of the ready tasks could be claimed now. */
  claimable: number;
  /** The claims that count against its rate now. */
  recent_claims?: number;
}

export interface TaskCounts {
  counts: TaskCountsCounts;
  /** How many of the ready tasks could be claimed now. */
  claimable: number;
  /** The claims that count against its rate now. */
  recent_claims?: number;
  paused: boolean;
  /** When the task that has been ready longest turned ready. */
  oldest_ready_at: string | null;
  groups?: TaskCountsGroupsItem[];
  next_cursor?: string | null;
}

export interface ErrorGroup {
  /** The line of last_error that has its cause, with numbers and ids masked. */
  error: string;
  count: number;
  /** A few of its records. */
  ids: string[];
  last_at: string;
}

export interface ErrorGroups {
  errors: ErrorGroup[];
  /** Older records have failed too, and were not counted. */
  more?: true;
}

export interface ChangedTasksRefusedItem {
  id: string;
  code: string;
  message: string;
}

export interface ChangedTasks {
  /** With dry_run, how many match. */
  changed: number;
  /** Those that matched, and were left as they are. */
  refused: ChangedTasksRefusedItem[];
  next_cursor: string | null;
}

export interface FileInfo {
  version: number;
  /** In bytes. */
  size: number;
  /** In hexadecimal. */
  sha256: string;
  media_type: string;
}

export interface Premise {
  field: string;
  version: number;
}

export interface Written {
  versions: Record<string, number>;
}

export interface Lease {
  owner: string;
  expires_at: string;
  version: number;
  /** Given if the task's timeout or deadline ends the lease sooner than you asked. */
  ends_in_seconds?: number;
  /** A bearer token for this claim alone, if you asked for one. */
  token?: string;
}

export interface FreeTask {
  owner: null;
  expires_at: null;
  version: number;
}

export interface Released {
  owner: null;
  expires_at: null;
  version: number;
  versions?: Record<string, number>;
}

export interface HistoryEvent {
  action: 'create' | 'write' | 'claim' | 'release' | 'reopen' | 'cancel' | 'checkpoint' | 'admin' | 'call';
  field?: string;
  role?: string;
  version: number;
  value?: unknown;
  add?: number;
  by: string;
  worker?: string;
  strength: 'shared-secret' | 'issuer-declared' | 'sa-bound' | 'pod-bound' | 'operator';
  at: string;
  evidence?: string;
  premises?: Premise[];
  lease_seconds?: number;
  done?: boolean;
  failed?: true;
  waiting?: true;
  blocked?: true;
  resume?: true;
  unset?: true;
  former_owner?: string;
  host_worker?: string;
  full_lease_seconds?: number;
  retry_after_seconds?: number;
  /** Of a call, as are method, path, status, cost and cut_off. */
  upstream?: string;
  method?: string;
  path?: string;
  status?: number;
  cost?: number;
  cut_off?: true;
}

export interface HistoryPage {
  events: HistoryEvent[];
  next_cursor: string;
  /** There are more events already. */
  more?: true;
}

export interface RecordEvent {
  id: string;
  action: 'create' | 'write' | 'claim' | 'release' | 'reopen' | 'cancel' | 'checkpoint' | 'admin' | 'call';
  field?: string;
  role?: string;
  version: number;
  value?: unknown;
  add?: number;
  by: string;
  worker?: string;
  strength: 'shared-secret' | 'issuer-declared' | 'sa-bound' | 'pod-bound' | 'operator';
  at: string;
  evidence?: string;
  premises?: Premise[];
  lease_seconds?: number;
  done?: boolean;
  failed?: true;
  waiting?: true;
  blocked?: true;
  resume?: true;
  unset?: true;
  former_owner?: string;
  host_worker?: string;
  full_lease_seconds?: number;
  retry_after_seconds?: number;
  /** Of a call, as are method, path, status, cost and cut_off. */
  upstream?: string;
  method?: string;
  path?: string;
  status?: number;
  cost?: number;
  cut_off?: true;
}

export interface SystemEvent {
  id: string;
  action: 'lapse' | 'wake' | 'expire' | 'delete';
  field?: string;
  role?: string;
  version: number;
  value?: unknown;
  add?: number;
  /** Absent from lapse, wake and expire. */
  by?: string;
  worker?: string;
  strength?: 'shared-secret' | 'issuer-declared' | 'sa-bound' | 'pod-bound' | 'operator';
  at: string;
  evidence?: string;
  premises?: Premise[];
  lease_seconds?: number;
  done?: boolean;
  failed?: true;
  waiting?: true;
  blocked?: true;
  resume?: true;
  unset?: true;
  former_owner?: string;
  host_worker?: string;
  full_lease_seconds?: number;
  retry_after_seconds?: number;
  /** Of a call, as are method, path, status, cost and cut_off. */
  upstream?: string;
  method?: string;
  path?: string;
  status?: number;
  cost?: number;
  cut_off?: true;
  /** Whose lease lapsed. Absent if a deadline passed while nobody held the task. */
  owner?: string;
  cause?: 'timeout' | 'deadline';
}

export type FeedEvent = RecordEvent | SystemEvent;

export interface FeedPage {
  events: FeedEvent[];
  next_cursor: string;
  /** Ask again at once, even if this page is empty. */
  more?: true;
  /** With order=newest: pass it as before, for earlier events. */
  next_before?: number;
}

export interface StaleField {
  field: string;
  version: number;
  value?: unknown;
  by?: string;
}

export interface Refusal {
  code:
    | 'INVALID_REQUEST'
    | 'INVALID_ID'
    | 'UNKNOWN_FIELD'
    | 'INVALID_VALUE'
    | 'EVIDENCE_REQUIRED'
    | 'UNAUTHENTICATED'
    | 'FORBIDDEN'
    | 'IDENTITY_TOO_WEAK'
    | 'NOT_FOUND'
    | 'CONFLICT'
    | 'HELD'
    | 'LEASE_LOST'
    | 'DONE'
    | 'BLOCKED'
    | 'CLOSED'
    | 'LIMITED'
    | 'LIMIT_REACHED'
    | 'ALREADY_EXISTS'
    | 'CHECKPOINT_REQUIRED'
    | 'CLASS_GONE'
    | 'CURSOR_EXPIRED'
    | 'TOO_LARGE'
    | 'IDEMPOTENCY_MISMATCH'
    | 'RATE_LIMITED'
    | 'UPSTREAM_FAILED'
    | 'UNAVAILABLE';
  message: string;
  path?: string;
  field?: string;
  stale?: StaleField[];
  owner?: string;
  expires_at?: string;
  version?: number;
  missing?: string[];
  required?: Strength;
  strength?: Strength;
  state?: TaskStateName;
  waiting_for?: Dependency[];
  available_at?: string;
  paused?: boolean;
  /** Of the counter that is at its limit. */
  value?: number;
  max?: number;
  /** Why a lease token has ended. */
  reason?:
    | 'released'
    | 'done'
    | 'failed'
    | 'waiting'
    | 'lapsed'
    | 'timeout'
    | 'deadline'
    | 'cancelled'
    | 'blocked'
    | 'forced'
    | 'gone'
    | 'credential'
    | 'role';
  by?: string;
  evidence?: string;
  /** Of the call that an atomic batch was refused for. */
  index?: number;
  /** The change was made, but its batch's reply has no room for it. */
  was_made?: boolean;
}

export interface SaveStepAnswer {
  /** That of the first save. */
  value: unknown;
  /** Of the writes, if this was the first. */
  versions?: Record<string, number>;
}

export interface ListStepsAnswerStepsItem {
  name: string;
  value: unknown;
  at: string;
}

export interface ListStepsAnswer {
  steps: ListStepsAnswerStepsItem[];
}

export interface CreateChildrenAnswer {
  ids: string[];
}

export interface PauseAnswer {
  paused: boolean;
}

export interface ResumeAnswer {
  paused: boolean;
}

export interface BatchAnswerResultsItem1Error {
  code:
    | 'INVALID_REQUEST'
    | 'INVALID_ID'
    | 'UNKNOWN_FIELD'
    | 'INVALID_VALUE'
    | 'EVIDENCE_REQUIRED'
    | 'UNAUTHENTICATED'
    | 'FORBIDDEN'
    | 'IDENTITY_TOO_WEAK'
    | 'NOT_FOUND'
    | 'CONFLICT'
    | 'HELD'
    | 'LEASE_LOST'
    | 'DONE'
    | 'BLOCKED'
    | 'CLOSED'
    | 'LIMITED'
    | 'LIMIT_REACHED'
    | 'ALREADY_EXISTS'
    | 'CHECKPOINT_REQUIRED'
    | 'CLASS_GONE'
    | 'CURSOR_EXPIRED'
    | 'TOO_LARGE'
    | 'IDEMPOTENCY_MISMATCH'
    | 'RATE_LIMITED'
    | 'UPSTREAM_FAILED'
    | 'UNAVAILABLE';
  message: string;
  path?: string;
  field?: string;
  stale?: StaleField[];
  owner?: string;
  expires_at?: string;
  version?: number;
  missing?: string[];
  required?: Strength;
  strength?: Strength;
  state?: TaskStateName;
  waiting_for?: Dependency[];
  available_at?: string;
  paused?: boolean;
  /** Of the counter that is at its limit. */
  value?: number;
  max?: number;
  /** Why a lease token has ended. */
  reason?:
    | 'released'
    | 'done'
    | 'failed'
    | 'waiting'
    | 'lapsed'
    | 'timeout'
    | 'deadline'
    | 'cancelled'
    | 'blocked'
    | 'forced'
    | 'gone'
    | 'credential'
    | 'role';
  by?: string;
  evidence?: string;
  /** Of the call that an atomic batch was refused for. */
  index?: number;
  /** The change was made, but its batch's reply has no room for it. */
  was_made?: boolean;
  status: number;
}

export interface BatchAnswerResultsItem1 {
  error: BatchAnswerResultsItem1Error;
}

export interface BatchAnswerResultsItem2 {
  ok: unknown;
}

export interface BatchAnswer {
  results: (BatchAnswerResultsItem1 | BatchAnswerResultsItem2)[];
}

export type GatewayErrorCode =
  | 'INVALID_REQUEST'
  | 'INVALID_ID'
  | 'UNKNOWN_FIELD'
  | 'INVALID_VALUE'
  | 'EVIDENCE_REQUIRED'
  | 'UNAUTHENTICATED'
  | 'FORBIDDEN'
  | 'IDENTITY_TOO_WEAK'
  | 'NOT_FOUND'
  | 'CONFLICT'
  | 'HELD'
  | 'LEASE_LOST'
  | 'DONE'
  | 'BLOCKED'
  | 'CLOSED'
  | 'LIMITED'
  | 'LIMIT_REACHED'
  | 'ALREADY_EXISTS'
  | 'CHECKPOINT_REQUIRED'
  | 'CLASS_GONE'
  | 'CURSOR_EXPIRED'
  | 'TOO_LARGE'
  | 'IDEMPOTENCY_MISMATCH'
  | 'RATE_LIMITED'
  | 'UPSTREAM_FAILED'
  | 'UNAVAILABLE'
  | 'INTERNAL';
