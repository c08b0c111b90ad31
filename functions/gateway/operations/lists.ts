import * as v from 'valibot';
import { fieldsFor } from '../../../shared/records/access.ts';
import { encodePosition } from '../../../shared/records/feed-position.ts';
import { type ListFilter, planListFilters } from '../../../shared/records/finding/filters.ts';
import {
  decodePlace,
  encodePlace,
  type Order,
  type Place,
  planOrder,
} from '../../../shared/records/finding/list-order.ts';
import { planSearch, viewSnippet } from '../../../shared/records/finding/search.ts';
import { type Need, reachOf, reading, readingSlot } from '../../../shared/records/grants.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { DEFAULT_PAGE } from '../../../shared/records/limits.ts';
import { utc } from '../../../shared/records/slots.ts';
import { recordPageSchema } from '../../../shared/records/views/answers.ts';
import { stateSlots, visibleSlots } from '../../../shared/records/views/event-view.ts';
import { namedFields, viewRecord, wantedContent } from '../../../shared/records/views/record-view.ts';
import { mostRecords, shortenRecord, shorterLength } from '../../../shared/records/views/reply-size.ts';
import { readPage, type StoredPage } from '../../../shared/store/finding/lists.ts';
import type { Caller } from '../callers/caller.ts';
import { archiveArgs, BAD_CURSOR, className, described, listWhere, page, prefix, source } from './inputs.ts';
import { type AnyOperation, defineOperation, type Plan } from './operation.ts';

const listInput = v.strictObject({
  class: className,
  prefix,
  where: listWhere,
  search: v.optional(
    described(v.string(), 'Records with any of these words, best first. Quotes make a phrase, and -word excludes.'),
  ),
  order_by: v.optional(
    described(v.string(), 'An indexed field, a task, @created or @updated. With - in front, descending.'),
  ),
  fields: v.optional(
    described(v.array(v.string()), 'Only these fields, and no checkpoints. Empty gives ids and times.'),
  ),
  ...page,
  ...source,
});
type ListInput = v.InferOutput<typeof listInput>;

/** The cursor at each record of an answer, for when it is shortened. */
const recordCursors = new WeakMap<object, (index: number) => string>();

function placeOf(input: ListInput, order: Order): Place {
  const place = input.cursor ? decodePlace(input, order, input.cursor) : { start: '' };
  if (!place) throw invalidAt(['cursor'], BAD_CURSOR);
  const { prefix = '' } = input;
  const isBeforePrefix = order.by === 'id' && Buffer.from(place.start).compare(Buffer.from(prefix)) < 0;
  return isBeforePrefix ? { start: prefix } : place;
}

function checkForArchive(order: Order, filters: ListFilter[]): void {
  if (order.by === 'id' && filters.every(({ kind = 'equal' }) => kind === 'equal' || kind === 'set')) return;
  throw invalidAt(
    ['archived'],
    'takes no order_by, search, range, contains, at_max or task state: the archive has no indexes.',
  );
}

/** A record must not be chosen or placed by a field that the caller may not read on it. A search sees to that itself. */
function needsOf(filters: ListFilter[], { slot, task }: Order): Need[] {
  const needs = filters.flatMap((filter) => {
    if (filter.kind === 'search') return [];
    if (filter.kind === 'at_max' && filter.max_by !== undefined) return [readingSlot(filter), reading(filter.max_by)];
    return filter.kind === 'state' ? reading(filter.field) : readingSlot(filter);
  });
  if (task !== undefined) needs.push(reading(task));
  return slot === undefined ? needs : [...needs, readingSlot({ slot })];
}

/** With `timedTask`, a record's last change is that task's. */
function planList(input: ListInput, caller: Caller, timedTask?: string): Plan<StoredPage> {
  const access = caller.forReading(input.class, input.namespace);
  const { prefix = '', limit = DEFAULT_PAGE, fields, search } = input;
  const filters = planListFilters(access, input.where);
  if (search !== undefined) filters.push(planSearch(access, search));
  const order = planOrder(access, input, filters);
  if (input.archived) checkForArchive(order, filters);
  const shown = fields ? namedFields(access, fields) : fieldsFor(access, 'read');
  const content = wantedContent(access, shown, { checkpoints: !fields });
  const task = timedTask ?? order.task;
  const visible = (): string[] => (task === undefined ? visibleSlots(access) : stateSlots(task));
  const times = fields || input.order_by ? { with_updated_at: true, visible: visible() } : {};
  const selection = { prefix, limit: Math.min(limit, mostRecords(shown)), filters, order, ...placeOf(input, order) };
  const reach = reachOf(access, needsOf(filters, order));
  return {
    call: readPage({ ...selection, reach, ...content, ...times, ...archiveArgs(access, input.archived) }),
    access,
  };
}

export const listRecords: AnyOperation = defineOperation({
  name: 'list_records',
  method: 'GET',
  path: '/v1/classes/{class}/records',
  description:
    "Finds a class's records by id prefix, field values, task states or words, in the order of their ids unless you " +
    'give another. Name the fields that you need. A page may be short: there is more until next_cursor is null.',
  input: listInput,
  output: recordPageSchema,
  plan: (input, { caller }) => planList(input, caller),
  answer({ records, next, ranking, head }: StoredPage, input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const fields = input.fields ? namedFields(access, input.fields) : fieldsFor(access, 'read');
    const cursorAt = (start: string, windows = ranking?.windows): string =>
      encodePlace(input, { start, windows, is_narrowed: ranking?.is_narrowed });
    const answer = {
      records: records.map(({ record, updated_at: updatedAt, snippet }) => ({
        ...viewRecord(access, fields, record),
        updated_at: updatedAt && utc(updatedAt),
        ...(snippet && viewSnippet(snippet)),
      })),
      next_cursor: next === null ? null : cursorAt(next, ranking?.next_windows ?? undefined),
      history_cursor: encodePosition(head),
    };
    recordCursors.set(answer, (index) => cursorAt(records[index]?.token ?? ''));
    return answer;
  },
  shorten(answer, share) {
    const [first, second] = answer.records;
    if (first && !second) return shortenRecord(first, true, share);
    answer.records.length = shorterLength(answer.records.length);
    answer.next_cursor = recordCursors.get(answer)?.(answer.records.length) ?? null;
  },
});

/** A list whose `fields` are one task, with the time of that task's last change as `updated_at`. It has no route. */
export const listOneTask: AnyOperation = {
  ...listRecords,
  plan: (input: ListInput, { caller }) => planList(input, caller, input.fields?.[0]),
};
