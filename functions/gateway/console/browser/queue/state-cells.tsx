import type { TaskCounts } from '../../../../../clients/typescript/src/index.ts';
import { numberText } from '../format.ts';
import type { View } from '../parts/view.ts';
import { type Filter, hrefOf } from '../route.ts';
import { STATES, type State } from '../task-states.ts';

/** The list of the records whose task is in one state. */
export function stateHref(className: string, task: string, state: State, more: Filter[] = []): string {
  const where: Filter[] = [{ field: task, op: 'eq', text: state }, ...more];
  return hrefOf({ page: 'list', name: className, query: { where, order_by: '@created' } });
}

export function StateHeaders(): View {
  return (
    <>
      {STATES.map((state) => (
        <th key={state} scope="col">
          {state}
        </th>
      ))}
    </>
  );
}

interface StateCellsProps {
  className: string;
  task: string;
  counts: TaskCounts['counts'];
  /** What else chooses the records that were counted. */
  where?: Filter[];
}

export function StateCells({ className, task, counts, where }: StateCellsProps): View {
  return (
    <>
      {STATES.map((state) => (
        <td key={state} class={state === 'failed' ? 'muted failures' : 'muted'}>
          {counts[state] > 0 ? <a href={stateHref(className, task, state, where)}>{numberText(counts[state])}</a> : '0'}
        </td>
      ))}
    </>
  );
}
