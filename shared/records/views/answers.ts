import * as v from 'valibot';
import { VALUE_TYPES } from '../../classes/context-class.ts';
import { LEASE_ENDINGS } from '../../identity/lease-tokens.ts';
import { STRENGTHS } from '../../identity/principal.ts';
import { REFUSAL_STATUS, type RefusalCode } from '../refusal.ts';

const time = v.pipe(v.string(), v.isoTimestamp());
const count = v.pipe(v.number(), v.integer(), v.minValue(0));
const names = v.array(v.string());
const strength = v.picklist(STRENGTHS);
const authorStrength = v.picklist([...STRENGTHS, 'operator']);
const premise = v.object({ field: v.string(), version: count });
const omitted = v.optional(v.pipe(v.literal(true), v.description('Left out so that the reply fits its size limit.')));

const valueState = v.object({
  version: v.pipe(
    count,
    v.description(
      '0, and nothing else, for a field that was never set. One that was unset has no value. A counter always has one.',
    ),
  ),
  value: v.optional(v.unknown()),
  counter: v.optional(v.literal(true)),
  max: v.optional(v.pipe(v.number(), v.description('Of a counter: its maximum on this record.'))),
  by: v.optional(v.string()),
  worker: v.optional(v.string()),
  strength: v.optional(authorStrength),
  at: v.optional(time),
  evidence: v.optional(v.string()),
  stale_premises: v.optional(v.array(v.object({ ...premise.entries, current_version: count }))),
  omitted,
});
const appendState = v.object({
  version: count,
  count,
  entries: v.array(
    v.object({
      version: count,
      value: v.unknown(),
      by: v.string(),
      worker: v.optional(v.string()),
      at: time,
      evidence: v.optional(v.string()),
    }),
  ),
});
export const leaseSchema = v.object({ owner: v.nullable(v.string()), expires_at: v.nullable(time), version: count });
export const grantedSchema = v.object({
  ...leaseSchema.entries,
  ends_in_seconds: v.optional(
    v.pipe(v.number(), v.description("Given if the task's timeout or deadline ends the lease sooner than you asked.")),
  ),
  token: v.optional(v.pipe(v.string(), v.description('A bearer token for this claim alone, if you asked for one.'))),
});
export const claimSchema = v.object({
  ...grantedSchema.entries,
  steps: v.optional(
    v.pipe(v.record(v.string(), v.unknown()), v.description('What earlier claims have saved, if any.')),
  ),
  traceparent: v.optional(v.pipe(v.string(), v.description('The W3C trace context in which the record was created.'))),
});
export const TASK_STATES = ['ready', 'blocked', 'held', 'delayed', 'waiting', 'done', 'failed', 'cancelled'] as const;
const taskStateName = v.picklist(TASK_STATES);
const blocker = v.pipe(
  v.object({
    id: v.optional(v.string()),
    task: v.optional(v.string()),
    field: v.optional(v.string()),
    state: v.optional(v.picklist([...TASK_STATES, 'missing'])),
  }),
  v.description(
    "The same task on the record of an id or another task of this record, with its state, or a field of the task's condition.",
  ),
);
const taskState = v.object({
  ...leaseSchema.entries,
  done: v.boolean(),
  attempts: count,
  state: taskStateName,
  failures: count,
  claimed_at: v.optional(time),
  last_error: v.optional(v.string()),
  cancelled_by: v.optional(v.string()),
  available_at: v.optional(time),
  waiting_for: v.optional(v.array(blocker)),
  until: v.optional(
    v.pipe(
      v.object({ children: v.optional(v.literal(true)), fields: v.optional(names), at: v.optional(time) }),
      v.description(
        'A waiting task is ready once its children have ended, one of these fields has moved, or at this time.',
      ),
    ),
  ),
});
const stateCounts = v.object(v.entriesFromList(TASK_STATES, count));
const claimable = v.pipe(count, v.description('How many of the ready tasks could be claimed now.'));
const recentClaims = v.optional(v.pipe(count, v.description('The claims that count against its rate now.')));
const groupCounts = v.object({
  group: v.pipe(v.nullable(v.union([v.string(), v.number()])), v.description('Null for the records without a value.')),
  counts: stateCounts,
  claimable,
  recent_claims: recentClaims,
});
export const pausedSchema = v.object({ paused: v.boolean() });
export const countsSchema = v.object({
  counts: stateCounts,
  claimable,
  recent_claims: recentClaims,
  ...pausedSchema.entries,
  oldest_ready_at: v.pipe(v.nullable(time), v.description('When the task that has been ready longest turned ready.')),
  groups: v.optional(v.array(groupCounts)),
  next_cursor: v.optional(v.nullable(v.string())),
});

