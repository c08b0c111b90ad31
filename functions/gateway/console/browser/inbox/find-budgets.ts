import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import {
  type ClassView,
  mayReopen,
  type NamedField,
  readableFields,
  taskFields,
  writableFields,
} from '../classes/class-view.ts';
import type { Filter } from '../route.ts';
import { type Found, findAny, inStates } from './find-records.ts';

/** A backlog that has not begun has spent nothing, and would be long to search. */
const UNDER_WAY = ['held', 'waiting', 'delayed', 'failed'] as const;

/** The field that holds a counter's maximum, if the person may raise it. */
export function maximumField(view: ClassView, counter: string): NamedField | undefined {
  return writableFields(view).find(({ name }) => name === view.description?.fields[counter]?.max_by);
}

/** For each budget that the person may raise, or whose work they may retry: the unfinished records that have spent it. */
export function findBudgets(view: ClassView, signal: AbortSignal): Promise<Found[]> {
  const tasks = taskFields(view).map(({ name }) => name);
  const budgets = readableFields(view).filter(
    ({ name, max, max_by }) =>
      (max !== undefined || max_by !== undefined) &&
      (maximumField(view, name) || tasks.some((task) => mayReopen(view, task))),
  );

  async function find({ name: field, max_by }: NamedField): Promise<Found> {
    const spent: Filter = { field, op: 'at_max', text: 'true' };
    const searches = tasks.length > 0 ? tasks.map((task) => [...inStates(task, UNDER_WAY), spent]) : [[spent]];
    // The dialog that raises it shows these too.
    const related = readableFields(view).flatMap(({ name, relies_on = [] }) =>
      name === max_by ? relies_on : relies_on.includes(max_by ?? '') ? name : [],
    );
    return { ...(await findAny(view, searches, [field, max_by, ...related], signal)), field };
  }
  return Promise.all(budgets.map((budget) => unlessForbidden(find(budget)))).then((all) => all.flat());
}

/** A class's description does not say that a maximum is in a field which the person may not read. */
async function unlessForbidden(search: Promise<Found>): Promise<Found[]> {
  try {
    return [await search];
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN')) return [];
    throw error;
  }
}
