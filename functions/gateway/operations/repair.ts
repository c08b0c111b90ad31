// Operations on all tasks in one state. Each is made of lists and batches, so it has their rules and no others.
import * as v from 'valibot';
import { checkStrength } from '../../../shared/records/access.ts';
import { planListFilters, type Where } from '../../../shared/records/finding/filters.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { REFUSAL_STATUS, Refusal, type RefusalCode } from '../../../shared/records/refusal.ts';
import { scopedTask } from '../../../shared/records/tasks.ts';
import { sha256 } from '../../../shared/records/values.ts';
import type { TaskState, TaskStateName } from '../../../shared/records/views/answers.ts';
import {
  type ChangedTasks,
  changedTasksSchema,
  type ErrorGroup,
  type ErrorGroups,
  errorGroupsSchema,
} from '../../../shared/records/views/repair-answers.ts';
import { givenEvidence } from '../../../shared/records/writing/plan-writes.ts';
import { confirm, rememberRequest } from '../../../shared/store/calls/routine.ts';
import type { ClassAccess } from '../callers/caller.ts';
import { batchOf } from './batch.ts';
import { errorGroup, hasError } from './error-groups.ts';
import { className, described, listWhere, page, prefix } from './inputs.ts';
import { listOneTask } from './lists.ts';
import { type AnyOperation, type Composer, defineComposite } from './operation.ts';
import { QUEUE_PATH } from './queue.ts';
import { cancel, reopen, taskField } from './tasks.ts';

const MOST_PAGES_OF_ERRORS = 20;
const MOST_GROUPS = 100;
const IDS_OF_A_GROUP = 5;
const TASKS_A_CALL = 250;

interface Selection {
  class: string;
  field: string;
  state: TaskStateName;
  where?: Where[];
  prefix?: string;
  cursor?: string;
}

interface TaskPage {
  records: { id: string; updated_at: string; fields: Record<string, TaskState> }[];
  next_cursor: string | null;
}

type MemberResult = { ok: { version: number } } | { error: { code: RefusalCode; message: string } };

const selection = {
  class: className,
  field: taskField,
  where: listWhere,
  prefix,
};

/** Two states for one task would mean either, and so select more than the call says. */
function checkWhere(access: ClassAccess, { field, where }: Pick<Selection, 'field' | 'where'>): void {
  if (planListFilters(access, where).some((filter) => filter.kind === 'state' && filter.field === field)) {
    throw invalidAt(['where'], 'names the task itself, whose state this call has already.');
  }
}

async function readTasks({ call }: Composer, wanted: Selection, order: string, limit: number) {
  const { field, state, where = [], cursor } = wanted;
  const list = {
    class: wanted.class,
    where: [...where, { field, value: state }],
    prefix: wanted.prefix,
    cursor,
    limit,
  };
  const { records, next_cursor } = await call<TaskPage>(listOneTask, { ...list, fields: [field], order_by: order });
  const tasks = records.map(({ id, updated_at, fields }) => ({ id, updated_at, ...(fields[field] as TaskState) }));
  // A lease may have lapsed between the filter's look at a task and the answer's.
  return { tasks: tasks.filter((task) => task.state === state), next_cursor };
}

export const taskErrors: AnyOperation = defineComposite({
  name: 'task_errors',
  method: 'GET',
  path: `${QUEUE_PATH}/errors`,
  description: 'Groups the tasks in one state by the cause in their last_error, the largest group first.',
  input: v.strictObject({
    ...selection,
    state: v.optional(
      described(v.picklist(['failed', 'delayed', 'cancelled']), 'Default failed. Those in backoff are delayed.'),
    ),
  }),
  output: errorGroupsSchema,
  plan(input, { caller }) {
    const access = caller.forReading(input.class);
    scopedTask(access, 'read', input.field);
    checkWhere(access, input);
    return { call: confirm({}), access };
  },
  async compose(input, composer): Promise<ErrorGroups> {
    const groups = new Map<string, ErrorGroup>();
    let cursor: string | null | undefined;
    for (let pages = 0; pages < MOST_PAGES_OF_ERRORS && cursor !== null; pages++) {
      const wanted = { ...input, state: input.state ?? 'failed', cursor };
      const { tasks, next_cursor } = await readTasks(composer, wanted, '-@created', LIMITS.page);
      for (const { id, last_error, updated_at } of tasks) {
        const error = errorGroup(last_error, id);
        const group = groups.get(error) ?? { error, count: 0, ids: [], last_at: updated_at };
        groups.set(error, group);
        group.count++;
        if (group.ids.length < IDS_OF_A_GROUP) group.ids.push(id);
        if (updated_at > group.last_at) group.last_at = updated_at;
      }
      cursor = next_cursor;
    }
    const errors = [...groups.values()].sort((one, other) => other.count - one.count);
    const isWhole = cursor === null && errors.length <= MOST_GROUPS;
    return { errors: errors.slice(0, MOST_GROUPS), more: isWhole ? undefined : true };
  },
});