export const checkpointSchema = v.object({
  by: v.string(),
  at: time,
  sections: v.optional(v.record(v.string(), v.string())),
  omitted,
});

export const recordSchema = v.object({
  class: v.string(),
  id: v.string(),
  created_at: time,
  expires_at: v.nullable(time),
  parent: v.optional(v.object({ class: v.string(), id: v.string(), task: v.string() })),
  fields: v.record(v.string(), v.union([appendState, taskState, valueState])),
  checkpoints: v.record(v.string(), checkpointSchema),
});
const listedRecord = v.object({
  ...recordSchema.entries,
  updated_at: v.optional(v.pipe(time, v.description('With fields or order_by: the last change that you may read.'))),
  snippet: v.optional(v.pipe(v.string(), v.description('With search: the text around a match.'))),
  snippet_field: v.optional(v.string()),
});
export const recordPageSchema = v.object({
  records: v.array(listedRecord),
  next_cursor: v.nullable(v.string()),
  history_cursor: v.pipe(v.string(), v.description("The class's history from here has every change since this page.")),
});
export const versionsSchema = v.object({ versions: v.record(v.string(), count) });
export const releasedSchema = v.object({
  ...leaseSchema.entries,
  versions: v.optional(versionsSchema.entries.versions),
});
export const nextTaskSchema = v.object({ id: v.string(), ...claimSchema.entries, record: v.optional(recordSchema) });
export const claimsSchema = v.object({
  claims: v.array(nextTaskSchema),
  held_back: v.optional(
    v.pipe(v.literal(true), v.description('Tasks are ready, but a limit or a pause holds them back.')),
  ),
});

const eventSchema = v.object({
  action: v.picklist(['create', 'write', 'claim', 'release', 'reopen', 'cancel', 'checkpoint', 'admin', 'call']),
  field: v.optional(v.string()),
  role: v.optional(v.string()),
  version: count,
  value: v.optional(v.unknown()),
  add: v.optional(count),
  by: v.string(),
  worker: v.optional(v.string()),
  strength: authorStrength,
  at: time,
  evidence: v.optional(v.string()),
  premises: v.optional(v.array(premise)),
  lease_seconds: v.optional(v.number()),
  done: v.optional(v.boolean()),
  failed: v.optional(v.literal(true)),
  waiting: v.optional(v.literal(true)),
  blocked: v.optional(v.literal(true)),
  resume: v.optional(v.literal(true)),
  unset: v.optional(v.literal(true)),
  former_owner: v.optional(v.string()),
  host_worker: v.optional(v.string()),
  full_lease_seconds: v.optional(v.number()),
  retry_after_seconds: v.optional(v.number()),
  upstream: v.optional(v.pipe(v.string(), v.description('Of a call, as are method, path, status, cost and cut_off.'))),
  method: v.optional(v.string()),
  path: v.optional(v.string()),
  status: v.optional(count),
  cost: v.optional(count),
  cut_off: v.optional(v.literal(true)),
});
export const historySchema = v.object({
  events: v.array(eventSchema),
  next_cursor: v.string(),
  more: v.optional(v.pipe(v.literal(true), v.description('There are more events already.'))),
});

