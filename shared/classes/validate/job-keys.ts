import { isPlainValue, type ValueField } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { type DeclaredFields, findCircle, refuseKeys } from './rules.ts';
import { addTaskConditions, CONDITION_KEYS } from './task-conditions.ts';
import { addTaskLimits, LIMIT_KEYS } from './task-limits.ts';
import { addTaskUpstreams } from './task-upstreams.ts';

const TASK_KEYS = {
  ...LIMIT_KEYS,
  ...CONDITION_KEYS,
  upstreams:
    'For a task: the outside APIs that its holder may call, each with the counter that pays, as in `{ model: { counter: spent } }`.',
};

export const JOB_KEYS = {
  immutable:
    'With `true`, the value is set when the record is created, or never. It cannot go with `fencedBy` or `reliesOn`.',
  ...TASK_KEYS,
};

/** Adds `immutable`, and the limits and conditions of tasks. The fields must have their fences and rules by now. */
export function validateJobKeys(entries: [string, SpecValue][], declared: DeclaredFields): void {
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (!field) continue;
    if (isPlainValue(field)) addImmutable(field, spec.at('immutable'));
    else refuseKeys(spec, ['immutable'], 'only a versioned or soft field can be');
    if (field.mode !== 'task') refuseKeys(spec, TASK_KEYS, 'only a task field has');
  }
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (field?.mode !== 'task') continue;
    addTaskLimits(field, spec, declared);
    addTaskConditions(field, spec, declared);
    addTaskUpstreams(field, spec.at('upstreams'), declared);
  }
  refuseStalemate(new Map(entries), declared);
}

function addImmutable(field: ValueField, spec: SpecValue): void {
  if (!spec.flag()) return;
  field.immutable = true;
  if (field.type === 'file') spec.error('cannot go with the type file: a file is uploaded to a record that exists');
  if (field.reliesOn) spec.error('cannot go with reliesOn, which unsets the value when another field changes');
  if (field.fencedBy !== undefined) {
    spec.error('cannot go with fencedBy: the value is set when the record is created, before any task is held');
  }
}

/** A task waits for its `when` fields, a fenced field for its task, and a task for those that it comes `after`. */
function refuseStalemate(specs: Map<string, SpecValue>, declared: DeclaredFields): void {
  const circle = findCircle(declared, (name) => {
    const field = declared.get(name);
    if (field?.mode !== 'task') return field?.fencedBy === undefined ? [] : [field.fencedBy];
    return [...(field.after ?? []), ...(field.when ?? []).map((condition) => condition.field)];
  });
  // A circle of `after` alone has its own error.
  const place = circle?.findLastIndex((name, index) => index > 0 && declared.get(name)?.mode !== 'task') ?? -1;
  const [task, field] = circle && place > 0 ? circle.slice(place - 1) : [];
  if (!circle || task === undefined || field === undefined) return;
  const problem = `${quote(field)} is fenced by a task that cannot run until it is set`;
  specs
    .get(task)
    ?.at('when')
    .at(field)
    .error(`${problem}: ${circle.map(quote).join(' -> ')}`);
}
