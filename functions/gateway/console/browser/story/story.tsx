import { useState } from 'hono/jsx/dom';
import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { HistoryEvent, TaskState } from '../../../../../clients/typescript/src/index.ts';
import { gatewayNow } from '../clock.ts';
import { counted, lengthText } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { surveying } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Agent } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import { LocalTime } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import type { RecordAddress, RecordSnapshot } from '../record/watch-record.ts';
import { isClosed } from '../task-states.ts';
import { Calls } from './calls.tsx';
import { Children } from './children.tsx';
import { type Ending, type Interval, type Period, periodsOf, type Step } from './periods.ts';
import { Axis, Track } from './tracks.tsx';

const EVENTS_A_CALL = 500;
const MOST_EVENTS = 2000;
const FOLDED_PERIODS = 20;

const ENDINGS: Record<Ending, { words: string; look: string }> = {
  held: { words: 'is at work', look: 'state-held' },
  released: { words: 'ran, and gave it back', look: 'state-held' },
  waiting: { words: 'ran until a wait', look: 'state-held' },
  done: { words: 'ran to the end', look: 'state-done' },
  failed: { words: 'ran, and failed', look: 'state-failed' },
  lapsed: { words: 'lost the lease', look: 'state-failed hatched' },
  cancelled: { words: 'ran until it was cancelled', look: 'state-cancelled' },
};

interface StoryProps {
  address: RecordAddress;
  snapshot: RecordSnapshot;
  name: string;
  task: Partial<TaskState>;
  hasSteps: boolean;
}

/** A task's runs, waits, steps, calls and children, on one axis of time. */
export function Story({ address, snapshot, name, task, hasSteps }: StoryProps): View | null {
  const [isUnfolded, setUnfolded] = useState(false);
  const isHeld = task.state === 'held';
  // Saving a step leaves no event, so a held task is asked for again and again. A call may be charged after its lease.
  const lastEvent = isHeld ? undefined : snapshot.events.findLast(({ field }) => field === name)?.version;
  const edition = `${snapshot.reading} ${task.version} ${task.state} ${lastEvent}`;
  const live = useLive(
    surveying(
      (signal) => loadStory(address, name, hasSteps, signal),
      () => !isHeld,
    ),
    '',
    edition,
  );
  if (!live.value)
    return live.error === undefined || hasCode(live.error, 'NOT_FOUND') ? null : <LoadState live={live} />;

  const { events, steps, isCut } = live.value;
  const { created_at, expires_at } = snapshot.record;
  const now = address.archived && expires_at ? Date.parse(expires_at) : gatewayNow();
  const periods = periodsOf(events, steps, task, now);
  const from = Date.parse((isCut && events[0]?.at) || created_at);
  const ends = [...periods.map(({ to }) => to), ...events.slice(-1).map(({ at }) => Date.parse(at))];
  const axis = { from, to: Math.max(from, ...ends, isClosed(task.state) ? 0 : now) };
  const shown = isUnfolded ? periods : periods.slice(-FOLDED_PERIODS);
  return (
    <div class="story">
      <Axis axis={axis} />
      {isCut && (
        <p key="cut" class="muted">
          These are its last {counted(events.length, 'event')}. The timeline has the earlier ones.
        </p>
      )}
      {periods.length > FOLDED_PERIODS && (
        <p key="fold">
          <Button onClick={() => setUnfolded(!isUnfolded)}>
            {isUnfolded ? 'Show only the last' : `Show ${counted(periods.length - FOLDED_PERIODS, 'earlier line')}`}
          </Button>
        </p>
      )}
      <ol key="periods" aria-label={`Runs and steps of ${name}`}>
        {shown.map((period) => (
          <li key={period.kind === 'step' ? `step ${period.step.name}` : `${period.kind} ${period.from}`}>
            <PeriodTrack axis={axis} period={period} />
          </li>
        ))}
      </ol>
      <Calls key="calls" axis={axis} calls={events.filter(({ action }) => action === 'call')} />
      {!address.archived && (
        <Children
          key="children"
          axis={axis}
          records={address.records}
          id={address.id}
          task={name}
          edition={edition}
          mayGrow={isHeld}
        />
      )}
    </div>
  );
}

async function loadStory(
  { records, id, archived }: RecordAddress,
  field: string,
  hasSteps: boolean,
  signal: AbortSignal,
): Promise<{ events: HistoryEvent[]; steps: Step[]; isCut: boolean }> {
  async function loadEvents(): Promise<{ events: HistoryEvent[]; isCut: boolean }> {
    const events: HistoryEvent[] = [];
    for (let cursor: string | undefined; ; ) {
      const page = await records.history(id, {
        field,
        order: 'newest',
        cursor,
        limit: EVENTS_A_CALL,
        archived,
        signal,
      });
      events.unshift(...page.events.toReversed());
      if (!page.more || events.length >= MOST_EVENTS) return { events, isCut: page.more === true };
      cursor = page.next_cursor;
    }
  }
  const [history, saved] = await Promise.all([
    loadEvents(),
    hasSteps ? records.listSteps(id, field, { signal }) : undefined,
  ]);
  return { ...history, steps: saved?.steps ?? [] };
}

function PeriodTrack({ axis, period }: { axis: Interval; period: Period }): View {
  if (period.kind === 'wait') {
    return (
      <Track axis={axis} marks={[{ ...period, look: 'state-waiting hatched' }]}>
        {period.isOver ? 'Waited' : 'Has been waiting'}
      </Track>
    );
  }
  if (period.kind === 'run') {
    const { claim, ending, from, to } = period;
    const length = ending === 'lapsed' ? `≥ ${lengthText(to - from)}` : undefined;
    return (
      <Track axis={axis} marks={[{ from, to, look: ENDINGS[ending].look }]} length={length}>
        <Agent identity={claim.by} worker={claim.worker} /> <span class="muted">{ENDINGS[ending].words}</span>
      </Track>
    );
  }
  const { name, value, at } = period.step;
  return (
    <details>
      <summary>
        <Track axis={axis} marks={[{ ...period, look: 'state-held faint' }]}>
          <span class="muted">Step</span> <code>{name}</code>
        </Track>
      </summary>
      <div class="opened">
        <p class="muted">
          Saved on <LocalTime time={at} />
        </p>
        <Value value={value} />
      </div>
    </details>
  );
}
