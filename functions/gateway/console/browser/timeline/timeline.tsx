import { useRef, useState } from 'hono/jsx/dom';
import type { HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { counted, listed } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { Agent, useFirstSeenOrder } from '../parts/agent.tsx';
import { Card } from '../parts/page.tsx';
import { LocalTime } from '../parts/time.tsx';
import { useDrawn } from '../parts/use-drawn.ts';
import { Sections, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { EarlierButtons, useEarlierPages } from '../record/earlier-pages.tsx';
import { EventEvidence } from '../record/task-state.tsx';
import { EVENTS_A_PAGE, type RecordAddress, type RecordSnapshot } from '../record/watch-record.ts';
import { eventWords } from './event-words.ts';
import { Lanes } from './lanes.tsx';
import { laneKey, layOut } from './lay-out.ts';
import { useLeaseEvents } from './lease-events.ts';

const LEGEND = { held: 'lease', lapsed: 'lapsed lease', premise: 'premise', moved: 'premise has moved' };

export interface Selection {
  event: HistoryEvent;
  /** The snapshot's, when the event was read. */
  reading: number;
  /** Another part of the page leads to it, so it is brought into view. */
  isFromElsewhere?: boolean;
}

interface TimelineProps {
  address: RecordAddress;
  snapshot: RecordSnapshot;
  /** With none, the newest event is selected. */
  selection: Selection | undefined;
  onSelect(selection: Selection | undefined): void;
}

export function Timeline({ address, snapshot, selection, onSelect }: TimelineProps): View {
  const { reading } = snapshot;
  const newest = snapshot.events.slice(-EVENTS_A_PAGE);
  const pages = useEarlierPages(address, { limit: EVENTS_A_PAGE, reading, newestFrom: newest[0]?.version ?? 0 });
  const earlier = pages.page && (pages.page.value ?? []);
  const [isAtEnd, setAtEnd] = useState(true);
  // An event of an earlier reading may hold text that has been redacted since.
  const picked =
    (earlier ?? snapshot.events).find(({ version }) => version === selection?.event.version) ??
    (selection?.reading === reading ? selection.event : undefined);
  const isFollowing = isAtEnd && !picked;

  // While the person looks back, new events are added and nothing else moves: not the start, and not the selection.
  const frame = useRef({ first: 0, last: 0 });
  if (isFollowing || !frame.current) {
    frame.current = { first: newest[0]?.version ?? 0, last: newest.at(-1)?.version ?? 0 };
  }
  const { first, last } = frame.current;
  const events = earlier ?? snapshot.events.filter(({ version }) => version >= first);

  const leaseEvents = useLeaseEvents(address, snapshot, earlier) ?? [];
  const layout = layOut(events, leaseEvents, snapshot.record, useFirstSeenOrder(events.map(laneKey)));
  const shown = picked ?? events.find(({ version }) => version === last) ?? events.at(-1);
  const hasEarlier = events[0] !== undefined && events[0].action !== 'create';
  const amount = counted(events.length, pages.page ? 'earlier event' : 'event');

  const note = (
    <div class="legend">
      {Object.entries(LEGEND).map(([kind, text]) => (
        <span key={kind} class={`key ${kind}`} aria-hidden="true">
          {text}
        </span>
      ))}
      <span>{hasEarlier && !pages.page ? `The last ${amount}` : amount}</span>
      <EarlierButtons
        pages={{
          ...pages,
          turnTo(anchor) {
            onSelect(undefined);
            setAtEnd(true);
            pages.turnTo(anchor);
          },
        }}
        what="events"
        oldest={hasEarlier ? events[0]?.version : undefined}
      />
    </div>
  );
  return (
    <Card title="Timeline" note={note}>
      {pages.page && <LoadState live={pages.page} />}
      {events.length > 0 && (
        <Lanes
          layout={layout}
          selected={layout.marks.find(({ event }) => event.version === shown?.version)}
          isFollowing={isFollowing}
          onSelect={({ event }) =>
            onSelect(event === snapshot.events.at(-1) && isAtEnd ? undefined : { event, reading })
          }
          onScroll={setAtEnd}
        />
      )}
      {shown && <EventDetail event={shown} selection={selection} />}
    </Card>
  );
}

function EventDetail({ event, selection }: { event: HistoryEvent; selection: Selection | undefined }): View {
  const { action, by, worker, version, at, strength, value, premises } = event;
  const section = useRef<HTMLElement>(null);
  useDrawn(() => {
    if (selection?.isFromElsewhere) section.current?.focus();
  }, [selection]);
  return (
    <section ref={section} class="event-detail" aria-label="Selected event" tabindex={-1}>
      <div class="spread">
        <span>
          <Agent identity={by} worker={worker} /> {eventWords(event).phrase}
        </span>
        <span class="muted small">
          v{version} · {strength} · <LocalTime time={at} />
        </span>
      </div>
      {event.add !== undefined && <p class="label muted">Which makes</p>}
      {value !== undefined &&
        (action === 'checkpoint' ? (
          <Sections sections={value as object} />
        ) : (
          <Value key={version} value={value} field={event.field} />
        ))}
      <EventEvidence event={event} />
      {premises && (
        <p class="evidence">
          <span class="label">{event.unset ? 'Because of' : 'Relied on'}</span>{' '}
          {listed(premises.map((each) => `${each.field} v${each.version}`))}
        </p>
      )}
    </section>
  );
}
