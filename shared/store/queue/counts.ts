import type { Reach } from '../../records/grants.ts';
import type { TaskStateName } from '../../records/views/answers.ts';
import { checkingGrants, defineRoutine, type Routine } from '../calls/routine.ts';

export interface CountArgs {
  field: string;
  reach: Reach | undefined;
  /** For the counts of this many groups, after the one with the key `after`. */
  page?: number;
  after?: string;
}

export interface Counted {
  counts: Partial<Record<TaskStateName, number>>;
  claimable: number;
  /** Not for a caller with a reach, since others' claims count too. */
  recent_claims?: number | null;
}

export interface StoredCounts extends Counted {
  paused: boolean;
  oldest_ready_at: string | null;
  /** `last` is the key of the page's last group, if there may be more. */
  page: { groups: (Counted & { group: string | number | null })[]; last: string | null } | null;
}

export const readTaskCounts: Routine<CountArgs, StoredCounts> = checkingGrants(defineRoutine('count_tasks', 'alone'));
