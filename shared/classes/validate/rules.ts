import { type Field, isPlainValue, type TaskField, type ValueField } from '../context-class.ts';
import { type Keys, namesOf, quote, type SpecValue } from '../spec-value.ts';

/** Every declared name, with undefined for a field too broken to have a mode. */
export type DeclaredFields = Map<string, Field | undefined>;

const MOST_ATTEMPTS = 1_000_000;
/** A write must name each of them as a premise, and a call has at most this many. */
export const MOST_RELIED_ON = 128;

export const TASK_RULE_KEYS = {
  priorityBy: 'For a task: an integer or number field. The highest is offered first, and an unset one is 0.',
  dependsOn: 'For a task: an array field with the ids of records on which this task must be done first.',
  after: 'For a task: tasks of the same record that must be done first.',
  maxAttempts: `For a task: the number of failures after which it is \`failed\`, at most ${MOST_ATTEMPTS}. Default: no limit.`,
  backoff: 'For a task: the delay after its first failure. It doubles with each, up to an hour.',
};

/** Adds to the fields the keys that schedule tasks and that tie values to one another. */
export function validateRules(entries: [string, SpecValue][], declared: DeclaredFields): void {
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (!field) continue;
    if (field.mode === 'task') addTaskRules(field, spec, declared);
    else refuseKeys(spec, TASK_RULE_KEYS, 'only a task field has');
    if (isPlainValue(field)) addReliesOn(field, spec.at('reliesOn'), declared);
    else refuseKeys(spec, ['reliesOn'], 'only a versioned or soft field has');
  }
  const specs = new Map(entries);
  for (const key of ['after', 'reliesOn'] as const) {
    const linksOf = (name: string): string[] =>
      (declared.get(name) as Partial<Record<typeof key, string[]>> | undefined)?.[key] ?? [];
    const circle = findCircle(declared, linksOf);
    if (!circle) continue;
    const first = specs.get(circle[0] ?? '');
    first?.at(key).error(`makes a circle: ${circle.map(quote).join(' -> ')}`);
  }
}

export function refuseKeys(spec: SpecValue, keys: Keys, problem: string): void {
  for (const key of namesOf(keys)) if (spec.at(key).present) spec.at(key).error(`${problem} ${key}`);
}

function addTaskRules(task: TaskField, spec: SpecValue, declared: DeclaredFields): void {
  const isNumeric = (field: Field): boolean => isPlainValue(field) && ['integer', 'number'].includes(field.type);
  const isArray = (field: Field): boolean => 'type' in field && field.type === 'array';
  const isTask = (field: Field): boolean => field.mode === 'task';

  const priorityBy = fieldName(spec.at('priorityBy'), declared, isNumeric, 'an integer or number field');
  const dependsOn = fieldName(spec.at('dependsOn'), declared, isArray, 'an array field');
  const after = fieldNames(spec.at('after'), declared, isTask, 'a task field');
  const maxAttempts = spec.at('maxAttempts').wholeNumber(MOST_ATTEMPTS);
  const backoff = spec.at('backoff').duration();
  if (priorityBy !== undefined) task.priorityBy = priorityBy;
  if (dependsOn !== undefined) task.dependsOn = dependsOn;
  if (after.length > 0) task.after = after;
  if (maxAttempts !== undefined) task.maxAttempts = maxAttempts;
  if (backoff) task.backoffSeconds = backoff.seconds;
}

function addReliesOn(field: ValueField, spec: SpecValue, declared: DeclaredFields): void {
  const names = fieldNames(
    spec,
    declared,
    (named) => isPlainValue(named) || named.mode === 'append',
    'a value or append field',
  );
  if (names.length > MOST_RELIED_ON) spec.error(`names more than ${MOST_RELIED_ON} fields`);
  else if (names.length > 0) field.reliesOn = names;
}

export function counterProblem(name: string): string {
  return `${quote(name)} is a counter, which no rule can name`;
}

type Fits = (field: Field) => boolean;

export function fieldName(spec: SpecValue, declared: DeclaredFields, fits: Fits, what: string): string | undefined {
  const isDeclared = typeof spec.value === 'string' && declared.has(spec.value);
  if (!isDeclared) return spec.present ? spec.oneOf([...declared.keys()], 'a field') : spec.text();
  const name = String(spec.value);
  const field = declared.get(name);
  if (!field || fits(field)) return name;
  return spec.error(field.mode === 'counter' ? counterProblem(name) : `${quote(name)} is not ${what}`);
}

function fieldNames(list: SpecValue, declared: DeclaredFields, fits: Fits, what: string): string[] {
  return [...new Set(list.items().flatMap((item) => fieldName(item, declared, fits, what) ?? []))];
}

/** The names along a circle of these links, with the first again at the end. */
export function findCircle(declared: DeclaredFields, linksOf: (name: string) => string[]): string[] | undefined {
  const cleared = new Set<string>();
  for (const start of declared.keys()) {
    // Depth first, with a list in place of recursion: a class may chain thousands of fields.
    const path = [{ name: start, unvisited: [...linksOf(start)] }];
    const onPath = new Set([start]);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const next = step.unvisited.pop();
      if (next === undefined) {
        cleared.add(step.name);
        onPath.delete(step.name);
        path.pop();
      } else if (onPath.has(next)) {
        const names = [...onPath];
        return [...names.slice(names.indexOf(next)), next];
      } else if (!cleared.has(next)) {
        onPath.add(next);
        path.push({ name: next, unvisited: [...linksOf(next)] });
      }
    }
  }
  return undefined;
}
