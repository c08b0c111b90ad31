import * as v from 'valibot';
import type { TaskField } from '../../../shared/classes/context-class.ts';
import { checkStrength } from '../../../shared/records/access.ts';
import { checkId } from '../../../shared/records/ids.ts';
import { type InputPath, invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { type EventBody, type StoredLease, utc } from '../../../shared/records/slots.ts';
import { claimableTask, leaseSeconds, presentTaskName, scopedTask } from '../../../shared/records/tasks.ts';
import {
  type ClaimView,
  claimSchema,
  grantedSchema,
  type LeaseView,
  leaseSchema,
  releasedSchema,
} from '../../../shared/records/views/answers.ts';
import { planWait } from '../../../shared/records/writing/plan-wait.ts';
import {
  checkedEvidence,
  givenEvidence,
  planWrites,
  versionsByField,
} from '../../../shared/records/writing/plan-writes.ts';
import {
  type ClaimArgs,
  claimTask,
  manageTask,
  type Released,
  releaseTask,
  renewLease,
} from '../../../shared/store/tasks/tasks.ts';
import type { ClassAccess } from '../callers/caller.ts';
import { confineRelease } from '../lease-tokens/changes.ts';
import { className, described, evidence, premises, RECORD_PATH, recordId, version, writes } from './inputs.ts';
import { type AnyOperation, type Context, defineOperation } from './operation.ts';

export const TASK_PATH = `${RECORD_PATH}/tasks/{field}`;

export const taskField = described(v.string(), 'A task field.');
export const leaseLength = v.optional(
  described(v.number(), "How long to hold it. Default: the field's lease; at most 24 h."),
);
export const withToken = v.optional(described(v.boolean(), 'Also give a bearer token for this claim alone.'));
export const task = { class: className, id: recordId, field: taskField };
export const heldTask = { ...task, version: described(version, 'The version that your claim gave.') };
const managedTask = {
  ...task,
  version: v.optional(described(version, "The task's version that you saw. CONFLICT if it has moved.")),
  evidence: v.optional(described(v.string(), 'Why.')),
};

const delaySeconds = v.pipe(v.number(), v.minValue(0), v.maxValue(LIMITS.retryAfterSeconds));
const until = v.strictObject({
  name: v.optional(described(v.string(), 'Save what ends the wait as this step.')),
  children: v.optional(described(v.boolean(), 'Until all children have ended.')),
  premises: v.optional(
    v.pipe(premises.wrapped, v.description('Until one of these fields has moved from the version that you read.')),
  ),
  seconds: v.optional(described(delaySeconds, 'For this long at most.')),
});

export function viewLease({ owner, expires_at: until, version, ends_in_seconds, token }: StoredLease): LeaseView {
  return { owner, expires_at: until && utc(until), version, ends_in_seconds, token };
}

export function viewClaim(claim: StoredLease): LeaseView & Pick<ClaimView, 'steps' | 'traceparent'> {
  return Object.assign(viewLease(claim), { steps: claim.steps, traceparent: claim.traceparent });
}

export function claimArgs(
  access: ClassAccess,
  input: { field: string; lease_seconds?: number; evidence?: string },
  { author }: Context,
): ClaimArgs {
  const field = claimableTask(access, input.field);
  checkStrength(access, author.strength, field);
  const seconds = leaseSeconds(field, input.lease_seconds);
  const evidence = checkedEvidence(field, input.evidence, ['evidence']);
  const event: EventBody = { action: 'claim', ...author, evidence, lease_seconds: seconds };
  return { field: field.name, seconds, event: JSON.stringify(event) };
}

function reopenableTask(access: ClassAccess, name: string, { author }: Context, at?: InputPath): TaskField {
  const field = scopedTask(access, access.manage.has(name) ? 'manage' : 'claim', name, at);
  checkStrength(access, author.strength, field);
  return field;
}

export const claim: AnyOperation = defineOperation({
  name: 'claim',
  method: 'POST',
  path: `${TASK_PATH}/claim`,
  description:
    'Takes a task of a record, so that nobody else does the same job. Claim before you start. Pass the version as a ' +
    'premise of each write, renew before expires_at, and release when you stop. On HELD, BLOCKED, DONE or CLOSED, ' +
    'do other work.',
  input: v.strictObject({ ...task, lease_seconds: leaseLength, evidence, token: withToken }),
  output: claimSchema,
  tokensWanted: ({ token }) => (token ? 1 : 0),
  givesLeases: true,
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    const args = claimArgs(access, input, context);
    checkId(input.id);
    return { call: claimTask(args), access, id: input.id };
  },
  answer: viewClaim,
  claims: (lease) => [lease],
});

// Renewal and release have no strength floor: a holder whose token was downgraded keeps its lease.
export const renew: AnyOperation = defineOperation({
  name: 'renew',
  method: 'POST',
  path: `${TASK_PATH}/renew`,
  description:
    'Extends your lease on a task, counting from now. The version stays. LEASE_LOST means that it has lapsed or ' +
    'was cancelled: stop working.',
  input: v.strictObject({
    ...heldTask,
    lease_seconds: v.optional(described(v.number(), 'How long to hold it. Default: as long as your claim asked.')),
  }),
  output: grantedSchema,
  givesLeases: true,
  plan({ id, version, lease_seconds: asked, ...input }, { caller }) {
    const access = caller.forChanging(input.class);
    const field = claimableTask(access, presentTaskName(access, input.field));
    const seconds = asked === undefined ? undefined : leaseSeconds(field, asked);
    checkId(id);
    return { call: renewLease({ field: field.name, fences: [{ field: field.name, version }], seconds }), access, id };
  },
  answer: viewLease,
});

