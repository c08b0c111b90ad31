import type { Strength } from '../identity/principal.ts';
import { instantOf } from '../instant.ts';
import { isMapping } from '../manifests/key-path.ts';

export const VALUE_TYPES = ['string', 'number', 'integer', 'boolean', 'time', 'object', 'array', 'file'] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

/** No JSON is a file: its value comes only with its bytes. */
export function hasType(value: unknown, type: ValueType): boolean {
  if (type === 'integer') return Number.isInteger(value);
  if (type === 'time') return instantOf(value) !== undefined;
  if (type === 'array') return Array.isArray(value);
  return type === 'object' ? isMapping(value) : typeof value === type;
}

/** Values of these can be compared by their order. */
export function isScalar(type: ValueType): boolean {
  return type !== 'object' && type !== 'array' && type !== 'file';
}

interface FieldBase {
  name: string;
  description?: string;
  evidenceRequired: boolean;
  minIdentityStrength?: Strength;
  /** The edit that adds this field gives it the data of that one. */
  renamedFrom?: string;
}

export type ValueField = FieldBase & {
  /** A counter is an integer that is only added to. */
  mode: 'versioned' | 'soft' | 'counter';
  type: ValueType;
  enum?: unknown[];
  /** A JSON Schema, for an object or an array. */
  schema?: Record<string, unknown>;
  /** Set when the record is created, or never. */
  immutable?: true;
  index?: true;
  search?: true;
  /** When one of these fields changes, this value is unset. */
  reliesOn?: string[];
  /** Of a counter. */
  max?: number;
  /** An integer field with this record's maximum, in place of `max`. */
  maxBy?: string;
  fencedBy?: string;
};
export type AppendField = FieldBase & Pick<ValueField, 'fencedBy' | 'search' | 'schema'> & { mode: 'append' };
export interface Limits {
  /** The most live leases. */
  concurrency?: number;
  /** The most claims in any span of that length. */
  rate?: { claims: number; seconds: number };
}
export type TaskField = FieldBase & {
  mode: 'task';
  leaseSeconds: number;
  /** A numeric field. The highest is offered first. */
  priorityBy?: string;
  /** An array field with the ids of records on which this task must be done first. */
  dependsOn?: string;
  /** Tasks of the same record that must be done first. */
  after?: string[];
  maxAttempts?: number;
  backoffSeconds?: number;
  /** An immutable string or integer field. Groups take turns. */
  groupBy?: string;
  limits?: Limits;
  /** For each group. */
  groupLimits?: Limits;
  /** A time field. Until then the task is delayed. */
  notBeforeBy?: string;
  /** A time field. From then an open task is failed. */
  deadlineBy?: string;
  /** The longest that one claim lasts, however often it is renewed. */
  timeoutSeconds?: number;
  /** The task runs only while each of these fields has one of its values. */
  when?: { field: string; values: unknown[] }[];
  /** The outside APIs that its holder may call, each with the counter that pays. */
  upstreams?: { name: string; counter: string }[];
  /** The edit that adds this task marks it done on the records that exist. */
  onExisting?: 'done';
};
export type Field = ValueField | AppendField | TaskField;

/** A rule can follow only these: a child's counter changes with no write to the child. */
export function isPlainValue(field: Field): field is ValueField & { mode: 'versioned' | 'soft' } {
  return field.mode === 'versioned' || field.mode === 'soft';
}

export const RECORD_VARIABLES = ['name', 'group', 'tenant'] as const;
/** An immutable field has a constant value, or one that the caller's identity gives. */
export type RecordCondition = { field: string } & (
  | { value: unknown }
  | { variable: (typeof RECORD_VARIABLES)[number] }
);

/** Scopes list field names, with `"*"` already expanded to the fields that the verb applies to. */
export interface Role {
  name: string;
  description?: string;
  identities: string[];
  /** It holds only on records that meet all of these. */
  records?: RecordCondition[];
  read: string[];
  write: string[];
  claim: string[];
  /** Tasks that it may cancel and reopen. */
  manage?: string[];
  delete?: true;
}

/** Each tick creates a record with these values. */
export interface Schedule {
  name: string;
  cron: string;
  timeZone: string;
  values: { field: string; value: unknown }[];
}

/** A webhook goes to this path of the upstream whenever the task enters one of the states. */
export interface Notification {
  upstream: string;
  path: string;
  task: string;
  states: string[];
}

/**
 * A valid class with its defaults filled in, as the store keeps it in JSON. Fields and roles are lists, which keeps
 * their order and makes `__proto__` an ordinary name.
 */
export interface ContextClass {
  name: string;
  namespace: string;
  description?: string;
  idPattern?: string;
  /** English unless set. */
  searchLanguage?: string;
  minIdentityStrength: Strength;
  fields: Field[];
  roles: Role[];
  /** `after` is the duration as written. */
  ttl?: { after: string; seconds: number; archive: boolean; from?: 'lastChange'; keepArchiveSeconds?: number };
  schedules?: Schedule[];
  notify?: Notification[];
  checkpoint: { required: string[]; sections: string[] };
}
