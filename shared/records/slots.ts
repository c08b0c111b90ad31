import type { Field } from '../classes/context-class.ts';
import type { Strength } from '../identity/principal.ts';
import type { Blocker, TaskStateName } from './views/answers.ts';

/** The slot of events about the whole record. */
export const RECORD_SLOT = 'record';

export function slotOf(field: Field): string {
  return `${field.mode === 'task' || field.mode === 'append' ? field.mode : 'value'}:${field.name}`;
}

export function checkpointSlot(role: string): string {
  return `checkpoint:${role}`;
}

export function splitSlot(slot: string): { kind: string; name: string } {
  const colon = slot.indexOf(':');
  return colon < 0 ? { kind: slot, name: '' } : { kind: slot.slice(0, colon), name: slot.slice(colon + 1) };
}

export interface StoredPremise {
  field: string;
  version: number;
  /** A fence, or a field that the same call wrote. Its moving makes no conclusion stale. */
  settled?: true;
}

/** An event as it is stored. A slot holds its latest one. */
export interface EventBody {
  action: 'create' | 'write' | 'claim' | 'release' | 'reopen' | 'cancel' | 'checkpoint' | 'admin' | 'call';
  by: string;
  /** `operator` for one who came through the database and not through a gateway, and for a class's schedule. */
  strength: Strength | 'operator';
  worker?: string;
  /** For a checkpoint, its sections. For a counter the new sum, but only on the record that holds it. */
  value?: unknown;
  /** The key of a file's bytes. Callers never see it. */
  file?: string;
  add?: number;
  evidence?: string;
  premises?: StoredPremise[];
  lease_seconds?: number;
  done?: boolean;
  failed?: true;
  /** A release that began a wait. */
  waiting?: true;
  /** A release that its holder did not ask for: `by` broke the task's `when`, or reopened one that it comes after. */
  blocked?: true;
  /** A reopening that kept the steps. */
  resume?: true;
  /** A write that took the value away. */
  unset?: true;
  /** Of a call to an upstream. */
  path?: string;
  /** On a claim: whose lease had lapsed before it. */
  former_owner?: string;
  retry_after_seconds?: number;
}

export type Author = Pick<EventBody, 'by' | 'strength' | 'worker'>;

export interface StoredEntry {
  version: number;
  at: string;
  body: EventBody;
}

/** A slot that was not asked for has neither `latest` nor `entries`. */
export interface StoredSlot {
  slot: string;
  version: number;
  at: string;
  count: number;
  /** Of a value or a checkpoint. */
  latest?: EventBody;
  /** The newest of an append field. */
  entries?: StoredEntry[];
}

export interface StoredTask {
  field: string;
  version: number;
  /** Only while it is live. */
  lease?: { owner: string; until: string };
  attempts: number;
  state: TaskStateName;
  failures: number;
  last_error?: StoredError;
  claimed_at?: string;
  available_at?: string;
  waiting_for?: Blocker[];
  until?: { children: boolean; at?: string; slots: string[] };
}

export type FailureCause = 'timeout' | 'deadline';

/** What time has done, or the author and evidence of a failed release or a cancellation. */
export interface StoredError {
  lapsed_owner?: string;
  cause?: FailureCause;
  by?: string;
  evidence?: string | null;
}

export interface StoredEvent extends StoredEntry {
  slot: string;
}

/** A slot that is not at the version that a call relied on. */
export interface StoredStale {
  slot: string;
  version: number;
  body: EventBody | null;
}

/** The record's own, or the one that it shares with its parent. */
export type StoredCounter = [slot: string, version: number, value: number, max: number | null];

export interface StoredRecord {
  id: string;
  created_at: string;
  expires_at: string | null;
  slots: StoredSlot[];
  tasks: StoredTask[];
  parent?: { class: string; id: string; task: string };
  counters?: StoredCounter[];
  /** For a caller with a limited role: those of its roles that hold on it. */
  roles?: string[];
}

export interface StoredLease {
  id: string;
  owner: string | null;
  expires_at: string | null;
  version: number;
  ends_in_seconds?: number;
  /** Of a claim, if its task has any. */
  steps?: Record<string, unknown>;
  /** Of a claim: the trace of its record. */
  traceparent?: string;
  /** Of a claim that is no retry: how long the task had been ready. */
  ready_seconds?: number;
  /** The gateway adds it. The store has only its hash. */
  token?: string;
}

/** Postgres writes times in the session's zone, to the microsecond and without trailing zeros. */
export function utc(time: string): string {
  if (time.length >= 29 && time.endsWith('+00:00')) return `${time.slice(0, 23)}Z`;
  return new Date(time).toISOString();
}
