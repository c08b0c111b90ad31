import { useContext } from 'hono/jsx/dom';
import type { Dependency, TaskState } from '../../../../../clients/typescript/src/index.ts';
import { causeOf } from '../../../../../clients/typescript/src/tasks/failure-cause.ts';
import { CurrentClass } from '../classes/class-view.ts';
import { counted, listed, spanText, timeText } from '../format.ts';
import { Agent, actorOf } from '../parts/agent.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { LocalTime, RelativeTime, useSecondsUntil } from '../parts/time.tsx';
import { Evidence, Value } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { isClosed } from '../task-states.ts';

const SHOWN_WAITS = 5;
const CAUSE_LENGTH = 200;

type Task = Partial<TaskState>;

/** The state is the gateway's own word. The console derives none from history. */
export function TaskTag({ task, archived }: { task: Task; archived?: boolean }): View {
  if (archived && !isClosed(task.state)) return <span class="tag">never finished</span>;
  return <StateTag state={task.state} />;
}

export function StateTag({ state }: { state: string | undefined }): View {
  return <span class={`tag state-${state}`}>{state}</span>;
}

/** Who holds a task, why it failed, and what it waits for. */
export function TaskDetails({ task }: { task: Task }): View {
  const {
    state,
    owner,
    expires_at,
    claimed_at,
    available_at,
    failures = 0,
    last_error,
    waiting_for,
    cancelled_by,
    until,
  } = task;
  return (
    <div class="task-details">
      {owner && expires_at && <Countdown owner={owner} since={claimed_at} until={expires_at} />}
      {state === 'delayed' && available_at && (
        <p class="muted small">
          Offered again <RelativeTime time={available_at} />
        </p>
      )}
      {cancelled_by !== undefined && (
        <p class="muted small">
          By <Agent identity={cancelled_by} />
        </p>
      )}
      {until && <Until until={until} />}
      {waiting_for && <Waits waits={waiting_for} />}
      {state === 'cancelled' && <Evidence label="Reason" text={last_error} />}
      {state !== 'done' && state !== 'cancelled' && last_error && <Failure failures={failures} text={last_error} />}
    </div>
  );
}

/** The evidence of an event, which for a failure is its error. */
export function EventEvidence({
  event: { failed, evidence },
}: {
  event: { failed?: true; evidence?: string };
}): View | null {
  return failed && evidence ? <Failure text={evidence} /> : <Evidence text={evidence} />;
}

function Failure({ failures = 1, text }: { failures?: number; text: string }): View {
  const line = causeOf(text);
  const cause = line.length > CAUSE_LENGTH ? `${line.slice(0, CAUSE_LENGTH)}…` : line;
  return (
    <div>
      <Evidence label={failures > 1 ? `Last of ${failures} failures` : 'Failure'} text={cause} />
      {cause !== text.trim() && (
        <details>
          <summary class="muted small">The whole error</summary>
          <Value value={text} isWhole />
        </details>
      )}
    </div>
  );
}

function Until({ until: { children, fields = [], at } }: { until: NonNullable<Task['until']> }): View {
  const causes = [
    children ? 'its children have ended' : [],
    fields.length > 0 ? `a change of ${listed(fields)}` : [],
  ].flat();
  if (causes.length === 0 && !at) return <p class="muted small">Waits for something that you may not read</p>;
  return (
    <p class="muted small">
      {causes.length > 0 ? `Waits until ${causes.join(', or ')}${at ? '. Goes on anyway ' : ''}` : 'Goes on '}
      {at && <RelativeTime time={at} />}
      {at && ', on '}
      {at && <LocalTime time={at} />}
    </p>
  );
}

function Countdown({ owner, since, until }: { owner: string; since?: string; until: string }): View {
  const left = useSecondsUntil(until, 1000);
  const held = since === undefined ? 0 : (Date.parse(until) - Date.parse(since)) / 1000 - left;
  return (
    <div class="countdown">
      <Agent {...actorOf(owner)} />
      <div class="spread small">
        <span class="muted">{since !== undefined && `Held for ${spanText(held)}`}</span>
        <b role="timer" title={timeText(until)}>
          {spanText(Math.ceil(left))} left
        </b>
      </div>
    </div>
  );
}

function Waits({ waits }: { waits: Dependency[] }): View {
  const name = useContext(CurrentClass)?.records.name ?? '';
  if (waits.length === 0) return <p class="muted small">Waits for something that you may not read</p>;
  return (
    <div class="waits small">
      <span class="label muted">Waits for</span>
      {waits.slice(0, SHOWN_WAITS).map(({ id, field, task = field, state }) => (
        <span key={JSON.stringify([id, task])}>
          {id === undefined ? <code>{task}</code> : <RecordLink className={name} id={id} />}{' '}
          {state && <StateTag state={state} />}
        </span>
      ))}
      {waits.length > SHOWN_WAITS && <span class="muted">and {counted(waits.length - SHOWN_WAITS, 'other')}</span>}
    </div>
  );
}
