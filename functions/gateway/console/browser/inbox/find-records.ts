import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, limitingFields, readableFields, titleField } from '../classes/class-view.ts';
import { termOf } from '../list/filter-terms.ts';
import { fillPage } from '../live/fill-page.ts';
import type { Filter } from '../route.ts';
import type { State } from '../task-states.ts';

const MOST_COUNTED = 500;

/** The records of a class that wait for a person because of one field. */
export interface Found {
  view: ClassView;
  field: string;
  /** Oldest first. */
  records: ContextRecord[];
  /** There are more records than were looked at. */
  hasMore: boolean;
  /** For a list that has them all. */
  where: Filter[];
}

export function inStates(task: string, states: readonly State[]): Filter[] {
  return states.map((text) => ({ field: task, op: 'eq', text }));
}

/**
 * The records that pass any of these searches, each with its title and those of `wanted` that the person may read.
 * Filters cannot ask for any of several fields, so each search has its own calls.
 */
export async function findAny(
  view: ClassView,
  searches: Filter[][],
  wanted: (string | undefined)[],
  signal: AbortSignal,
): Promise<Omit<Found, 'field'>> {
  const names = [titleField(view), ...limitingFields(view), ...wanted];
  const fields = readableFields(view).flatMap(({ name }) => (names.includes(name) ? name : []));
  const pages = await Promise.all(
    searches.map((filters) => {
      const where = filters.map((filter) => termOf(filter, []));
      return fillPage(view.records, { where, fields, order_by: '@created', limit: MOST_COUNTED, signal });
    }),
  );
  const byId = new Map(pages.flatMap(({ records }) => records.map((record) => [record.id, record] as const)));
  const isInAll = (filter: Filter): boolean => searches.every((search) => search.includes(filter));
  return {
    view,
    records: [...byId.values()].sort((one, other) => Date.parse(one.created_at) - Date.parse(other.created_at)),
    hasMore: pages.some(({ next_cursor }) => next_cursor),
    where: searches[0]?.filter(isInAll) ?? [],
  };
}
