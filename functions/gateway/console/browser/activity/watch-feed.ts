import type { ClassClient, FeedEvent } from '../../../../../clients/typescript/src/index.ts';
import { BREATH_MS } from '../live/sources.ts';
import { HEARTBEAT_SECONDS, rest } from '../live/use-live.ts';
import type { FeedQuery } from '../route.ts';

const EVENTS_A_PAGE = 100;
// The gateway passes over a bounded number of events in a call.
const CALLS_A_PAGE = 10;

export interface FeedView {
  /** Newest first. */
  events: FeedEvent[];
  /** The version that they are below, unless they are the newest. */
  before?: number;
  /** That of the page before them, if there may be one. */
  nextBefore?: number;
}

export async function readFeedPage(
  records: ClassClient,
  query: FeedQuery,
  before: number | undefined,
  signal: AbortSignal,
): Promise<FeedView & { cursor: string }> {
  const options = { ...query, order: 'newest' as const, signal };
  const first = await records.feed({ ...options, before, limit: EVENTS_A_PAGE });
  let { events, next_before: nextBefore } = first;
  for (let calls = 1; nextBefore && events.length < EVENTS_A_PAGE && calls < CALLS_A_PAGE; calls++) {
    const more = await records.feed({ ...options, before: nextBefore, limit: EVENTS_A_PAGE - events.length });
    events = [...events, ...more.events];
    nextBefore = more.next_before;
  }
  return { events, before, nextBefore, cursor: first.next_cursor };
}

/** The newest events of a class, again after each that comes. */
export async function* watchFeed(
  records: ClassClient,
  query: FeedQuery,
  signal: AbortSignal,
): AsyncGenerator<FeedView, void> {
  for (;;) {
    let { events, nextBefore, cursor } = await readFeedPage(records, query, undefined, signal);
    for (;;) {
      yield { events, nextBefore };
      await rest(BREATH_MS, signal);
      const news = await records.feed({ ...query, cursor, limit: EVENTS_A_PAGE, wait: HEARTBEAT_SECONDS, signal });
      // What was shown may have been redacted or erased since. And a backlog is skipped, since only its end would show.
      const isUpset = news.events.some(
        ({ action }) => action === 'admin' || action === 'delete' || action === 'expire',
      );
      if (isUpset || news.events.length === EVENTS_A_PAGE) break;
      // By version, so that the page before starts where this one ends.
      const all = [...news.events, ...events].sort((one, other) => other.version - one.version);
      events = all.slice(0, EVENTS_A_PAGE);
      if (all.length > events.length) nextBefore = events.at(-1)?.version;
      cursor = news.next_cursor;
    }
  }
}
