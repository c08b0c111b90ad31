import * as v from 'valibot';
import {
  decodePosition,
  encodePosition,
  type FeedStart,
  positionsIn,
  type StoredFeedPage,
} from '../../../shared/records/feed-position.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { DEFAULT_PAGE } from '../../../shared/records/limits.ts';
import { feedSlots, viewFeedEvent } from '../../../shared/records/views/event-view.ts';
import { type FeedPage, feedSchema } from '../../../shared/records/views/feed-answers.ts';
import { shorterLength } from '../../../shared/records/views/reply-size.ts';
import { readFeed } from '../../../shared/store/feed/feed.ts';
import { BAD_CURSOR, className, described, eventOrder, page, prefix, source, version, wait } from './inputs.ts';
import { type AnyOperation, defineOperation } from './operation.ts';

const feedInput = v.strictObject({
  class: className,
  prefix,
  field: v.optional(described(v.string(), 'Only changes to this field, and records that go.')),
  ...page,
  cursor: v.optional(described(v.string(), 'A next_cursor, the history_cursor of a list, or "now".')),
  order: v.optional(described(eventOrder, 'newest: the latest events, and a cursor to follow on from.')),
  before: v.optional(described(version, 'With order=newest: the next_before of the page before.')),
  wait,
  namespace: source.namespace,
});
export type FeedInput = v.InferOutput<typeof feedInput>;

/** Followers that share a read and hold the same roles share its answer too. */
const answers = new WeakMap<StoredFeedPage, Map<string, FeedPage>>();
const eventCursors = new WeakMap<FeedPage, () => string[]>();

/** The cursor after each event of an answer. */
export function cursorsOf(answer: FeedPage): string[] {
  return eventCursors.get(answer)?.() ?? [];
}

function startOf({ cursor, order, before, wait }: FeedInput): FeedStart {
  if (order === 'newest') {
    if (cursor || wait)
      throw invalidAt(['order'], 'is newest, which takes neither cursor nor wait. Leave it out to follow.');
    return order;
  }
  if (before !== undefined) throw invalidAt(['before'], 'needs order=newest.');
  if (!cursor) return 'oldest';
  const start = cursor === 'now' ? cursor : decodePosition(cursor);
  if (!start) throw invalidAt(['cursor'], BAD_CURSOR);
  return start;
}

export const classHistory: AnyOperation = defineOperation({
  name: 'class_history',
  method: 'GET',
  path: '/v1/classes/{class}/history',
  description:
    'Lists the changes to all records of a class, each once, with lapsed leases and records that expired or were ' +
    'deleted. To follow the class, pass the last next_cursor together with wait, and do not list it again.',
  input: feedInput,
  output: feedSchema,
  plan(input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const start = startOf(input);
    const { prefix = '', before, limit = DEFAULT_PAGE } = input;
    const call = readFeed({ start, before, prefix, limit, slots: feedSlots(access, input.field) });
    return { call, access, isUrgent: typeof start === 'string' || start.behind };
  },
  answer(stored: StoredFeedPage, input, { caller, fromText: overMcp }) {
    const access = caller.forReading(input.class, input.namespace);
    const byRoles = answers.get(stored) ?? new Map<string, FeedPage>();
    // Only MCP shortens a page, and that changes it in place.
    const roles = JSON.stringify([access.roles, overMcp]);
    const shared = byRoles.get(roles);
    if (shared) return shared;

    const { each, end } = positionsIn(stored, startOf(input));
    const events = stored.events.map((event) => viewFeedEvent(access, event));
    const answer: FeedPage = { events, next_cursor: encodePosition(end), more: end.behind || undefined };
    if (input.order === 'newest') answer.next_before = stored.stopped_at?.version;
    answers.set(stored, byRoles.set(roles, answer));
    eventCursors.set(answer, () => each.map(encodePosition));
    return answer;
  },
  shorten(answer) {
    answer.events.length = shorterLength(answer.events.length);
    answer.next_cursor = cursorsOf(answer)[answer.events.length - 1] ?? answer.next_cursor;
    answer.more = true;
    if (Object.hasOwn(answer, 'next_before')) answer.next_before = answer.events.at(-1)?.version;
  },
  awaits: ({ events, more }) => (events.length === 0 && !more ? {} : undefined),
  resume: (input, answer) => ({ ...input, cursor: answer.next_cursor }),
});
