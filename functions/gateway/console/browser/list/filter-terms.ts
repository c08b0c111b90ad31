import { typedValue } from '../acts/typed-text.ts';
import type { NamedField } from '../classes/class-view.ts';
import type { Filter, Operator } from '../route.ts';
import { STATES } from '../task-states.ts';

export const OPERATOR_WORDS: Record<Operator, string> = {
  eq: 'is',
  gt: 'is over',
  gte: 'is at least',
  lt: 'is under',
  lte: 'is at most',
  contains: 'contains',
  set: 'is set',
  at_max: 'is used up',
};

export const isYesOrNo = (op: Operator): boolean => op === 'set' || op === 'at_max';

/** Those that the gateway takes for this field. */
export function operatorsFor(field: NamedField, archived: boolean | undefined): Operator[] {
  if (field.mode === 'task') return ['eq'];
  if (field.type === 'file') return ['set'];
  if (field.mode === 'counter') {
    return archived ? ['eq'] : field.index ? ['eq', 'gte', 'gt', 'lte', 'lt', 'at_max'] : ['eq', 'at_max'];
  }
  if (!field.index || archived || field.type === 'object') return ['eq', 'set'];
  return field.type === 'array' ? ['contains', 'eq', 'set'] : ['eq', 'gte', 'gt', 'lte', 'lt', 'set'];
}

/** Throws, in words for a person, if the text does not suit the field. */
export function termOf(
  { field, op, text }: Filter,
  fields: NamedField[],
): { field: string; op: Operator; value: unknown } {
  if (isYesOrNo(op)) return { field, op, value: typedValue(`“${field} ${OPERATOR_WORDS[op]}”`, 'boolean', text) };
  const type = fields.find(({ name }) => name === field)?.type;
  if (type === 'task' && !STATES.some((state) => state === text)) {
    throw new Error(`${field} is a task, and “${text}” is no state of one. Choose from: ${STATES.join(', ')}.`);
  }
  return { field, op, value: type && op !== 'contains' ? typedValue(field, type, text) : text };
}

/** Several values of one field mean any of them, and all else must hold. Each group is one condition. */
export function conditionsOf(filters: Filter[]): Filter[][] {
  const groups = new Map<unknown, Filter[]>();
  for (const filter of filters) {
    const key = filter.op === 'eq' ? filter.field : filter;
    groups.set(key, [...(groups.get(key) ?? []), filter]);
  }
  return [...groups.values()];
}
