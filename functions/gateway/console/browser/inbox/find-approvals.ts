import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, type NamedField, readableFields, taskFields, viewOn } from '../classes/class-view.ts';
import { approvalFields } from '../record/approvals.tsx';
import type { Filter } from '../route.ts';
import { isClosed, STATES } from '../task-states.ts';
import { type Found, findAny, inStates } from './find-records.ts';

const OPEN_STATES = STATES.filter((state) => !isClosed(state));

/**
 * For each approval that the person may give: the records that have something to decide, no decision, and work that
 * can still go on. With `task`, only that work counts.
 */
export function findApprovals(view: ClassView, signal: AbortSignal, task?: string): Promise<Found[]> {
  const readable = readableFields(view);
  const approvals = approvalFields(view).filter(({ name }) => view.description?.scopes.read.includes(name));

  async function find(approval: NamedField): Promise<Found> {
    const field = approval.name;
    const all = taskFields(view).filter(({ name }) => task === undefined || name === task);
    const gated = all.filter(({ when = {} }) => Object.hasOwn(when, field));
    const tasks = (gated.length > 0 ? gated : all).map(({ name }) => name);
    const work = tasks.map((name) => inStates(name, gated.length > 0 ? ['blocked'] : OPEN_STATES));
    const undecided: Filter = { field, op: 'set', text: 'false' };
    const premises = premiseFilters(readable.filter(({ name }) => approval.relies_on?.includes(name)));
    const searches = (work.length > 0 ? work : [[]]).flatMap((states) =>
      premises.map((given) => [undecided, ...given, ...states]),
    );
    const found = await findAny(view, searches, tasks, signal);
    const records = found.records.filter(
      (record) =>
        approvalFields(viewOn(view, record)).some(({ name }) => name === field) &&
        (tasks.length === 0 || tasks.some((name) => canGoOn(record, name))),
    );
    return { ...found, field, records };
  }
  return Promise.all(approvals.map(find));
}

/** There is something to decide once any value that it relies on is set. In a chain, the earlier approvals must all be. */
function premiseFilters(premises: NamedField[]): Filter[][] {
  const isSet = ({ name }: NamedField): Filter => ({ field: name, op: 'set', text: 'true' });
  const earlier = premises.filter(({ relies_on }) => relies_on !== undefined);
  const values = premises.filter(({ mode }) => mode === 'versioned' || mode === 'soft');
  return earlier.length > 0 || values.length === 0 ? [earlier.map(isSet)] : values.map((value) => [isSet(value)]);
}

function canGoOn({ fields }: ContextRecord, task: string): boolean {
  const { state, waiting_for = [] } = fields[task] ?? {};
  return !isClosed(state) && !waiting_for.some(({ state }) => state === 'failed' || state === 'cancelled');
}