const scopes = v.object({
  read: names,
  write: names,
  claim: names,
  manage: v.optional(names),
  delete: v.optional(v.literal(true)),
  limited: v.optional(v.pipe(v.literal(true), v.description('They hold only on some records.'))),
});
const limits = v.object({
  concurrency: v.optional(count),
  rate: v.optional(v.object({ claims: count, seconds: v.number() })),
});
const schedule = v.object({
  cron: v.string(),
  time_zone: v.string(),
  next_tick: time,
  values: v.pipe(v.record(v.string(), v.unknown()), v.description('Those that you may read.')),
});
const fieldDescription = v.object({
  type: v.picklist([...VALUE_TYPES, 'append', 'task']),
  mode: v.picklist(['versioned', 'soft', 'counter', 'append', 'task']),
  description: v.optional(v.string()),
  enum: v.optional(v.array(v.unknown())),
  schema: v.optional(v.record(v.string(), v.unknown())),
  immutable: v.optional(v.literal(true)),
  max: v.optional(count),
  max_by: v.optional(v.string()),
  evidence: v.optional(v.literal('required')),
  lease_seconds: v.optional(v.number()),
  fenced_by: v.optional(v.string()),
  index: v.optional(v.literal(true)),
  search: v.optional(v.literal(true)),
  relies_on: v.optional(names),
  priority_by: v.optional(v.string()),
  depends_on: v.optional(v.string()),
  after: v.optional(names),
  max_attempts: v.optional(count),
  backoff_seconds: v.optional(v.number()),
  group_by: v.optional(v.string()),
  limits: v.optional(limits),
  group_limits: v.optional(limits),
  not_before_by: v.optional(v.string()),
  deadline_by: v.optional(v.string()),
  timeout_seconds: v.optional(v.number()),
  when: v.optional(v.record(v.string(), v.array(v.unknown()))),
  upstreams: v.optional(v.record(v.string(), v.object({ counter: v.optional(v.string()) }))),
  min_identity_strength: strength,
});
export const classSchema = v.object({
  name: v.string(),
  namespace: v.string(),
  description: v.optional(v.string()),
  id_pattern: v.optional(v.string()),
  search_language: v.optional(v.string()),
  min_identity_strength: strength,
  fields: v.record(v.string(), fieldDescription),
  ttl: v.nullable(
    v.object({
      after: v.string(),
      seconds: v.number(),
      on_expire: v.picklist(['archive', 'delete']),
      from: v.optional(v.literal('lastChange')),
      keep_archive_seconds: v.optional(v.number()),
    }),
  ),
  schedules: v.optional(v.record(v.string(), schedule)),
  checkpoint: v.object({ required: names, sections: names }),
  roles: v.pipe(names, v.description('The roles that you hold.')),
  records: v.optional(
    v.pipe(
      v.record(v.string(), v.record(v.string(), v.array(v.unknown()))),
      v.description(
        'Those of your roles that hold only on some records, with the values that each field must have one of.',
      ),
    ),
  ),
  role_descriptions: v.optional(v.record(v.string(), v.string())),
  scopes,
  access: v.pipe(v.record(v.string(), scopes), v.description("Every role's scopes, over the fields in yours.")),
});
export const classListSchema = v.object({ classes: v.array(classSchema) });
export const whoamiSchema = v.object({
  identity: v.string(),
  strength,
  groups: v.optional(names),
  roles: v.record(v.string(), names),
  lease: v.optional(
    v.pipe(
      v.object({ class: v.string(), id: v.string(), field: v.string(), version: count, owner: v.string() }),
      v.description('For a lease token: the claim on which it acts.'),
    ),
  ),
});

const staleField = v.object({ ...premise.entries, value: v.optional(v.unknown()), by: v.optional(v.string()) });
export const errorSchema = v.object({
  error: v.object({
    code: v.picklist(Object.keys(REFUSAL_STATUS) as RefusalCode[]),
    message: v.string(),
    path: v.optional(v.string()),
    field: v.optional(v.string()),
    stale: v.optional(v.array(staleField)),
    owner: v.optional(v.string()),
    expires_at: v.optional(time),
    version: v.optional(count),
    missing: v.optional(names),
    required: v.optional(strength),
    strength: v.optional(strength),
    state: v.optional(taskStateName),
    waiting_for: v.optional(v.array(blocker)),
    available_at: v.optional(time),
    paused: v.optional(v.boolean()),
    value: v.optional(v.pipe(v.number(), v.description('Of the counter that is at its limit.'))),
    max: v.optional(v.number()),
    reason: v.optional(v.pipe(v.picklist(LEASE_ENDINGS), v.description('Why a lease token has ended.'))),
    by: v.optional(v.string()),
    evidence: v.optional(v.string()),
    index: v.optional(v.pipe(count, v.description('Of the call that an atomic batch was refused for.'))),
    was_made: v.optional(
      v.pipe(v.boolean(), v.description("The change was made, but its batch's reply has no room for it.")),
    ),
  }),
});
export const batchSchema = v.object({
  results: v.array(
    v.union([
      v.object({ error: v.object({ ...errorSchema.entries.error.entries, status: count }) }),
      v.object({ ok: v.unknown() }),
    ]),
  ),
});

export type ValueState = v.InferOutput<typeof valueState>;
export type AppendState = v.InferOutput<typeof appendState>;
export type TaskState = v.InferOutput<typeof taskState>;
export type TaskStateName = TaskState['state'];
export type Blocker = v.InferOutput<typeof blocker>;
export type ClaimView = v.InferOutput<typeof nextTaskSchema>;
export type CheckpointView = v.InferOutput<typeof checkpointSchema>;
export type RecordView = v.InferOutput<typeof recordSchema>;
export type LeaseView = v.InferOutput<typeof grantedSchema>;
export type EventView = v.InferOutput<typeof eventSchema>;
export type ClassView = v.InferOutput<typeof classSchema>;
export type FieldDescription = v.InferOutput<typeof fieldDescription>;
export type StaleField = v.InferOutput<typeof staleField>;
export type TaskCounts = v.InferOutput<typeof countsSchema>;
