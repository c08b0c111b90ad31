import type { ContextClass } from '../../classes/context-class.ts';
import { type Author, type EventBody, slotOf } from '../../records/slots.ts';
import { counterSlots } from '../../records/views/record-view.ts';
import type { WritePlan } from '../../records/writing/plan-writes.ts';
import { checkingGrants, defineRoutine, type Routine } from '../calls/routine.ts';
import type { ContentArgs, RecordRow } from './reads.ts';

export interface Written {
  /** In the order of the writes. */
  versions: number[];
  at: string;
}

export interface CreationArgs
  extends Pick<WritePlan, 'writes' | 'has_adds' | 'dependencies' | 'grants' | 'needed_roles'> {
  content: ContentArgs;
  /** The JSON of the `create` event. */
  event: string;
  /** The class's task fields. */
  tasks: string[];
  /** Those of them that start as done, and the JSON of their event. */
  done?: string[];
  done_event?: string;
  /** Seconds. */
  ttl: number | undefined;
  archives: boolean;
}

/** `slots` are those that the answer is to show. */
export function creationArgs(spec: ContextClass, author: Author, plan: WritePlan, slots: string[]): CreationArgs {
  const tasks = spec.fields.filter((field) => field.mode === 'task');
  // A new record's tasks are ready, unless they depend on something.
  const mayNotBeReady = tasks.some(
    (task) => (task.dependsOn ?? task.after ?? task.when ?? task.notBeforeBy ?? task.deadlineBy) !== undefined,
  );
  return {
    writes: plan.writes,
    has_adds: plan.has_adds,
    dependencies: plan.dependencies,
    grants: plan.grants,
    needed_roles: plan.needed_roles,
    event: JSON.stringify({ action: 'create', ...author } satisfies EventBody),
    tasks: tasks.map(({ name }) => name),
    ttl: spec.ttl?.seconds,
    archives: spec.ttl?.archive ?? false,
    content: {
      slots,
      with_tasks: mayNotBeReady,
      grants: plan.grants,
      counters: counterSlots(spec.fields.filter((field) => slots.includes(slotOf(field)))),
    },
  };
}

export const writeRecord: Routine<WritePlan, Written> = defineRoutine('write_records', 'record');
/** Its result stays a row, since `confirm` may give the same one to a retry. */
export const addRecord: Routine<CreationArgs, RecordRow> = checkingGrants(defineRoutine('create_records', 'id'));
