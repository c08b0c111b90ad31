import type { WritePlan } from '../../records/plan-writes.ts';
import type { ContentArgs, RecordRow } from './reads.ts';
import { defineRoutine, type Routine } from './routine.ts';

export interface Written {
  /** In the order of the writes. */
  versions: number[];
  at: string;
}

export interface AddRecordArgs extends ContentArgs, Pick<WritePlan, 'writes' | 'dependencies'> {
  /** The JSON of the `create` event. */
  event: string;
  /** The class's task fields. */
  tasks: string[];
  /** Seconds. */
  ttl: number | undefined;
  archives: boolean;
}

const write: Routine<WritePlan, Written> = defineRoutine('write_record', 'run_changes');

export const writeRecord: typeof write = (plan) => {
  const { writes, checkpoints, dependencies } = plan;
  const repeatsSlot = writes.some(({ slot }, index) => writes.findIndex((other) => other.slot === slot) < index);
  return { ...write(plan), isUsual: !checkpoints && !dependencies && !repeatsSlot };
};

/** Its result stays a row, since `confirm` may give the same one to a retry. */
export const addRecord: Routine<AddRecordArgs, RecordRow> = defineRoutine('add_record', 'creations');
