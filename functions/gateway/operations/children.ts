import { randomBytes } from 'node:crypto';
import * as v from 'valibot';
import type { Field, TaskField, ValueField } from '../../../shared/classes/context-class.ts';
import { accessOn, checkStrength, fieldsFor, listNames } from '../../../shared/records/access.ts';
import { checkId, checkStepName } from '../../../shared/records/ids.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { DEFAULT_PAGE, LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { slotOf, utc } from '../../../shared/records/slots.ts';
import { claimableTask, presentTaskName, scopedTask } from '../../../shared/records/tasks.ts';
import { canonicalJson, fieldDigest } from '../../../shared/records/values.ts';
import {
  CHILD_STATES,
  type ChildView,
  childIdsSchema,
  childPageSchema,
} from '../../../shared/records/views/job-answers.ts';
import { viewRecord, wantedContent } from '../../../shared/records/views/record-view.ts';
import { recordTooLarge, shortenRecord } from '../../../shared/records/views/reply-size.ts';
import { viewTask } from '../../../shared/records/views/task-view.ts';
import {
  type ChildArgs,
  type ChildrenStep,
  createChildren,
  readChildren,
  type StoredChild,
  type StoredChildren,
} from '../../../shared/store/jobs/children.ts';
import { decodeRecord } from '../../../shared/store/records/reads.ts';
import type { ClassAccess } from '../callers/caller.ts';
import { forChild } from '../calls/explain-refusal.ts';
import { confineToTask } from '../lease-tokens/changes.ts';
import { familyConditions } from '../lease-tokens/children.ts';
import { BAD_CURSOR, className, described, page, writes } from './inputs.ts';
import { type AnyOperation, type Context, defineOperation } from './operation.ts';
import { stepName } from './steps.ts';
import { heldTask, TASK_PATH, task } from './tasks.ts';
import { planCreation } from './writes.ts';

const CHILDREN_PATH = `${TASK_PATH}/children`;

const child = v.strictObject({
  class: className,
  id: v.optional(described(v.string(), 'Left out, one is made.')),
  task: v.optional(described(v.string(), "The task to wait for. Default: the class's only one.")),
  writes: v.optional(writes),
});

function awaitedTask(access: ClassAccess, name: string | undefined): TaskField {
  const tasks = access.spec.fields.filter((field) => field.mode === 'task');
  const found = name === undefined && tasks.length === 1 ? tasks[0] : tasks.find((field) => field.name === name);
  if (found) return found;
  const subject = `the class ${quote(access.spec.name)}`;
  if (tasks.length === 0)
    throw invalidAt(['class'], `names ${subject}, which has no task, so a child could never end.`);
  const known = listNames(tasks.flatMap((field) => (access.read.has(field.name) ? field.name : [])));
  throw invalidAt(['task'], `must name one of the tasks of ${subject}${known && `: ${known}`}.`);
}

const isImmutable = (field: Field | undefined): field is ValueField =>
  (field as Partial<ValueField> | undefined)?.immutable === true;

/** The fields that are immutable in both classes. */
function inheritedFields(parent: ClassAccess, access: ClassAccess): ValueField[] {
  return access.spec.fields.filter(isImmutable).filter(({ name, type, schema }) => {
    const source = parent.fields.get(name);
    if (!isImmutable(source)) return false;
    if (source.type === type && (!schema || canonicalJson(schema) === canonicalJson(source.schema ?? null)))
      return true;
    const message = `The immutable field ${quote(name)} has another type or schema in the parent's class, so it cannot be handed down.`;
    throw new Refusal('INVALID_VALUE', message, { path: 'class' });
  });
}

async function planChild(
  parent: ClassAccess,
  given: v.InferOutput<typeof child>,
  context: Context,
): Promise<ChildArgs> {
  const widest = context.caller.live(given.class);
  const id = given.id ?? randomBytes(12).toString('hex');
  const inherited = inheritedFields(parent, widest);
  const names = inherited.map(({ name }) => name);
  const { access, args } = await planCreation(widest, context, id, given.writes, names);
  const enums = inherited.flatMap((field) =>
    field.enum ? [[slotOf(field), field.enum.map((value) => fieldDigest(field, value))]] : [],
  );
  return {
    ...args,
    class: access.key,
    id,
    is_id_made: given.id === undefined,
    field: awaitedTask(access, given.task).name,
    slots: inherited.map(slotOf),
    filters: Object.fromEntries(enums),
  };
}

export const createChildrenOperation: AnyOperation = defineOperation({
  name: 'create_children',
  method: 'POST',
  path: CHILDREN_PATH,
  status: 201,
  keepsTrace: true,
  isBatched: false,
  description:
    'Splits the task that you hold into new records, all or none, and saves their ids as a step, so a repeat creates ' +
    'nothing. Then release with until.children, and when you have claimed the task again, read list_children.',
  input: v.strictObject({
    ...heldTask,
    name: stepName,
    children: v.pipe(v.array(child), v.maxLength(LIMITS.children)),
  }),
  output: childIdsSchema,
  leaseToken: { reach: 'record', confine: confineToTask, conditions: familyConditions },
  async plan({ id, version, name, ...input }, context) {
    const access = context.caller.forChanging(input.class);
    const field = claimableTask(access, presentTaskName(access, input.field));
    checkStrength(access, context.author.strength, field);
    checkId(id);
    checkStepName(name, ['name']);
    const children = new Map<string, ChildArgs>();
    for (const [index, given] of input.children.entries()) {
      const planned = await planChild(access, given, context).catch((error) => {
        throw error instanceof Refusal ? forChild(error, index) : error;
      });
      const address = `${planned.class}/${planned.id}`;
      if (children.has(address)) throw invalidAt(['children', index, 'id'], `names ${quote(planned.id)} again.`);
      children.set(address, planned);
    }
    const fences = [{ field: field.name, version }];
    const planned = [...children.values()];
    return {
      call: createChildren({ field: field.name, step: name, fences, children: planned }),
      access,
      id,
      children: input.children.map((given, index) => ({
        access: context.caller.live(given.class),
        id: planned[index]?.id ?? '',
      })),
    };
  },
  answer(step: ChildrenStep, { name }) {
    if (step.has_children) return { ids: step.value };
    throw invalidAt(['name'], `${quote(name)} is the name of another step already. Nothing was created.`);
  },
});

