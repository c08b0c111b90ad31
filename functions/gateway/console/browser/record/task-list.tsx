import { TaskButtons } from '../acts/task-acts.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, maySeeSteps } from '../classes/class-view.ts';
import { counted } from '../format.ts';
import { Gauge } from '../parts/gauge.tsx';
import { Card } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { Story } from '../story/story.tsx';
import { isClosed } from '../task-states.ts';
import { TaskDetails, TaskTag } from './task-state.tsx';
import type { RecordAddress, RecordSnapshot } from './watch-record.ts';

interface TaskListProps {
  view: ClassView;
  address: RecordAddress;
  snapshot: RecordSnapshot;
  /** Absent where nothing can be changed. */
  begin?: BeginAct;
}

export function TaskList({ view, address, snapshot, begin }: TaskListProps): View | null {
  const { archived } = address;
  const { record } = snapshot;
  const tasks = Object.entries(record.fields).filter(([, { state }]) => state !== undefined);
  if (tasks.length === 0) return null;
  const budgets = Object.entries(record.fields).flatMap(([name, { value, max }]) =>
    max === undefined ? [] : { name, value: Number(value), max },
  );
  return (
    <Card title="Tasks">
      {budgets.length > 0 && (
        <div key="budgets" class="budgets padded">
          {budgets.map(({ name, value, max }) => (
            <Gauge key={name} value={value} max={max}>
              <span class="muted">Budget</span> <code>{name}</code>
            </Gauge>
          ))}
        </div>
      )}
      <ul key="tasks" class="rows">
        {tasks.map(([name, task]) => (
          <li key={name} class="task" aria-label={name}>
            <div class="spread">
              <span>
                <code>{name}</code> <span class="muted small">{counted(task.attempts ?? 0, 'attempt')}</span>
              </span>
              <span class="buttons">
                <TaskTag task={task} archived={archived} />
                {begin && <TaskButtons view={view} record={record} task={name} begin={begin} />}
              </span>
            </div>
            {(!archived || isClosed(task.state)) && <TaskDetails task={task} />}
            {Boolean(task.attempts) && (
              <Story {...{ address, snapshot, name, task }} hasSteps={!archived && maySeeSteps(view, name)} />
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}
