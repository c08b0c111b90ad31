import * as v from 'valibot';
import { checkStrength } from '../../../shared/records/access.ts';
import { type LeaseView, leaseSchema, nextTaskSchema } from '../../../shared/records/answers.ts';
import { planFilters } from '../../../shared/records/filters.ts';
import { checkId } from '../../../shared/records/ids.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { checkedEvidence } from '../../../shared/records/plan-writes.ts';
import { type EventBody, type StoredLease, utc } from '../../../shared/records/slots.ts';
import { claimableTask, leaseSeconds } from '../../../shared/records/tasks.ts';
import type { RoutineCall } from '../../../shared/store/routines/routine.ts';
import {
  type ClaimArgs,
  claimFromQueue,
  claimTask,
  releaseTask,
  renewTask,
  reopenTask,
} from '../../../shared/store/routines/tasks.ts';
import type { ClassAccess } from '../caller.ts';
import { className, described, evidence, RECORD_PATH, recordId, version, wait, where } from './inputs.ts';
import { type AnyOperation, type Context, defineOperation, type Plan } from './operation.ts';

const TASK_PATH = `${RECORD_PATH}/tasks/{field}`;
const MOST_ATTEMPTS = 2 ** 31 - 1;

const field = described(v.string(), 'A task field.');
const task = { class: className, id: recordId, field };
const heldTask = { ...task, version: described(version, 'The version that your claim gave.') };
const leaseLength = v.optional(described(v.number(), "How long to hold it. Default: the field's lease; at most 24 h."));

function viewLease({ owner, expires_at: until, version }: StoredLease): LeaseView {
  return { owner, expires_at: until && utc(until), version };
}

function claimArgs(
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

function taskPlan(access: ClassAccess, id: string, call: RoutineCall<StoredLease>): Plan<StoredLease> {
  checkId(id);
  return { call, access, id };
}

export const claim: AnyOperation = defineOperation({
  name: 'claim',
  method: 'POST',
  path: `${TASK_PATH}/claim`,
  description:
    'Takes a task of a record, so that nobody else does the same job. Claim before you start. Pass the version as a ' +
    'premise of each write, renew before expires_at, and release when you stop. On HELD or DONE, do other work.',
  input: v.strictObject({ ...task, lease_seconds: leaseLength, evidence }),
  output: leaseSchema,
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    return taskPlan(access, input.id, claimTask(claimArgs(access, input, context)));
  },
  answer: viewLease,
});

export const claimNext: AnyOperation = defineOperation({
  name: 'claim_next',
  method: 'POST',
  path: '/v1/classes/{class}/tasks/{field}/claim-next',
  description:
    'Claims this task on the oldest record where it is free and that matches where. Gives the id with the lease, or ' +
    'nothing if there is no work.',
  input: v.strictObject({
    class: className,
    field,
    where,
    lease_seconds: leaseLength,
    evidence,
    max_attempts: v.optional(
      v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Pass over tasks claimed this many times already.')),
    ),
    wait,
  }),
  output: v.nullable(nextTaskSchema),
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    const args = {
      ...claimArgs(access, input, context),
      filters: planFilters(access, input.where),
      max_attempts: Math.min(input.max_attempts ?? MOST_ATTEMPTS, MOST_ATTEMPTS),
    };
    return { call: claimFromQueue(args), access };
  },
  answer: (stored: StoredLease | null) => stored && { id: stored.id, ...viewLease(stored) },
  awaits: (answer, { call }) =>
    answer ? undefined : { rivals: JSON.stringify({ ...call.args, event: null, seconds: null }) },
});

// Renewal and release have no strength floor: a holder whose token was downgraded keeps its lease.
export const renew: AnyOperation = defineOperation({
  name: 'renew',
  method: 'POST',
  path: `${TASK_PATH}/renew`,
  description:
    'Extends your lease on a task, counting from now. The version stays. LEASE_LOST means that it has lapsed: stop ' +
    'working, and claim again.',
  input: v.strictObject({ ...heldTask, lease_seconds: leaseLength }),
  output: leaseSchema,
  plan(input, { caller }) {
    const access = caller.forChanging(input.class);
    const seconds = leaseSeconds(claimableTask(access, input.field), input.lease_seconds);
    return taskPlan(access, input.id, renewTask({ field: input.field, version: input.version, seconds }));
  },
  answer: viewLease,
});

export const release: AnyOperation = defineOperation({
  name: 'release',
  method: 'POST',
  path: `${TASK_PATH}/release`,
  description: 'Gives up your lease on a task. Say done if the job is finished; otherwise anyone may claim it again.',
  input: v.strictObject({
    ...heldTask,
    done: v.optional(described(v.boolean(), 'The job is finished, and must not be claimed again.')),
    retry_after_seconds: v.optional(
      v.pipe(
        v.number(),
        v.minValue(0),
        v.maxValue(LIMITS.retryAfterSeconds),
        v.description('claim_next passes the task over for this long.'),
      ),
    ),
  }),
  output: leaseSchema,
  plan(input, { caller, author }) {
    const access = caller.forChanging(input.class);
    claimableTask(access, input.field);
    const [done, seconds] = [input.done || undefined, input.retry_after_seconds || undefined];
    if (done && seconds) throw invalidAt(['retry_after_seconds'], 'makes no sense for a task that is done. Give one.');
    const event: EventBody = { action: 'release', ...author, done, retry_after_seconds: seconds };
    const args = { field: input.field, version: input.version, done, seconds, event: JSON.stringify(event) };
    return taskPlan(access, input.id, releaseTask(args));
  },
  answer: viewLease,
});

export const reopen: AnyOperation = defineOperation({
  name: 'reopen',
  method: 'POST',
  path: `${TASK_PATH}/reopen`,
  description: 'Makes a task that is done claimable again. Use it only when the job must be redone.',
  input: v.strictObject({ ...task, version: described(version, "The task's current version.") }),
  output: leaseSchema,
  plan(input, { caller, author }) {
    const access = caller.forChanging(input.class);
    checkStrength(access, author.strength, claimableTask(access, input.field));
    const event: EventBody = { action: 'reopen', ...author };
    const args = { field: input.field, version: input.version, event: JSON.stringify(event) };
    return taskPlan(access, input.id, reopenTask(args));
  },
  answer: viewLease,
});
