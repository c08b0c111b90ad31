export type Strength = 'pod-bound' | 'sa-bound' | 'issuer-declared' | 'shared-secret';

export interface Caller {
  identity: string;
  strength: Strength;
  /** Such as `group:corp/sre`. Only for a token whose issuer has a groups claim. */
  groups?: string[];
  /** Role names by class. */
  roles: Record<string, string[]>;
}

export interface FieldDescription {
  mode: 'versioned' | 'soft' | 'append' | 'task';
  type: 'string' | 'number' | 'integer' | 'boolean' | 'object' | 'array' | 'append' | 'task';
  enum?: unknown[];
  evidence?: 'required';
  lease_seconds?: number;
  fenced_by?: string;
  description?: string;
  /** Of a value: the fields whose change unsets it. */
  relies_on?: string[];
  index?: true;
  search?: true;
  // Of a task.
  priority_by?: string;
  depends_on?: string;
  after?: string[];
  max_attempts?: number;
  backoff_seconds?: number;
  min_identity_strength: Strength;
}

export interface Scopes {
  read: string[];
  write: string[];
  claim: string[];
  /** The tasks that may be cancelled and reopened. */
  manage?: string[];
  delete?: true;
}

export interface ClassDescription {
  name: string;
  namespace: string;
  description?: string;
  role_descriptions?: Record<string, string>;
  search_language?: string;
  id_pattern?: string;
  min_identity_strength: Strength;
  /** Those in the caller's scopes. */
  fields: Record<string, FieldDescription>;
  ttl: {
    after: string;
    seconds: number;
    on_expire: 'archive' | 'delete';
    from?: 'lastChange';
    keep_archive_seconds?: number;
  } | null;
  checkpoint: { required: string[]; sections: string[] };
  /** The roles that the caller holds. */
  roles: string[];
  /** What the caller may do. */
  scopes: Scopes;
  /** What each role may do. */
  access: Record<string, Scopes>;
}

/** A field that is not set has no value. If it never was, its version is 0. */
export interface ValueState<Value = unknown> {
  version: number;
  value?: Value;
  by?: string;
  worker?: string;
  strength?: Strength;
  at?: string;
  evidence?: string;
  /** The premises of the last write that have moved since. */
  stale_premises?: (Premise & { current_version: number })[];
  /** The value was left out of a list, so that the reply fits its size limit. */
  omitted?: true;
}

export interface AppendState<Value = unknown> {
  version: number;
  count: number;
  /** The last 50, oldest first. */
  entries: { version: number; value: Value; by: string; worker?: string; at: string; evidence?: string }[];
}

export type TaskStateName = 'ready' | 'blocked' | 'held' | 'delayed' | 'done' | 'failed' | 'cancelled';

/** What a task waits for: the same task of the record `id`, or another `task` of its own record. */
export interface Dependency {
  id?: string;
  task?: string;
  state: TaskStateName | 'missing';
}

export interface TaskState {
  version: number;
  owner: string | null;
  expires_at: string | null;
  done: boolean;
  /** How often it was ever claimed. */
  attempts: number;
  state: TaskStateName;
  /** Lapsed leases and failed releases since it was last reopened. */
  failures: number;
  /** Why it last failed, or why it was cancelled. */
  last_error?: string;
  claimed_at?: string;
  cancelled_by?: string;
  available_at?: string;
  waiting_for?: Dependency[];
}

export interface TaskCounts {
  counts: Record<TaskStateName, number>;
  /** When the oldest record whose task is ready was created. */
  oldest_ready_at: string | null;
}

/** A field whose mode is not known. */
export type FieldState = ValueState & Partial<AppendState> & Partial<TaskState>;

export interface Checkpoint {
  by: string;
  at: string;
  /** Absent for a caller who cannot read all that the role can. */
  sections?: Record<string, string>;
  /** The text was left out so that the reply fits its size limit. */
  omitted?: true;
}

export interface Premise {
  field: string;
  version: number;
}

export interface Written {
  /** The new version of each field. */
  versions: Record<string, number>;
}

export interface Lease {
  owner: string;
  expires_at: string;
  version: number;
}

export interface FreeTask {
  owner: null;
  expires_at: null;
  version: number;
}

/** It has `versions` if it had writes. */
export type Released = FreeTask & Partial<Written>;

export interface HistoryEvent {
  action: 'create' | 'write' | 'claim' | 'release' | 'reopen' | 'cancel' | 'checkpoint' | 'admin';
  field?: string;
  /** Of a checkpoint. */
  role?: string;
  version: number;
  value?: unknown;
  unset?: true;
  by: string;
  worker?: string;
  strength: Strength | 'operator';
  at: string;
  evidence?: string;
  premises?: Premise[];
  lease_seconds?: number;
  /** Of a claim after a lapse. */
  former_owner?: string;
  /** Of a call over MCP: its host's worker name, and what a short first lease grows to. */
  host_worker?: string;
  full_lease_seconds?: number;
  done?: boolean;
  failed?: true;
  retry_after_seconds?: number;
}

export interface HistoryPage {
  events: HistoryEvent[];
  next_cursor: string;
  /** With `order: 'newest'`: there are older events. */
  more?: true;
}

/** What no caller did. It is in a class's feed, and not in a record's history. */
export interface SystemEvent extends Partial<Omit<HistoryEvent, 'action'>> {
  action: 'lapse' | 'expire' | 'delete';
  version: number;
  at: string;
  /** Of a lapse: whose lease it was. */
  owner?: string;
}

export type FeedEvent = (HistoryEvent | SystemEvent) & { id: string };

export interface FeedPage {
  events: FeedEvent[];
  next_cursor: string;
  /** The feed has more, even if this page is empty. */
  more?: true;
}
