import type { TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { matchingAct, STATES_FOR, VERBS } from '../acts/many-acts.tsx';
import { onMany } from '../acts/many-dialog.tsx';
import { PauseButton } from '../acts/pause-act.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, mayCancel } from '../classes/class-view.ts';
import { numberText } from '../format.ts';
import { isCurrent, LiveTag, LoadState } from '../live/freshness.tsx';
import { polling, surveying } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { Bar } from '../parts/gauge.tsx';
import { Card } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { StateTag } from '../record/task-state.tsx';
import { STATES } from '../task-states.ts';
import { Causes } from './causes.tsx';
import { Groups } from './groups.tsx';
import { Limits } from './limits.tsx';
import { Schedules } from './schedules.tsx';
import { Standstill } from './standstill.tsx';
import { stateHref } from './state-cells.tsx';

interface QueueProps {
  view: ClassView;
  task: string;
  begin: BeginAct;
}

export function QueuePage({ view, task, begin }: QueueProps): View {
  const live = useLive(polling((signal) => view.records.counts(task, { signal })));
  const queue = live.value;
  const rules = view.description?.fields[task];
  return (
    <div class="stack">
      <div class="spread">
        <span class="buttons">
          <LiveTag live={live} />
          {queue && <Standstill queue={queue} />}
        </span>
        {queue && <PauseButton view={view} task={task} isPaused={queue.paused} begin={begin} />}
      </div>
      <LoadState live={live} />
      {queue && (
        <div class={isCurrent(live) ? 'stack' : 'stack outdated'}>
          <div key="depth" class="columns">
            <Depth view={view} task={task} begin={begin} queue={queue} />
            <div class="stack">
              {rules && <Limits rules={rules} queue={queue} isLimited={view.description?.scopes.limited} />}
              <Schedules view={view} />
            </div>
          </div>
          {queue.counts.failed > 0 && <Failures key="failures" view={view} task={task} begin={begin} />}
          {rules?.group_by !== undefined && <Groups key="groups" view={view} task={task} rules={rules} />}
        </div>
      )}
    </div>
  );
}

function Depth({ view, task, begin, queue: { counts } }: QueueProps & { queue: TaskCounts }): View {
  // What is done only ever grows, and would flatten the other bars.
  const deepest = Math.max(1, ...STATES.map((state) => (state === 'done' ? 0 : counts[state])));
  return (
    <Card title="Depth">
      <ul class="rows">
        {STATES.map((state) => {
          const count = counts[state];
          const mayAct = count > 0 && state !== 'done' && mayCancel(view, task);
          const verbs = VERBS.filter((verb) => mayAct && STATES_FOR[verb].includes(state));
          return (
            <li key={state} class="depth" aria-label={state}>
              <span>
                <StateTag state={state} />
              </span>
              <span class="count muted">
                {count > 0 ? <a href={stateHref(view.records.name, task, state)}>{numberText(count)}</a> : '0'}
              </span>
              {state === 'done' ? <span /> : <Bar share={count / deepest} look={`state-${state}`} />}
              <span class="buttons">
                {verbs.map((verb) => (
                  <Button
                    key={verb}
                    label={`${verb} all that are ${state}`}
                    onClick={() => begin(onMany(matchingAct(verb, { task, state })))}
                  >
                    {verb} all
                  </Button>
                ))}
              </span>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Failures({ view, task, begin }: QueueProps): View {
  const live = useLive(surveying((signal) => view.records.errors(task, { signal })));
  return (
    <Card title="Failures by cause" note="A # stands for an id or a number">
      <LoadState live={live} />
      {live.value && (
        <div class="padded">
          <Causes view={view} task={task} groups={live.value} begin={begin} />
        </div>
      )}
    </Card>
  );
}
