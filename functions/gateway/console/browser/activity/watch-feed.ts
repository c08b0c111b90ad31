import type { ClassClient, FeedEvent } from '../../../../../clients/typescript/src/index.ts';
import { BREATH_MS } from '../live/sources.ts';
import { HEARTBEAT_SECONDS, rest } from '../live/use-live.ts';

export const KEPT_EVENTS = 100;

/** The newest events of a class, newest first, again after each that comes. */
export async function* watchFeed(records: ClassClient, signal: AbortSignal): AsyncGenerator<FeedEvent[], void> {
  for (;;) {
    let { events, next_cursor: cursor } = await records.feed({ order: 'newest', limit: KEPT_EVENTS, signal });
    for (;;) {
      yield events;
      await rest(BREATH_MS, signal);
      const news = await records.feed({ cursor, limit: KEPT_EVENTS, wait: HEARTBEAT_SECONDS, signal });
      // What was shown may have been redacted or erased since. And a backlog is skipped, since only its end would show.
      const isUpset = news.events.some(
        ({ action }) => action === 'admin' || action === 'delete' || action === 'expire',
      );
      if (isUpset || news.events.length === KEPT_EVENTS) break;
      events = [...news.events.toReversed(), ...events].slice(0, KEPT_EVENTS);
      cursor = news.next_cursor;
    }
  }
}
