import * as v from 'valibot';
import { checkStrength, fieldsFor } from '../../../shared/records/access.ts';
import { checkId, checkNewId } from '../../../shared/records/ids.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { type EventBody, type StoredStale, utc } from '../../../shared/records/slots.ts';
import { scopedTask } from '../../../shared/records/tasks.ts';
import { checkpointSchema, recordSchema, versionsSchema } from '../../../shared/records/views/answers.ts';
import { viewRecord, wantedContent } from '../../../shared/records/views/record-view.ts';
import { emptyRecordBytes, shortenRecord } from '../../../shared/records/views/reply-size.ts';
import { planCheckpoint } from '../../../shared/records/writing/plan-checkpoint.ts';
import { limitCreation } from '../../../shared/records/writing/plan-creation.ts';
import {
  planWrites,
  versionsByField,
  type Write,
  type WritePlan,
} from '../../../shared/records/writing/plan-writes.ts';
import type { StoreRefusal } from '../../../shared/store/calls/outcome.ts';
import { decodeRecord, type RecordRow } from '../../../shared/store/records/reads.ts';
import {
  addRecord,
  type CreationArgs,
  creationArgs,
  type Written,
  writeRecord,
} from '../../../shared/store/records/writes.ts';
import type { ClassAccess } from '../callers/caller.ts';
import { explainRefusal } from '../calls/explain-refusal.ts';
import { confineChange } from '../lease-tokens/changes.ts';
import { className, described, premises, RECORD_PATH, recordId, writes } from './inputs.ts';
import { type AnyOperation, type Context, defineOperation } from './operation.ts';

/** A new record has no versions, leases or checkpoints, so what depends on one is known to fail. */
function unmetAtCreation({ fences: [fence], premises, checkpoints }: WritePlan): StoreRefusal | undefined {
  if (fence) return { refused: 'lease_lost', field: fence.field };
  const stale = premises
    .filter(({ version }) => version !== 0)
    .map(({ slot }): StoredStale => ({ slot, version: 0, body: null }));
  if (stale.length > 0) return { refused: 'conflict', stale };
  return checkpoints && { refused: 'checkpoints', missing: checkpoints };
}

/** `inherited` are the fields whose values a child takes from its parent. The access is that on the new record. */
export async function planCreation(
  widest: ClassAccess,
  context: Context,
  id: string,
  given: Write[] = [],
  inherited: string[] = [],
): Promise<{ access: ClassAccess; args: CreationArgs }> {
  const { spec } = widest;
  if (widest.write.size + widest.claim.size === 0) {
    throw new Refusal('FORBIDDEN', `Creating a record needs a role that writes or claims in ${quote(spec.name)}.`);
  }
  checkStrength(widest, context.author.strength);
  await checkNewId(spec, id);
  const { access, writes } = limitCreation(widest, given, context.fromText, inherited);
  const plan = planWrites(access, { isCreating: true, ...context }, writes);
  const unmet = unmetAtCreation(plan);
  if (unmet) throw explainRefusal(unmet, access, id);
  const { slots } = wantedContent(access, fieldsFor(access, 'read'));
  return { access, args: creationArgs(spec, context.author, plan, slots) };
}

/** For work that was finished before its record came here. */
function withDone(args: CreationArgs, access: ClassAccess, { author }: Context, names: string[] = []): CreationArgs {
  if (names.length === 0) return args;
  const tasks = names.map((name, index) => scopedTask(access, 'manage', name, ['done', index]));
  for (const task of tasks) checkStrength(access, author.strength, task);
  const event: EventBody = {
    action: 'release',
    ...author,
    done: true,
    evidence: 'It was done before its record was created.',
  };
  const content = { ...args.content, with_tasks: true };
  return { ...args, content, done: [...new Set(names)], done_event: JSON.stringify(event) };
}

export const createRecord: AnyOperation = defineOperation({
  name: 'create_record',
  method: 'POST',
  path: '/v1/classes/{class}/records',
  status: 201,
  description:
    'Creates a record, with its first values if you give any. ALREADY_EXISTS means that someone was first: read ' +
    'that record and work on it.',
  input: v.strictObject({
    class: className,
    id: recordId,
    writes: v.optional(writes),
    done: v.optional(
      v.pipe(
        v.array(v.string()),
        v.maxLength(LIMITS.writes),
        v.description('Tasks that start as done. It needs manage.'),
      ),
    ),
  }),
  output: recordSchema,
  keepsTrace: true,
  async plan({ id, ...input }, context) {
    const { access, args } = await planCreation(context.caller.live(input.class), context, id, input.writes);
    const readable = fieldsFor(access, 'read');
    return {
      call: addRecord(withDone(args, access, context, input.done)),
      access,
      id,
      leastAnswerBytes: emptyRecordBytes(readable),
    };
  },
  answer(row: RecordRow, input, { caller }) {
    const access = caller.forReading(input.class);
    return viewRecord(access, fieldsFor(access, 'read'), decodeRecord(row));
  },
  shorten: (record) => shortenRecord(record, true),
});

export const write: AnyOperation = defineOperation({
  name: 'write',
  method: 'PATCH',
  path: RECORD_PATH,
  description:
    'Writes fields of a record, all or none. Give each versioned field the expected_version that you read, and name ' +
    'what you relied on as premises. CONFLICT lists what has changed: think again with those values, then write with ' +
    'their versions. LEASE_LOST means that the task is no longer yours: stop working on it.',
  input: v.strictObject({ class: className, id: recordId, writes: v.pipe(writes, v.minLength(1)), premises }),
  output: versionsSchema,
  leaseToken: { reach: 'record', confine: confineChange },
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    checkId(input.id);
    const args = planWrites(access, context, input.writes, input.premises);
    return { call: writeRecord(args), access, id: input.id };
  },
  answer: ({ versions }: Written, input) => ({
    versions: versionsByField(input.writes, versions),
  }),
});

export const checkpoint: AnyOperation = defineOperation({
  name: 'checkpoint',
  method: 'PUT',
  path: `${RECORD_PATH}/checkpoints/{role}`,
  description:
    "Saves your role's notes on a record, in place of its last ones, so that another agent can take over. Some " +
    'classes require one before status may become resolved.',
  input: v.strictObject({
    class: className,
    id: recordId,
    role: described(v.string(), 'A role that you hold.'),
    sections: described(v.record(v.string(), v.string()), "A text for each of the class's checkpoint sections."),
    premises,
  }),
  output: checkpointSchema,
  leaseToken: { reach: 'record', confine: confineChange },
  plan(input, context) {
    const access = context.caller.forChanging(input.class);
    checkId(input.id);
    return { call: writeRecord(planCheckpoint(access, context, input)), access, id: input.id };
  },
  answer: ({ at }: Written, { sections }, { author }) => ({ by: author.by, at: utc(at), sections }),
});
