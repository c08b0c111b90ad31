import type { TaskStateName } from '../../records/answers.ts';
import { defineRoutine, type Routine } from './routine.ts';

export interface StoredCounts {
  counts: Partial<Record<TaskStateName, number>>;
  oldest_ready_at: string | null;
}

export const tallyTasks: Routine<{ field: string }, StoredCounts> = defineRoutine('count_tasks', 'alone');
