import * as v from 'valibot';
import type { TaskField } from '../../../shared/classes/context-class.ts';
import type { Access } from '../../../shared/records/access.ts';
import { reachOf, reading } from '../../../shared/records/grants.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { DEFAULT_PAGE, LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { utc } from '../../../shared/records/slots.ts';
import { scopedTask } from '../../../shared/records/tasks.ts';
import { countsSchema, TASK_STATES, type TaskStateName } from '../../../shared/records/views/answers.ts';
import { type Counted, readTaskCounts, type StoredCounts } from '../../../shared/store/queue/counts.ts';
import { className, described } from './inputs.ts';
import { type AnyOperation, defineOperation } from './operation.ts';
import { QUEUE_PATH } from './queue.ts';
import { taskField } from './tasks.ts';

export const countTasks: AnyOperation = defineOperation({
  name: 'count_tasks',
  method: 'GET',
  path: QUEUE_PATH,
  description: "Counts a class's records by the state of one task.",
  input: v.strictObject({
    class: className,
    field: taskField,
    by: v.optional(described(v.picklist(['group']), "Also give the counts of each group of the task's groupBy.")),
    limit: v.optional(
      v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(LIMITS.page), v.description('Groups on a page.')),
    ),
    cursor: v.optional(described(v.string(), 'The next_cursor of the page before.')),
  }),
  output: countsSchema,
  plan({ by, limit, cursor, ...input }, { caller }) {
    const access = caller.forReading(input.class);
    const task = scopedTask(access, 'read', input.field);
    if (by === undefined) {
      if (limit !== undefined || cursor)
        throw invalidAt([cursor ? 'cursor' : 'limit'], 'is for the pages of by=group.');
      return { call: readTaskCounts({ field: task.name, reach: reachOf(access, [reading(task.name)]) }), access };
    }
    const reach = reachOf(access, [task.name, groupField(access, task)].map(reading));
    const after = cursor ? decodeCursor(cursor) : undefined;
    return { call: readTaskCounts({ field: task.name, reach, page: limit ?? DEFAULT_PAGE, after }), access };
  },
  answer: ({ paused, oldest_ready_at: oldest, page, ...whole }: StoredCounts) => ({
    ...viewCounts(whole),
    paused,
    oldest_ready_at: oldest && utc(oldest),
    groups: page?.groups.map(({ group, ...own }) => ({ group, ...viewCounts(own) })),
    next_cursor: page ? (page.last === null ? null : encodeCursor(page.last)) : undefined,
  }),
});

function groupField(access: Access, { name, groupBy }: TaskField): string {
  if (groupBy === undefined) throw invalidAt(['by'], `needs a task with groupBy, which ${quote(name)} lacks.`);
  if (!access.read.has(groupBy)) {
    throw new Refusal('FORBIDDEN', `The groups of ${quote(name)} are the values of a field that you may not read.`);
  }
  return groupBy;
}

function viewCounts({ counts, claimable, recent_claims }: Counted) {
  return { counts: withEveryState(counts), claimable, recent_claims: recent_claims ?? undefined };
}

function withEveryState(counts: StoredCounts['counts']): Record<TaskStateName, number> {
  return Object.fromEntries(TASK_STATES.map((state) => [state, counts[state] ?? 0])) as Record<TaskStateName, number>;
}

/** The letter keeps the cursor of the empty key from being empty. */
function encodeCursor(groupKey: string): string {
  return `g${Buffer.from(groupKey).toString('base64url')}`;
}

function decodeCursor(cursor: string): string {
  const groupKey = Buffer.from(cursor.slice(1), 'base64url').toString();
  if (encodeCursor(groupKey) === cursor && !groupKey.includes('\0')) return groupKey;
  throw invalidAt(['cursor'], 'is not a next_cursor of these counts.');
}
