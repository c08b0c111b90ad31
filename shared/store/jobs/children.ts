import type { ChildView } from '../../records/views/job-answers.ts';
import type { Conditions } from '../../records/writing/premises.ts';
import { inRounds } from '../calls/rounds.ts';
import { checkingGrants, defineRoutine, type Routine, type RoutineCall } from '../calls/routine.ts';
import type { ContentArgs, RecordRow } from '../records/reads.ts';
import type { CreationArgs } from '../records/writes.ts';

export interface ChildArgs extends CreationArgs {
  class: number;
  id: string;
  /** Nobody else can be creating an id that the gateway has just made. */
  is_id_made: boolean;
  /** The task whose end its parent waits for. */
  field: string;
  /** The values that it takes from its parent, and for those with an enum, the digests that it allows. */
  slots: string[];
  filters: Record<string, string[]>;
}

export interface ChildrenArgs extends Pick<Conditions, 'fences'> {
  field: string;
  step: string;
  children: ChildArgs[];
}

/** The step of that name. If it was saved before, and by another kind of call, it has no mark. */
export interface ChildrenStep {
  value: string[];
  has_children?: true;
}

const create: Routine<object, ChildrenStep> = defineRoutine('create_children', 'record');

export function createChildren({ children, ...parent }: ChildrenArgs): RoutineCall<ChildrenStep> {
  const addresses = new Set(children.map((child) => `${child.class}/${child.id}`));
  // A limited role depends only on records that it sees, or that come to be with these.
  const withSiblings = ({ class: key, dependencies }: Pick<ChildArgs, 'class' | 'dependencies'>) =>
    dependencies?.map((one) => ({ ...one, siblings: one.ids.filter((id) => addresses.has(`${key}/${id}`)) }));
  const members = children.map(({ content: _unused, ...child }, index) => ({
    call: { ...child, dependencies: withSiblings(child), place: index + 1, routine: 'create_records', lock: 'id' },
    kind: String(child.class),
    locks: child.dependencies ? ['dependencies'] : [],
  }));
  return create({
    ...parent,
    event: JSON.stringify({ value: children.map(({ id }) => id), has_children: true } satisfies ChildrenStep),
    most: children.filter((child) => !child.is_id_made).length,
    children: inRounds(members, true).flatMap((round, index) => round.map(({ call }) => ({ ...call, round: index }))),
  });
}

export interface StoredChild {
  /** Its class's key. */
  class: number;
  id: string;
  task: string;
  has_ended: boolean;
  /** Null once it is gone. */
  record: RecordRow | null;
  overview?: { changed_at: string | null; parent_tasks: string[] };
}

export interface StoredChildren {
  children: StoredChild[];
  next: number | null;
  counts?: [classKey: number, task: string, state: ChildView['state'], count: number][];
}

export interface ListChildrenArgs {
  field: string;
  name: string | undefined;
  state: ChildView['state'] | undefined;
  overview: true | undefined;
  after: number;
  limit: number;
  /** It may claim or manage the task, and so read the children's ids in its steps. */
  is_holder: boolean;
  /** By class key. Children of other classes are left out. */
  classes: Record<number, { content: ContentArgs }>;
}

export const readChildren: Routine<ListChildrenArgs, StoredChildren> = checkingGrants(
  defineRoutine('list_children', 'alone'),
);
