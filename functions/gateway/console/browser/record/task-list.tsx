import type { HistoryEvent, TaskState } from '../../../../../clients/typescript/src/index.ts';
import { counted, spanText } from '../format.ts';
import { Owner } from '../parts/agent.tsx';
import { Card } from '../parts/page.tsx';
import { useSecondsUntil } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';

interface TaskListProps {
  tasks: [name: string, task: Partial<TaskState>][];
  events: HistoryEvent[];
}

export function TaskList({ tasks, events }: TaskListProps): View {
  return (
    <Card title="Tasks">
      <ul class="rows">
        {tasks.map(([name, task]) => {
          const claim = events.find(({ action, version }) => action === 'claim' && version === task.version);
          return (
            <li key={name} class="task" aria-label={name}>
              <div class="spread">
                <span>
                  <code>{name}</code> <span class="muted small">{counted(task.attempts ?? 0, 'attempt')}</span>
                </span>
                {claim && !task.owner ? <span class="tag bad">lease lapsed</span> : <TaskTag task={task} />}
              </div>
              {task.owner && task.expires_at && (
                <Countdown owner={task.owner} until={task.expires_at} leaseSeconds={claim?.lease_seconds} />
              )}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

export function TaskTag({ task }: { task: Partial<TaskState> }): View {
  const [text, tone] = task.done ? ['done', 'good'] : task.owner ? ['held', 'accent'] : ['free', ''];
  return (
    <span class={`tag ${tone}`} title={task.owner ?? undefined}>
      {text}
    </span>
  );
}

function Countdown({ owner, until, leaseSeconds }: { owner: string; until: string; leaseSeconds?: number }): View {
  const left = Math.max(0, useSecondsUntil(until, 250));
  return (
    <div class="countdown">
      <div class="spread">
        <Owner owner={owner} />
        <b role="timer" title={until}>
          {spanText(Math.ceil(left))} left
        </b>
      </div>
      {leaseSeconds !== undefined && (
        <div class="gauge">
          <div style={{ width: `${Math.min(100, (100 * left) / leaseSeconds)}%` }} />
        </div>
      )}
    </div>
  );
}
