import { useContext, useState } from 'hono/jsx/dom';
import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { Child, ClassClient } from '../../../../../clients/typescript/src/index.ts';
import { causeOf } from '../../../../../clients/typescript/src/tasks/failure-cause.ts';
import { counted, inOwnDirection, numberText } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { surveying } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { PageButtons, useCursorPages } from '../parts/cursor-pages.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { StateTag } from '../record/task-state.tsx';
import { CurrentSession } from '../session.ts';
import { isClosed, STATES } from '../task-states.ts';
import type { Interval } from './periods.ts';
import { Track } from './tracks.tsx';

const CHILDREN_A_PAGE = 10;

interface ChildrenProps {
  axis: Interval;
  records: ClassClient;
  id: string;
  task: string;
  /** They are read again at once when it changes. */
  edition?: string;
  /** The task is held, and so may make its first children. */
  mayGrow?: boolean;
}

/** One level of a tree. Their changes are events of other records, so they are asked for as long as there may be any. */
export function Children({ axis, records, id, task, edition, mayGrow }: ChildrenProps): View | null {
  const pages = useCursorPages();
  const [state, setState] = useState<Child['state'] | undefined>(undefined);
  const wanted = { state, cursor: pages.cursor };
  const asked = JSON.stringify(wanted);
  const live = useLive(
    surveying(
      async (signal) => {
        const page = await records.listChildren(id, task, {
          ...wanted,
          overview: true,
          limit: CHILDREN_A_PAGE,
          signal,
        });
        return { ...page, asked };
      },
      ({ counts = {} }) => Object.keys(counts).length === 0 && !mayGrow,
    ),
    '',
    `${edition} ${asked}`,
  );
  const { children = [], counts = {}, next_cursor } = live.value ?? {};
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const trouble = live.error !== undefined && !hasCode(live.error, 'NOT_FOUND') && <LoadState live={live} />;
  if (total === 0) return trouble || null;
  // The counts and buttons stay while another page loads, and with them the focus.
  const isLoaded = live.value?.asked === asked;

  function choose(next: Child['state']): void {
    setState(next === state ? undefined : next);
    pages.setTrail([]);
  }
  const states = [...STATES, 'missing' as const].filter((each) => counts[each] || each === state);
  return (
    <div class="children">
      <div class="spread">
        <span class="buttons">
          <b>{counted(total, 'child', 'children')}</b>
          {states.map((each) => (
            <button
              key={each}
              type="button"
              class={`tag chip state-${each}`}
              aria-pressed={String(each === state)}
              onClick={() => choose(each)}
            >
              {numberText(counts[each] ?? 0)} {each}
            </button>
          ))}
        </span>
        <PageButtons pages={pages} next={isLoaded ? next_cursor : undefined} what="children" />
      </div>
      <ul class={isLoaded ? undefined : 'outdated'} aria-label={`Children of ${id}`} aria-busy={String(!isLoaded)}>
        {children.map((child) => (
          <ChildTrack key={`${child.class} ${child.id}`} axis={axis} child={child} />
        ))}
      </ul>
      {trouble}
    </div>
  );
}

function ChildTrack({ axis, child }: { axis: Interval; child: Child }): View {
  const { id, state, ended, last_error, created_at, changed_at = created_at, parent_tasks = [] } = child;
  const [isOpen, setOpen] = useState(false);
  const records = useContext(CurrentSession)?.client.class(child.class);
  const to = isClosed(state) && changed_at ? Date.parse(changed_at) : axis.to;
  const look = state === 'ready' || state === 'blocked' || state === 'delayed' ? 'hollow' : `state-${state} faint`;
  const marks = created_at ? [{ from: Date.parse(created_at), to, look }] : [];
  return (
    <li>
      <Track axis={axis} marks={marks}>
        <RecordLink className={child.class} id={id} /> <StateTag state={state} />{' '}
        {parent_tasks.length > 0 && (
          <Button label={`Children of ${inOwnDirection(id)}`} isExpanded={isOpen} onClick={() => setOpen(!isOpen)}>
            Children
          </Button>
        )}
        {state === 'blocked' && ended && <p class="muted">What it waits for failed or was cancelled</p>}
        {last_error && state !== 'done' && (
          <p class="muted">
            <ValuePreview value={causeOf(last_error)} />
          </p>
        )}
      </Track>
      {isOpen &&
        records &&
        parent_tasks.map((task) => <Children key={task} axis={axis} records={records} id={id} task={task} />)}
    </li>
  );
}
