import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { TaskButtons } from '../acts/task-acts.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, titleField, viewOn } from '../classes/class-view.ts';
import { inOwnDirection, numberText } from '../format.ts';
import { findApprovals } from '../inbox/find-approvals.ts';
import { FoundCount, FoundRecords, isWorthTelling } from '../inbox/found-records.tsx';
import { isCurrent, LiveTag, LoadState } from '../live/freshness.tsx';
import { onChanges, surveying } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { actorOf, Identities, useFirstSeenOrder } from '../parts/agent.tsx';
import { Card, Fact } from '../parts/page.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { RelativeTime } from '../parts/time.tsx';
import { ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { stateHref } from '../queue/state-cells.tsx';
import { approvalFields } from '../record/approvals.tsx';
import { StateTag, TaskDetails } from '../record/task-state.tsx';
import { isClosed, STATES, type State } from '../task-states.ts';
import { Dependencies } from './dependencies.tsx';
import { type BoardSnapshot, boardLoads, CARDS_A_COLUMN } from './load-board.ts';

interface BoardProps {
  view: ClassView;
  task: string;
  begin: BeginAct;
}

export function Board({ view, task, begin }: BoardProps): View {
  // A pause leaves no event, so any board may have aged.
  const live = useLive(onChanges(view.records, boardLoads(view, task), () => true));
  const board = live.value;
  const owners = board?.cards.held?.flatMap(({ fields }) => fields[task]?.owner ?? []) ?? [];
  const identities = useFirstSeenOrder(owners.map((owner) => actorOf(owner).identity));

  return (
    <div class="stack">
      <div class="spread">
        <span class="buttons">
          <LiveTag live={live} />
          {board?.paused && <span class="tag warn">Paused: nothing is claimed</span>}
        </span>
        {board?.oldest_ready_at && (
          <Fact label="The oldest ready task turned ready">
            <RelativeTime time={board.oldest_ready_at} />
          </Fact>
        )}
      </div>
      <LoadState live={live} />
      {board && (
        <Identities.Provider value={identities}>
          <div class={isCurrent(live) ? 'stack' : 'stack outdated'}>
            <Counts view={view} task={task} board={board} />
            <Undecided view={view} task={task} />
            <div class="board">
              {STATES.map((state) => (
                <Column key={state} view={view} task={task} state={state} board={board} begin={begin} />
              ))}
            </div>
            {board.graph.edges.length > 0 && (
              <Dependencies className={view.records.name} task={task} graph={board.graph} />
            )}
          </div>
        </Identities.Provider>
      )}
    </div>
  );
}

function Undecided({ view, task }: Omit<BoardProps, 'begin'>): View {
  const live = useLive(surveying((signal) => findApprovals(view, signal, task)));
  return (
    <div class="stack undecided">
      {live.value === undefined && live.error !== undefined && <LoadState live={live} />}
      {live.value?.filter(isWorthTelling).map((found) => (
        <Card
          key={found.field}
          title={`Waiting for your ${inOwnDirection(found.field)}`}
          note={<FoundCount found={found} />}
        >
          <div class="padded">
            <FoundRecords found={found} />
          </div>
        </Card>
      ))}
    </div>
  );
}

/** For a narrow screen, on which the columns stand under each other. */
function Counts({ view, task, board }: Omit<BoardProps, 'begin'> & { board: BoardSnapshot }): View {
  return (
    <nav class="counts" aria-label="Counts">
      {STATES.filter((state) => board.counts[state] > 0).map((state) => (
        <a key={state} class={`tag chip state-${state}`} href={stateHref(view.records.name, task, state)}>
          {numberText(board.counts[state])} {state}
        </a>
      ))}
    </nav>
  );
}

function Column({ state, board, ...rest }: BoardProps & { state: State; board: BoardSnapshot }): View {
  const { view, task } = rest;
  const [count, cards] = [board.counts[state], board.cards[state]?.slice(0, CARDS_A_COLUMN) ?? []];
  return (
    <section class={count === 0 ? 'column vacant' : 'column'} aria-label={state}>
      <h2>
        <StateTag state={state} /> <span class="count">{numberText(count)}</span>
      </h2>
      <ul class="cards">
        {cards.map((record) => (
          <TaskCard key={record.id} record={record} {...rest} view={viewOn(view, record)} />
        ))}
      </ul>
      {count > 0 && !board.cards[state] && (
        <p key="loading" class="muted small">
          Loading…
        </p>
      )}
      {count > cards.length && (
        <a key="all" class="small" href={stateHref(view.records.name, task, state)}>
          All {numberText(count)} {state}
        </a>
      )}
    </section>
  );
}

function TaskCard({ view, task, record, begin }: BoardProps & { record: ContextRecord }): View {
  const valueIn = (name: string | undefined): unknown => (name === undefined ? undefined : record.fields[name]?.value);
  const title = valueIn(titleField(view));
  const priority = valueIn(view.description?.fields[task]?.priority_by);
  const state = record.fields[task] ?? {};
  const isOpen = !isClosed(record.fields[task]?.state);
  const approvals = approvalFields(view).filter(
    ({ name, relies_on }) => record.fields[name] && relies_on?.some((premise) => record.fields[premise]?.version),
  );
  return (
    <li class="task-card" aria-label={record.id} data-item={record.id}>
      <RecordLink className={view.records.name} id={record.id} />
      {title !== undefined && (
        <p class="small">
          <ValuePreview value={title} />
        </p>
      )}
      <TaskDetails task={state} />
      <div class="buttons">
        {priority !== undefined && <span class="tag">priority {String(priority)}</span>}
        {isOpen && approvals.map(({ name }) => <ApprovalTag key={name} name={name} value={valueIn(name)} />)}
        <TaskButtons view={view} record={record} task={task} begin={begin} />
      </div>
    </li>
  );
}

function ApprovalTag({ name, value }: { name: string; value: unknown }): View {
  if (value === undefined) {
    return (
      <span class="tag warn">
        no <bdi>{name}</bdi> yet
      </span>
    );
  }
  return (
    <span class="tag">
      <bdi>{name}</bdi>: <ValuePreview value={value} />
    </span>
  );
}
