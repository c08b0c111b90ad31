import { type Field, hasType, type TaskField, type ValueField } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { counterProblem, type DeclaredFields, fieldName } from './rules.ts';
import { validateValue } from './value.ts';

const COMPARED_TYPES = ['string', 'number', 'integer', 'boolean'];
/** A write to any of them reads them all. */
const MOST_CONDITIONS = 32;

export const CONDITION_KEYS = {
  notBeforeBy: 'For a task: a time field. Until that time the task is `delayed`.',
  deadlineBy: 'For a task: a time field. From that time an open task is `failed`.',
  timeout: 'For a task: the longest that one claim lasts, however often it is renewed.',
  when: `For a task: up to ${MOST_CONDITIONS} string, number, integer or boolean fields, each with the values that let it run, as in \`{ approval: [approved] }\`.`,
};

/** Adds the keys that say when a task may run, and for how long. */
export function addTaskConditions(task: TaskField, spec: SpecValue, declared: DeclaredFields): void {
  const isTime = (field: Field): boolean => 'type' in field && field.type === 'time';
  const notBeforeBy = fieldName(spec.at('notBeforeBy'), declared, isTime, 'a field of type time');
  const deadlineBy = fieldName(spec.at('deadlineBy'), declared, isTime, 'a field of type time');
  const timeout = spec.at('timeout').duration();
  const when = validateWhen(spec.at('when'), declared);
  if (notBeforeBy !== undefined) task.notBeforeBy = notBeforeBy;
  if (deadlineBy !== undefined) task.deadlineBy = deadlineBy;
  if (timeout) task.timeoutSeconds = timeout.seconds;
  if (when.length > 0) task.when = when;

  if (deadlineBy !== undefined && deadlineBy === notBeforeBy) {
    spec.at('deadlineBy').error('names the same field as notBeforeBy, so the task would fail as soon as it may start');
  }
}

function validateWhen(when: SpecValue, declared: DeclaredFields): NonNullable<TaskField['when']> {
  const entries = when.entries();
  if (entries.length === 0 && hasType(when.value, 'object')) when.error('needs at least one field');
  if (entries.length > MOST_CONDITIONS) when.error(`names more than ${MOST_CONDITIONS} fields`);
  return entries.flatMap(([name, spec]) => {
    const field = spec.isKeyAmong(declared, 'a field') ? declared.get(name) : undefined;
    if (!field) return [];
    if (field.mode === 'task') return spec.error(`${quote(name)} is a task: to wait for it, use "after"`) ?? [];
    if (field.mode === 'counter') return spec.error(counterProblem(name)) ?? [];
    if (field.mode === 'append' || !COMPARED_TYPES.includes(field.type)) {
      return spec.error(`${quote(name)} is not a string, number, integer or boolean field`) ?? [];
    }
    return { field: name, values: validateAllowedValues(spec, field) };
  });
}

function validateAllowedValues(spec: SpecValue, field: ValueField): unknown[] {
  const members = Array.isArray(spec.value) ? spec.items() : spec.present ? [spec] : [];
  if (members.length === 0) spec.error('needs at least one value that lets the task run');
  for (const member of members) validateValue(member, field);
  return [...new Set(members.map(({ value }) => value))];
}