function changingMany<const States extends TaskStateName[]>(
  single: AnyOperation,
  states: States,
  description: string,
  ownInputs: v.ObjectEntries = {},
): AnyOperation {
  const batch = batchOf([single]);
  return defineComposite({
    name: `${single.name}_many`,
    method: 'POST',
    path: `${QUEUE_PATH}/${single.name}-many`,
    description: `${description} Each call takes a page, oldest first: there is more until next_cursor is null.`,
    input: v.strictObject({
      ...selection,
      state: described(v.picklist(states), 'Only tasks in this state.'),
      error: v.optional(
        described(v.string(), "A group's text from task_errors, or any part of the line that it stands for."),
      ),
      exact: v.optional(described(v.boolean(), 'Only the group whose whole text is error.')),
      ...(ownInputs as object),
      evidence: v.optional(described(v.string(), 'Why.')),
      dry_run: v.optional(described(v.boolean(), 'Count, and change nothing.')),
      cursor: page.cursor,
    }),
    output: changedTasksSchema,
    plan(input, { caller, author }) {
      const access = caller.forChanging(input.class);
      checkStrength(access, author.strength, scopedTask(access, 'manage', input.field));
      checkWhere(access, input);
      // Most likely it is a variable that was not set.
      const empty = (['prefix', 'error'] as const).find((key) => input[key] === '');
      if (empty) throw invalidAt([empty], 'is empty, and so would choose every task. Leave it out if you mean that.');
      if (input.exact && input.error === undefined) throw invalidAt(['exact'], 'needs error.');
      givenEvidence(input.evidence, ['evidence']);
      return { call: rememberRequest({}), access };
    },
    async compose(input, composer): Promise<ChangedTasks> {
      const { class: inClass, field, error, exact, evidence, dry_run } = input;
      const { resume } = input as { resume?: boolean };
      const { tasks, next_cursor } = await readTasks(composer, input, '@created', TASKS_A_CALL);
      const chosen = tasks.filter(({ id, last_error }) => {
        if (error === undefined) return true;
        return exact ? errorGroup(last_error, id) === error : hasError(last_error, id, error);
      });
      if (dry_run || chosen.length === 0) return { changed: chosen.length, refused: [], next_cursor };

      const key = composer.idempotencyKey;
      const calls = chosen.map(({ id, version }) => ({
        operation: single.name,
        id,
        field,
        evidence,
        ...(resume && { resume }),
        version,
        idempotency_key: key === undefined ? undefined : sha256(JSON.stringify([key, id])),
      }));
      const { results } = await composer.call<{ results: MemberResult[] }>(batch, { class: inClass, calls });
      const refused = chosen.flatMap(({ id }, index) => refusalOf(id, results[index] as MemberResult));
      return { changed: chosen.length - refused.length, refused, next_cursor };
    },
  });
}

function refusalOf(id: string, result: MemberResult): ChangedTasks['refused'] {
  // An earlier try of this very call has changed the task, which has come back to the state since.
  if ('ok' in result || result.error.code === 'IDEMPOTENCY_MISMATCH') return [];
  const { code, message } = result.error;
  // The caller must send the page again, and not go past it.
  if (REFUSAL_STATUS[code] >= REFUSAL_STATUS.RATE_LIMITED) throw new Refusal(code, message);
  return [{ id, code, message }];
}

export const reopenMany: AnyOperation = changingMany(
  reopen,
  ['failed', 'cancelled', 'done', 'delayed', 'waiting'],
  'Reopens the task on every record where it is in this state.',
  { resume: reopen.input.entries.resume as v.GenericSchema },
);

export const cancelMany: AnyOperation = changingMany(
  cancel,
  ['ready', 'held', 'delayed', 'waiting', 'blocked', 'failed'],
  'Cancels the task on every record where it is in this state.',
);