export const release: AnyOperation = defineOperation({
  name: 'release',
  method: 'POST',
  path: `${TASK_PATH}/release`,
  description:
    'Gives up your lease on a task. Say done if the job is finished, or failed if it went wrong; otherwise anyone ' +
    'may claim it again. Its writes and reopen commit with it or not at all, so a hand-off is one call.',
  input: v.strictObject({
    ...heldTask,
    done: v.optional(described(v.boolean(), 'The job is finished, and must not be claimed again.')),
    failed: v.optional(described(v.boolean(), 'This attempt failed. Say why in evidence.')),
    unstarted: v.optional(described(v.boolean(), 'The job never began, so this claim is not counted as an attempt.')),
    evidence: v.optional(v.string()),
    retry_after_seconds: v.optional(described(delaySeconds, 'claim_next passes the task over for this long.')),
    until: v.optional(described(until, 'The task waits, with no failure, and is ready at the first of these.')),
    writes: v.optional(writes),
    premises,
    reopen: v.optional(
      v.pipe(v.array(v.string()), v.maxLength(LIMITS.writes), v.description('Other tasks of the record to reopen.')),
    ),
  }),
  output: releasedSchema,
  leaseToken: { reach: 'record', confine: confineRelease },
  plan(input, context) {
    const { id, version, retry_after_seconds: seconds } = input;
    const access = context.caller.forChanging(input.class);
    const field = claimableTask(access, presentTaskName(access, input.field));
    const done = input.done || undefined;
    const failed = input.failed || undefined;
    if (done && seconds) throw invalidAt(['retry_after_seconds'], 'makes no sense for a task that is done. Give one.');
    if (done && failed) throw invalidAt(['failed'], 'makes no sense for a task that is done. Give one.');
    if (input.unstarted && (done || failed)) {
      throw invalidAt(['unstarted'], 'makes no sense for a job that is done or has failed. Give one.');
    }
    if (input.until && (done || failed || input.unstarted || seconds !== undefined)) {
      throw invalidAt(['until'], 'goes without done, failed, unstarted and retry_after_seconds. Give one.');
    }
    const wait = input.until && planWait(access, input.until);
    checkId(id);
    const reopened = (input.reopen ?? []).map((name, index) => {
      if (name === field.name)
        throw invalidAt(['reopen', index], 'is the task that is released. Leave out done to keep it open.');
      return reopenableTask(access, name, context, ['reopen', index]);
    });
    const plan = planWrites(access, context, input.writes ?? [], input.premises, field.name);

    const { author } = context;
    const evidence = givenEvidence(input.evidence, ['evidence']);
    const delay = seconds || undefined;
    const event: EventBody = {
      action: 'release',
      ...author,
      evidence,
      done,
      failed,
      waiting: wait && true,
      retry_after_seconds: delay,
    };
    const call = releaseTask({
      field: field.name,
      ...plan,
      fences: [{ field: field.name, version }, ...plan.fences],
      ending: done ? 'done' : failed ? 'failed' : input.unstarted ? 'abandoned' : wait ? 'waiting' : 'released',
      seconds: input.until?.seconds ?? seconds,
      wait,
      event: JSON.stringify(event),
      reopen: reopened.length > 0 ? [...new Set(input.reopen)] : undefined,
      reopen_event:
        reopened.length > 0 ? JSON.stringify({ action: 'reopen', ...author, evidence } satisfies EventBody) : undefined,
    });
    return { call, access, id };
  },
  answer(released: Released, { writes = [] }) {
    const lease = viewLease(released);
    return writes.length > 0
      ? Object.assign(lease, { versions: versionsByField(writes, released.versions ?? []) })
      : lease;
  },
});

export const reopen: AnyOperation = defineOperation({
  name: 'reopen',
  method: 'POST',
  path: `${TASK_PATH}/reopen`,
  description:
    'Makes a task that is done, failed or cancelled claimable again, and clears its failures. Use it only when the ' +
    'job must be redone. It starts afresh, without its saved steps and children, unless you say resume.',
  input: v.strictObject({
    ...managedTask,
    resume: v.optional(described(v.boolean(), 'Keep its steps, and resume its failed and cancelled children.')),
  }),
  output: leaseSchema,
  plan({ id, version, ...input }, context) {
    const access = context.caller.forChanging(input.class);
    const field = reopenableTask(access, input.field, context);
    checkId(id);
    const event: EventBody = {
      action: 'reopen',
      ...context.author,
      resume: input.resume || undefined,
      evidence: givenEvidence(input.evidence, ['evidence']),
    };
    const ending = input.resume ? 'resumed' : 'reopened';
    const call = manageTask({ field: field.name, ending, version, event: JSON.stringify(event) });
    return { call, access, id };
  },
  answer: viewLease,
});

export const cancel: AnyOperation = defineOperation({
  name: 'cancel',
  method: 'POST',
  path: `${TASK_PATH}/cancel`,
  description: 'Closes a task until it is reopened, and ends any lease on it. Its holder is told your evidence.',
  input: v.strictObject(managedTask),
  output: leaseSchema,
  plan({ id, version, ...input }, { caller, author }) {
    const access = caller.forChanging(input.class);
    const field = scopedTask(access, 'manage', input.field);
    checkStrength(access, author.strength, field);
    checkId(id);
    const event: EventBody = { action: 'cancel', ...author, evidence: givenEvidence(input.evidence, ['evidence']) };
    const call = manageTask({ field: field.name, ending: 'cancelled', version, event: JSON.stringify(event) });
    return { call, access, id };
  },
  answer: viewLease,
});
