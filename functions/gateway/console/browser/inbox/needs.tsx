import type { Child } from 'hono/jsx/dom';
import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { onRecord } from '../acts/act-dialog.tsx';
import { PauseButton } from '../acts/pause-act.tsx';
import type { BeginAct, BeginIn } from '../acts/use-acts.tsx';
import { editAct } from '../acts/write-acts.tsx';
import { type ClassView, mayPause, mayReopen, viewOn } from '../classes/class-view.ts';
import { counted, inOwnDirection, numberText } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { surveying } from '../live/sources.ts';
import { type Live, useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { Card } from '../parts/page.tsx';
import { Counter } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { Causes } from '../queue/causes.tsx';
import { isStuck, Standstill } from '../queue/standstill.tsx';
import { hrefOf } from '../route.ts';
import { findApprovals } from './find-approvals.ts';
import { findBudgets, maximumField } from './find-budgets.ts';
import type { Found } from './find-records.ts';
import { FoundCount, FoundRecords, isWorthTelling } from './found-records.tsx';
import { type Failures, loadFailures, overClasses, type Queue } from './load-inbox.ts';

const CAUSES_A_QUEUE = 5;

interface Need {
  title: string;
  /** Absent until it is known. */
  count: number | undefined;
  hasMore?: boolean;
  live?: Live<unknown>;
  rows: Child[];
}

export function Needs({ views, queues, beginIn }: { views: ClassView[]; queues: Queue[]; beginIn: BeginIn }): View {
  const approvals = useSurvey(views, findApprovals);
  const failures = useSurvey(views, loadFailures);
  const budgets = useSurvey(views, findBudgets);
  const own = queues.filter(({ view, task }) => mayReopen(view, task));
  const stopped = own.filter((queue) =>
    queue.paused ? queue.counts.ready > 0 || mayPause(queue.view, queue.task) : isStuck(queue),
  );

  const needs: Need[] = [
    foundNeed('Approvals', approvals),
    {
      title: 'Failed tasks',
      count: sum(own.map(({ counts }) => counts.failed)),
      live: failures,
      rows: (failures.value ?? [])
        .filter(({ errors }) => errors.length > 0)
        .sort((one, other) => (other.errors[0]?.count ?? 0) - (one.errors[0]?.count ?? 0))
        .map((one) => <FailureRow key={keyOf(one.view, one.task)} failures={one} begin={beginIn(one.view)} />),
    },
    {
      title: 'Paused or stuck queues',
      count: stopped.length,
      rows: stopped.map((one) => <StoppedRow key={keyOf(one.view, one.task)} queue={one} begin={beginIn(one.view)} />),
    },
    foundNeed('Budgets that ran out', budgets, (found, record) => (
      <Budget found={found} record={record} begin={beginIn(found.view)} />
    )),
  ];
  const shown = needs.filter(({ rows, count, live }) => rows.length > 0 || count || live?.error || live?.isLate);
  return (
    <div class="stack">
      <ul class="tiles" aria-label="Counts">
        {needs.map((need) => (
          <Tile key={need.title} need={need} />
        ))}
      </ul>
      {shown.length === 0 && needs.every(({ count }) => count === 0) && (
        <p key="none" class="card empty">
          Nothing waits for you.
        </p>
      )}
      {shown.map(({ title, live, rows }) => (
        <Card key={title} title={title}>
          {live && <LoadState live={live} />}
          <ul class="rows">{rows}</ul>
        </Card>
      ))}
    </div>
  );
}

function useSurvey<Item>(
  views: ClassView[],
  load: (view: ClassView, signal: AbortSignal) => Promise<Item[]>,
): Live<Item[]> {
  return useLive(surveying((signal) => overClasses(views, (view) => load(view, signal))));
}

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const keyOf = (view: ClassView, field: string): string => `${view.records.name} ${field}`;

function foundNeed(title: string, live: Live<Found[]>, detail?: (found: Found, record: ContextRecord) => Child): Need {
  const rows = (live.value ?? []).filter(isWorthTelling).map((found) => (
    <li key={keyOf(found.view, found.field)} class="need">
      <div class="spread">
        <Place view={found.view} field={found.field} />
        <FoundCount found={found} />
      </div>
      <FoundRecords found={found} detail={detail && ((record) => detail(found, record))} />
    </li>
  ));
  const count = live.value && sum(live.value.map(({ records }) => records.length));
  return { title, count, hasMore: live.value?.some(({ hasMore }) => hasMore), live, rows };
}

function Tile({ need: { title, count, hasMore } }: { need: Need }): View {
  function jump(): void {
    const card = document.querySelector<HTMLElement>(`section[aria-label="${title}"]`);
    if (card) card.tabIndex = -1;
    card?.focus();
    card?.scrollIntoView();
  }
  return (
    <li>
      <Button look={count ? 'tile due' : 'tile'} onClick={count || hasMore ? jump : undefined}>
        <b class="count">{count === undefined ? '…' : numberText(count) + (hasMore ? '+' : '')}</b> {title}
      </Button>
    </li>
  );
}

/** A field of a class. A task leads to its queue. */
function Place({ view: { records, description }, field }: { view: ClassView; field: string }): View {
  const { name } = records;
  const isTask = description?.fields[field]?.mode === 'task';
  return (
    <h3>
      <a href={hrefOf(isTask ? { page: 'queue', name, task: field } : { page: 'list', name, query: {} })}>
        {name} <span class="muted">/</span> <bdi>{field}</bdi>
      </a>
    </h3>
  );
}

function FailureRow({ failures: { view, task, errors, more }, begin }: { failures: Failures; begin: BeginAct }): View {
  const others = errors.length - CAUSES_A_QUEUE;
  return (
    <li class="need">
      <div class="spread">
        <Place view={view} field={task} />
        {others > 0 && (
          <a class="small" href={hrefOf({ page: 'queue', name: view.records.name, task })}>
            {counted(others, 'more cause')}
          </a>
        )}
      </div>
      <Causes view={view} task={task} groups={{ errors: errors.slice(0, CAUSES_A_QUEUE), more }} begin={begin} />
    </li>
  );
}

function StoppedRow({ queue, begin }: { queue: Queue; begin: BeginAct }): View {
  const { view, task, paused } = queue;
  return (
    <li class="need">
      <div class="spread">
        <Place view={view} field={task} />
        {paused && <PauseButton view={view} task={task} isPaused begin={begin} />}
      </div>
      <Standstill queue={queue} />
    </li>
  );
}

function Budget({ found, record, begin }: { found: Found; record: ContextRecord; begin: BeginAct }): View {
  const view = viewOn(found.view, record);
  const maximum = maximumField(view, found.field);
  return (
    <span class="buttons">
      <Counter state={record.fields[found.field] ?? { version: 0 }} />
      {maximum && (
        <Button
          label={`Raise ${inOwnDirection(maximum.name)} of ${inOwnDirection(record.id)}`}
          onClick={() => begin(onRecord(editAct(view, maximum), record))}
        >
          Raise
        </Button>
      )}
    </span>
  );
}
