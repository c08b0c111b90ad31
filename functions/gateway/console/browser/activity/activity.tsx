import { useState } from 'hono/jsx/dom';
import type { FeedEvent } from '../../../../../clients/typescript/src/index.ts';
import type { ClassView } from '../classes/class-view.ts';
import { isCurrent, LiveTag, LoadState } from '../live/freshness.tsx';
import { polling } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Agent, Identities, useFirstSeenOrder } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import { Card } from '../parts/page.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { EventEvidence } from '../record/task-state.tsx';
import type { FeedQuery } from '../route.ts';
import { eventWords } from '../timeline/event-words.ts';
import { FeedFilters } from './feed-filters.tsx';
import { type FeedView, readFeedPage, watchFeed } from './watch-feed.ts';

export function Activity({ view, query }: { view: ClassView; query: FeedQuery }): View {
  const { records } = view;
  const filters = JSON.stringify(query);
  // The versions that the pages up to this one are below. There are none while the page follows the class.
  const [paging, setPaging] = useState({ filters, trail: [] as number[] });
  const trail = paging.filters === filters ? paging.trail : [];
  const before = trail.at(-1);
  const live = useLive<FeedView>(
    before === undefined
      ? (signal) => watchFeed(records, query, signal)
      : polling((signal) => readFeedPage(records, query, before, signal)),
    filters,
    before,
  );
  const { events, nextBefore } = live.value ?? {};
  const identities = useFirstSeenOrder(events?.flatMap(({ by }) => by ?? []) ?? []);

  const turnTo = (next: number[]) => (): void => setPaging({ filters, trail: next });
  // The newest page is held as it is, so that "Later events" leads back to it whatever comes meanwhile.
  const held = trail.length > 0 ? trail : [(events?.[0]?.version ?? nextBefore ?? 0) + 1];
  const isLoaded = live.value !== undefined && live.value.before === before;
  const note = (
    <span class="buttons">
      {before === undefined ? (
        <LiveTag live={live} />
      ) : (
        <span class="tag warn" role="status">
          Paused
        </span>
      )}
      <Button onClick={live.value && turnTo(before === undefined ? held : [])}>
        {before === undefined ? 'Pause' : 'Resume'}
      </Button>
      <Button onClick={isLoaded && nextBefore ? turnTo([...held, nextBefore]) : undefined}>Earlier events</Button>
      <Button onClick={trail.length > 1 ? turnTo(trail.slice(0, -1)) : undefined}>Later events</Button>
    </span>
  );
  const isFiltered = query.prefix || query.field || before !== undefined || nextBefore;
  return (
    <Card title="Activity" note={note}>
      <FeedFilters view={view} query={query} />
      <LoadState live={live} />
      {events?.length === 0 && (
        <p class="empty">{isFiltered ? 'No event here matches.' : 'Nothing has happened yet.'}</p>
      )}
      <Identities.Provider value={identities}>
        <ol class={isCurrent(live) && isLoaded ? 'rows' : 'rows outdated'}>
          {events?.map((event) => (
            <Row key={`${event.version} ${event.id}`} className={records.name} event={event} />
          ))}
        </ol>
      </Identities.Provider>
    </Card>
  );
}

function Row({ className, event }: { className: string; event: FeedEvent }): View {
  const { id, action, by, worker, at, value } = event;
  return (
    <li class="happening">
      <RecordLink className={className} id={id} />
      <div>
        {by !== undefined && <Agent identity={by} worker={worker} />} {eventWords(event).phrase}
        {action === 'write' && value !== undefined && (
          <span class="muted">
            {event.add === undefined ? ': ' : ', which makes '}
            <ValuePreview value={value} field={event.field} />
          </span>
        )}
        <EventEvidence event={event} />
      </div>
      <span class="muted small">
        <RelativeTime time={at} />
      </span>
    </li>
  );
}