/** Children may be of several classes, and each shows those of the fields that it has. */
function shownFields(access: ClassAccess, names: string[]): Field[] {
  return fieldsFor(access, 'read').filter(({ name }) => names.includes(name));
}

const mayHold = ({ claim, manage }: ClassAccess, field: string): boolean => claim.has(field) || manage.has(field);

function viewChild(access: ClassAccess, stored: StoredChild, names: string[] | undefined): ChildView {
  const address = { class: access.spec.name, id: stored.id };
  const record = stored.record && decodeRecord(stored.record);
  const field = access.fields.get(stored.task);
  if (!record || field?.mode !== 'task') return { ...address, state: 'missing', ended: true };
  const own = accessOn(access, record);
  const { overview } = stored;
  const { state, last_error } = viewTask(
    own,
    field,
    record.tasks.find((one) => one.field === field.name),
  );
  return {
    ...address,
    state,
    ended: state === 'blocked' ? stored.has_ended : ['done', 'failed', 'cancelled'].includes(state),
    last_error: own.read.has(field.name) ? last_error : undefined,
    record: names && viewRecord(access, shownFields(access, names), record),
    ...(overview && {
      created_at: utc(record.created_at),
      changed_at: overview.changed_at && own.read.has(field.name) ? utc(overview.changed_at) : undefined,
      parent_tasks: overview.parent_tasks.filter((name) => own.read.has(name)),
    }),
  };
}

export const listChildren: AnyOperation = defineOperation({
  name: 'list_children',
  method: 'GET',
  path: CHILDREN_PATH,
  description: "Lists a task's children in the order of their making, each with its state.",
  input: v.strictObject({
    ...task,
    name: v.optional(described(v.string(), 'Only those of this step.')),
    state: v.optional(described(v.picklist(CHILD_STATES), 'Only those in this state.')),
    fields: v.optional(described(v.array(v.string()), 'Give these fields of each, as record.')),
    overview: v.optional(described(v.boolean(), 'Also count them by state, and give the times of each.')),
    ...page,
  }),
  output: childPageSchema,
  leaseToken: { reach: 'record' },
  plan({ id, name, state, overview, fields = [], cursor, limit = DEFAULT_PAGE, ...input }, { caller }) {
    const access = caller.forReading(input.class);
    const field = scopedTask(access, 'read', presentTaskName(access, input.field));
    checkId(id);
    if (name !== undefined) checkStepName(name, ['name']);
    if (cursor && !/^\d{1,15}$/.test(cursor)) throw invalidAt(['cursor'], BAD_CURSOR);
    const own = caller.classes();
    const unknown = fields.findIndex((wanted) => !own.some(({ read }) => read.has(wanted)));
    if (unknown >= 0) {
      const message = `None of your classes has a field ${quote(fields[unknown] ?? '')} that you may read.`;
      throw new Refusal('UNKNOWN_FIELD', message, { path: `fields[${unknown}]` });
    }
    const classes = own.map((one) => {
      const content = wantedContent(one, shownFields(one, fields), { checkpoints: false });
      return [one.key, { content: { ...content, with_tasks: true } }];
    });
    const wanted = {
      field: field.name,
      name,
      state,
      overview: overview || undefined,
      after: Number(cursor ?? 0),
      limit,
    };
    const seen = { classes: Object.fromEntries(classes), is_holder: mayHold(access, field.name) };
    return { call: readChildren({ ...wanted, ...seen }), access, id };
  },
  answer({ children, next, counts }: StoredChildren, input, { caller }) {
    const parent = caller.forReading(input.class);
    const field = presentTaskName(parent, input.field);
    const isHolder = mayHold(parent, field);
    const byKey = new Map(caller.classes().map((access) => [access.key, access]));
    function accessTo(classKey: number, task: string): ClassAccess | undefined {
      const access = byKey.get(classKey);
      return isHolder || access?.read.has(task) ? access : undefined;
    }
    const byState: Record<string, number> = {};
    for (const [classKey, task, state, count] of counts ?? []) {
      if (accessTo(classKey, task)) byState[state] = (byState[state] ?? 0) + count;
    }
    return {
      children: children.flatMap((stored) => {
        const access = accessTo(stored.class, stored.task);
        return access ? viewChild(access, stored, input.fields) : [];
      }),
      next_cursor: next === null ? null : String(next),
      counts: counts && byState,
    };
  },
  shorten({ children }, share) {
    // The database ends a page once it is large, so it is the last one that does not fit.
    const record = children.at(-1)?.record;
    if (!record) throw recordTooLarge();
    shortenRecord(record, true, share);
  },
});
