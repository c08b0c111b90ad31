import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { ErrorGroups, TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, mayReopen, taskFields } from '../classes/class-view.ts';

export interface Queue extends TaskCounts {
  view: ClassView;
  task: string;
}

export interface Failures extends ErrorGroups {
  view: ClassView;
  task: string;
}

/** A class that the person has just lost does not keep the others from loading. */
export async function overClasses<Item>(
  views: ClassView[],
  load: (view: ClassView) => Promise<Item[]>,
): Promise<Item[]> {
  function unlessLost(error: unknown): Item[] {
    if (hasCode(error, 'NOT_FOUND')) return [];
    throw error;
  }
  return (await Promise.all(views.map((view) => load(view).catch(unlessLost)))).flat();
}

export function loadQueues(view: ClassView, signal: AbortSignal): Promise<Queue[]> {
  return Promise.all(
    taskFields(view).map(async ({ name: task }) => ({ view, task, ...(await view.records.counts(task, { signal })) })),
  );
}

/** Of the tasks that the person may retry. */
export function loadFailures(view: ClassView, signal: AbortSignal): Promise<Failures[]> {
  return Promise.all(
    taskFields(view)
      .filter(({ name }) => mayReopen(view, name))
      .map(async ({ name: task }) => ({ view, task, ...(await view.records.errors(task, { signal })) })),
  );
}
