import type { ClassView } from '../classes/class-view.ts';
import { Card } from '../parts/page.tsx';
import { Scroller } from '../parts/scroller.tsx';
import type { View } from '../parts/view.ts';
import { StateCells, StateHeaders } from '../queue/state-cells.tsx';
import { hrefOf } from '../route.ts';
import { STATES } from '../task-states.ts';
import type { Queue } from './load-inbox.ts';

/** Every class, with a row for each of its tasks. */
export function QueueTable({ views, queues }: { views: ClassView[]; queues: Queue[] }): View {
  const rows = views.flatMap(({ records: { name } }): { name: string; queue?: Queue }[] => {
    const own = queues.filter(({ view }) => view.records.name === name);
    return own.length > 0 ? own.map((queue) => ({ name, queue })) : [{ name }];
  });
  return (
    <Card title="All your work" note={<a href={hrefOf({ page: 'classes' })}>Classes and roles</a>}>
      <Scroller label="States">
        <table class="records numbers" aria-label="Tasks by state">
          <thead>
            <tr>
              <th scope="col">Class and task</th>
              <StateHeaders />
            </tr>
          </thead>
          <tbody>
            {rows.map(({ name, queue }) => (
              <tr key={`${name} ${queue?.task}`}>
                <th scope="row">
                  <span class="path">
                    <a href={hrefOf({ page: 'list', name, query: {} })}>{name}</a>
                    {queue && <span class="muted"> / </span>}
                    {queue && (
                      <a href={hrefOf({ page: 'board', name, task: queue.task })} dir="auto">
                        {queue.task}
                      </a>
                    )}
                  </span>
                </th>
                {queue ? (
                  <StateCells className={name} task={queue.task} counts={queue.counts} />
                ) : (
                  <td class="muted" colspan={STATES.length}>
                    No task
                  </td>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
    </Card>
  );
}
