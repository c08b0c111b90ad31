export type Strength = 'pod-bound' | 'sa-bound' | 'issuer-declared' | 'shared-secret';

export interface Caller {
  identity: string;
  strength: Strength;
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
  min_identity_strength: Strength;
}

export interface Scopes {
  read: string[];
  write: string[];
  claim: string[];
}

export interface ClassDescription {
  name: string;
  namespace: string;
  id_pattern?: string;
  min_identity_strength: Strength;
  /** Those in the caller's scopes. */
  fields: Record<string, FieldDescription>;
  ttl: { after: string; seconds: number; on_expire: 'archive' | 'delete' } | null;
  checkpoint: { required: string[]; sections: string[] };
  /** The roles that the caller holds. */
  roles: string[];
  /** What the caller may do. */
  scopes: Scopes;
  /** What each role may do. */
  access: Record<string, Scopes>;
}

/** A field that was never set has version 0 and no value. */
export interface ValueState<Value = unknown> {
  version: number;
  value?: Value;
  by?: string;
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
  entries: { version: number; value: Value; by: string; at: string; evidence?: string }[];
}

export interface TaskState {
  version: number;
  owner: string | null;
  expires_at: string | null;
  done: boolean;
  attempts: number;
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

export interface HistoryEvent {
  action: 'create' | 'write' | 'claim' | 'release' | 'reopen' | 'checkpoint' | 'admin';
  field?: string;
  /** Of a checkpoint. */
  role?: string;
  version: number;
  value?: unknown;
  by: string;
  worker?: string;
  strength: Strength | 'operator';
  at: string;
  evidence?: string;
  premises?: Premise[];
  lease_seconds?: number;
  done?: boolean;
  retry_after_seconds?: number;
}

export interface HistoryPage {
  events: HistoryEvent[];
  next_cursor: string;
}
