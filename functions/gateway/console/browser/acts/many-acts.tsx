import type {
  ChangedTasks,
  ClassClient,
  ContextRecord,
  ListOptions,
} from '../../../../../clients/typescript/src/index.ts';
import { inOwnDirection, listed } from '../format.ts';
import type { State } from '../task-states.ts';
import type { ManyAct, PartOptions, Verb } from './many-dialog.tsx';
import { leavesDoubt } from './use-sending.ts';

const CALLS_A_BATCH = 100;
const MOST_NAMED = 10;

/** The states in which each act is offered. */
export const STATES_FOR: Record<Verb, State[]> = {
  Retry: ['failed'],
  Reopen: ['cancelled', 'done'],
  Cancel: ['blocked', 'ready', 'delayed', 'held', 'waiting', 'failed'],
};
export const VERBS = Object.keys(STATES_FOR) as Verb[];

export interface Matching extends Pick<ListOptions, 'where' | 'prefix'> {
  task: string;
  state: State;
  /** The whole text of a group of errors. */
  error?: string;
}

/** On all tasks that match when their turn comes. */
export function matchingAct(verb: Verb, { task, state, ...filters }: Matching): ManyAct {
  const { where, prefix, error } = filters;
  const hasFilters = Object.keys(where ?? {}).length > 0 || prefix !== undefined;
  function change(records: ClassClient, more: object): Promise<ChangedTasks> {
    const options = { ...filters, exact: error === undefined ? undefined : true, ...more };
    return verb === 'Cancel'
      ? records.cancelMany(task, state as 'failed', options)
      : records.reopenMany(task, state as 'failed', options);
  }
  return {
    verb,
    title: `${verb} the ${state} tasks of ${inOwnDirection(task)}`,
    which: (
      <div>
        {error !== undefined && <p class="value json">{error}</p>}
        <p class="muted">
          Every one that is {state}
          {error !== undefined && ' with this error'}
          {hasFilters && " and passes the list's filters"}. Any more that match while this runs are included.
        </p>
      </div>
    ),
    canResume: verb !== 'Cancel' && state !== 'done',
    async count(records, signal) {
      if (!hasFilters && error === undefined) return (await records.counts(task, { signal })).counts[state];
      let count = 0;
      for (let cursor: string | null | undefined; cursor !== null; ) {
        const page = await change(records, { dry_run: true, cursor, signal });
        count += page.changed;
        cursor = page.next_cursor;
      }
      return count;
    },
    changePart: change,
  };
}

/** On these records, each only if its task is still as the person saw it. */
export function selectionAct(verb: Verb, task: string, seen: ContextRecord[], onFinished: () => void): ManyAct {
  const isResumable = (record: ContextRecord): boolean => verb !== 'Cancel' && record.fields[task]?.state !== 'done';

  async function changePart(records: ClassClient, options: PartOptions): Promise<ChangedTasks> {
    const { cursor = '0', evidence, resume, idempotency_key } = options;
    const end = Number(cursor) + CALLS_A_BATCH;
    const part = seen.slice(Number(cursor), end);
    const calls = part.map((record) => {
      const call = { id: record.id, field: task, version: record.fields[task]?.version ?? 0, evidence };
      if (verb === 'Cancel') return { operation: 'cancel' as const, ...call };
      return { operation: 'reopen' as const, ...call, resume: isResumable(record) ? resume : undefined };
    });
    const results = await records.batch(calls, { idempotency_key });
    const refused = part.flatMap(({ id }, index) => {
      const error = results[index]?.error;
      if (leavesDoubt(error)) throw error;
      return error ? { id, code: error.code, message: error.message } : [];
    });
    return { changed: part.length - refused.length, refused, next_cursor: end < seen.length ? String(end) : null };
  }
  return {
    verb,
    title: `${verb} ${inOwnDirection(task)} of the selected records`,
    which: (
      <p class="muted">
        {listed(seen.slice(0, MOST_NAMED).map(({ id }) => id))}
        {seen.length > MOST_NAMED && ' and more'}
      </p>
    ),
    canResume: seen.some(isResumable),
    count: async () => seen.length,
    changePart,
    onFinished,
  };
}
