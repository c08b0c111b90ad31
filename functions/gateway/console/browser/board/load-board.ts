import type { ContextRecord, TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, limitingFields, readableFields, titleField } from '../classes/class-view.ts';
import { fillPage } from '../live/fill-page.ts';
import type { Loads } from '../live/sources.ts';
import { approvalFields } from '../record/approvals.tsx';
import { isClosed, STATES, type State } from '../task-states.ts';
import { type Graph, loadGraph } from './load-graph.ts';

export const CARDS_A_COLUMN = 6;
/** The graph starts from these, so more are loaded than have a card. */
const MOST_BLOCKED = 20;

type Cards = Partial<Record<State, ContextRecord[]>>;

export interface BoardSnapshot extends TaskCounts {
  cards: Cards;
  graph: Graph;
}

/**
 * The counts and the open columns cost the same whatever the size of the class. What closed last must be searched for
 * among the events, so the first board is shown without it, and it is searched for again only after a change.
 */
export function boardLoads(view: ClassView, task: string): Loads<BoardSnapshot> {
  let closed: { place: string; cards: Cards } | undefined;
  return async function* (signal, place) {
    const totals = await view.records.counts(task, { signal });
    async function columns(states: State[]): Promise<Cards> {
      const cards = states.map(async (state) => [
        state,
        await cardsOf(view, task, state, totals.counts[state], signal),
      ]);
      return Object.fromEntries(await Promise.all(cards));
    }
    const open = await columns(STATES.filter((state) => !isClosed(state)));
    const graph = await loadGraph(view.records, task, open.blocked ?? [], signal);
    if (!closed) yield { ...totals, cards: open, graph };
    if (closed?.place !== place) closed = { place, cards: await columns(STATES.filter(isClosed)) };
    yield { ...totals, cards: { ...open, ...closed.cards }, graph };
  };
}

async function cardsOf(
  view: ClassView,
  task: string,
  state: State,
  count: number,
  signal: AbortSignal,
): Promise<ContextRecord[]> {
  if (count === 0) return [];
  const limit = Math.min(count, state === 'blocked' ? MOST_BLOCKED : CARDS_A_COLUMN);
  const options = { where: [{ field: task, value: state }], fields: cardFields(view, task), limit, signal };
  // What has just closed, what is claimed next, and of the other open tasks what has waited longest.
  const order_by = isClosed(state) ? `-${task}` : state === 'ready' ? task : '@created';
  const { records, next_cursor } = await fillPage(view.records, { ...options, order_by });
  if (records.length === limit || !next_cursor) return records;
  // Thousands closed long ago, and lie behind more events than a column is worth.
  const newest = await view.records.list({ ...options, order_by: '-@created' });
  return [...records, ...newest.records.filter(({ id }) => !records.some((found) => found.id === id))];
}

function cardFields(view: ClassView, task: string): string[] {
  const rules = view.description?.fields[task];
  const approvals = approvalFields(view).flatMap(({ name, relies_on = [] }) => [name, ...relies_on]);
  const wanted = [
    task,
    titleField(view),
    rules?.priority_by,
    rules?.not_before_by,
    ...limitingFields(view),
    ...approvals,
  ];
  return readableFields(view).flatMap(({ name }) => (wanted.includes(name) ? name : []));
}
