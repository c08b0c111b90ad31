import * as v from 'valibot';
import { checkStrength } from '../../../shared/records/access.ts';
import { planFilters } from '../../../shared/records/finding/filters.ts';
import { reachOf, readingSlot } from '../../../shared/records/grants.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { scopedTask } from '../../../shared/records/tasks.ts';
import { type ClaimView, claimsSchema, nextTaskSchema, pausedSchema } from '../../../shared/records/views/answers.ts';
import { namedFields, viewRecord, wantedContent } from '../../../shared/records/views/record-view.ts';
import { mostRecords, recordTooLarge, shortenRecord } from '../../../shared/records/views/reply-size.ts';
import { givenEvidence } from '../../../shared/records/writing/plan-writes.ts';
import {
  type Claimed,
  claimFromQueue,
  MOST_ATTEMPTS,
  type NoWork,
  pauseQueue,
  type StoredClaim,
} from '../../../shared/store/queue/queue.ts';
import { decodeRecord } from '../../../shared/store/records/reads.ts';
import { className, described, evidence, wait, where } from './inputs.ts';
import { type AnyOperation, defineOperation } from './operation.ts';
import { claimArgs, leaseLength, taskField, viewClaim, withToken } from './tasks.ts';

export const QUEUE_PATH = '/v1/classes/{class}/tasks/{field}';
/** The database counts only what is stored. Together they must fit a reply, or leases would be taken for nobody. */
const EMPTY_RECORDS_BYTES = 1_000_000;

const isNoWork = (claimed: Claimed): claimed is NoWork => 'held_back' in claimed;
const listOf = (claimed: Claimed): StoredClaim[] =>
  isNoWork(claimed) ? [] : Array.isArray(claimed) ? claimed : [claimed];

function claimsIn(answer: ClaimView | { claims: ClaimView[] } | null): ClaimView[] {
  if (!answer) return [];
  return 'claims' in answer ? answer.claims : [answer];
}

export const claimNext: AnyOperation = defineOperation({
  name: 'claim_next',
  method: 'POST',
  path: `${QUEUE_PATH}/claim-next`,
  description:
    'Claims this task on the record where it is ready and that matches where: the highest priority first, then the ' +
    'oldest. Gives the id with the lease, or nothing if there is no work.',
  input: v.strictObject({
    class: className,
    field: taskField,
    where,
    lease_seconds: leaseLength,
    evidence,
    max_attempts: v.optional(
      v.pipe(v.number(), v.integer(), v.minValue(1), v.description('Pass over tasks claimed this many times already.')),
    ),
    fields: v.optional(described(v.array(v.string()), 'Give these fields with the lease, as record.')),
    limit: v.optional(
      v.pipe(
        v.number(),
        v.integer(),
        v.minValue(1),
        v.maxValue(LIMITS.claims),
        v.description('Claim up to this many, as claims.'),
      ),
    ),
    wait,
    token: withToken,
  }),
  output: v.nullable(v.union([nextTaskSchema, claimsSchema])),
  givesLeases: true,
  tokensWanted: ({ token, limit = 1 }) => (token ? limit : 0),
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    const { field, seconds, event } = claimArgs(access, input, context);
    const filters = planFilters(access, input.where);
    const reach = reachOf(access, [({ claim }) => claim.has(field), ...filters.map(readingSlot)]);
    const max_attempts = Math.min(input.max_attempts ?? MOST_ATTEMPTS, MOST_ATTEMPTS);
    const fields = input.fields && namedFields(access, input.fields);
    const most = input.limit && Math.min(input.limit, mostRecords(fields ?? [], EMPTY_RECORDS_BYTES));
    const content = fields && wantedContent(access, fields);
    return {
      call: claimFromQueue({ field, seconds, event, filters, reach, max_attempts, most, content }),
      access,
    };
  },
  answer(claimed: Claimed, input, { caller }) {
    const named = new Set(input.fields);
    const claims = listOf(claimed).map((claim): ClaimView => {
      const { id, record } = claim;
      const lease = viewClaim(claim);
      if (!record) return { id, ...lease };
      const access = caller.forReading(input.class);
      const fields = access.spec.fields.filter(({ name }) => named.has(name));
      return { id, ...lease, record: viewRecord(access, fields, decodeRecord(record)) };
    });
    if (input.limit === undefined) return claims[0] ?? null;
    return { claims, held_back: (isNoWork(claimed) && claimed.held_back) || undefined };
  },
  claims: listOf,
  shorten(answer, share) {
    // The database stops claiming once the records are large, so it is the last one that does not fit.
    const record = claimsIn(answer).at(-1)?.record;
    if (!record) throw recordTooLarge();
    shortenRecord(record, true, share);
  },
  awaits(_answer, { call }, claimed) {
    if (!isNoWork(claimed)) return undefined;
    const lineKey = JSON.stringify({ ...call.args, event: null, seconds: null });
    return { lineKey, lookAgainAt: Date.now() + (claimed.retry_in_ms ?? Infinity) };
  },
});

function pausing(name: string, isPaused: boolean, description: string): AnyOperation {
  return defineOperation({
    name,
    method: 'POST',
    path: `${QUEUE_PATH}/${name}`,
    description,
    input: v.strictObject({ class: className, field: taskField, evidence: v.optional(described(v.string(), 'Why.')) }),
    output: pausedSchema,
    plan(input, { caller, author }) {
      const access = caller.forChanging(input.class);
      const task = scopedTask(access, 'manage', input.field);
      checkStrength(access, author.strength, task);
      const { name, namespace } = access.spec;
      const reason = givenEvidence(input.evidence, ['evidence']);
      const audit = { class: name, namespace, field: task.name, worker: author.worker, reason };
      return { call: pauseQueue({ field: task.name, is_paused: isPaused, operator: author.by, audit }), access };
    },
    answer: (_done: true) => ({ paused: isPaused }),
  });
}

export const pause: AnyOperation = pausing(
  'pause',
  true,
  'Stops all claims of this task until it is resumed. Leases that are live run on.',
);
export const resume: AnyOperation = pausing('resume', false, 'Lets a paused task be claimed again.');
