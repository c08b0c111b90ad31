import type { BeginIn } from '../acts/use-acts.tsx';
import type { ClassView } from '../classes/class-view.ts';
import { isCurrent, LiveTag, LoadState } from '../live/freshness.tsx';
import { polling, surveying } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { PageHeading } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import type { Session } from '../session.ts';
import { loadQueues, overClasses } from './load-inbox.ts';
import { Needs } from './needs.tsx';
import { QueueTable } from './queue-table.tsx';

/** The first page: what waits for this person, over all their classes. */
export function InboxPage({ session: { client, caller }, beginIn }: { session: Session; beginIn: BeginIn }): View {
  const live = useLive(polling((signal) => client.classes({ signal })));
  const views = live.value?.map((description) => ({
    records: client.class(description.name),
    description,
    strength: caller.strength,
  }));
  return (
    <div class="stack">
      <PageHeading title="Waiting for you">
        <LiveTag live={live} />
      </PageHeading>
      <LoadState live={live} />
      {views?.length === 0 && (
        <p class="card empty">You hold no role in any class. Ask a class's owner to add your identity to one.</p>
      )}
      {views?.[0] && (
        <div class={isCurrent(live) ? undefined : 'outdated'}>
          <Inbox key={rulesKey(views)} views={views} beginIn={beginIn} />
        </div>
      )}
    </div>
  );
}

/** Without the schedules, whose next ticks move. */
function rulesKey(views: ClassView[]): string {
  return JSON.stringify(views.map(({ description }) => ({ ...description, schedules: undefined })));
}

/** Counts cost the same however large a class is, so they come first, and the searches start after them. */
function Inbox({ views, beginIn }: { views: ClassView[]; beginIn: BeginIn }): View {
  const queues = useLive(surveying((signal) => overClasses(views, (view) => loadQueues(view, signal))));
  return (
    <div class="stack">
      <LoadState live={queues} />
      {queues.value && <Needs views={views} queues={queues.value} beginIn={beginIn} />}
      {queues.value && <QueueTable views={views} queues={queues.value} />}
    </div>
  );
}
