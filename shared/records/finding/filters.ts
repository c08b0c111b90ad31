import { type Field, isScalar, type ValueField } from '../../classes/context-class.ts';
import { type Access, scopedField } from '../access.ts';
import { parseExactJson } from '../exact-json.ts';
import { type InputPath, invalidAt } from '../input-path.ts';
import { isJsonText } from '../json-text.ts';
import { LIMITS } from '../limits.ts';
import { quote, Refusal } from '../refusal.ts';
import { slotOf } from '../slots.ts';
import { fieldDigest, typedValue } from '../values.ts';
import { TASK_STATES } from '../views/answers.ts';
import { mayReadMaximum } from '../views/record-view.ts';

export const OPERATORS = ['eq', 'in', 'gt', 'gte', 'lt', 'lte', 'contains', 'set', 'at_max'] as const;
export type Operator = (typeof OPERATORS)[number];

/** As an object, or as the text `field:value`. */
export type Where = { field: string; op?: Operator; value: unknown } | string;

/** The value has one of these digests. */
export interface Filter {
  slot: string;
  digests: string[];
}

/** shared/store/finding/filters.sql says what each kind means. */
export type ListFilter =
  | (Filter & { kind?: 'equal' | 'or_zero' })
  | { kind: 'range'; slot: string; bounds: [op: Operator, value: unknown][] }
  | { kind: 'element'; slot: string; values: unknown[] }
  | { kind: 'set'; slot: string; is_set: boolean }
  | { kind: 'at_max'; slot: string; is_at_max: boolean; max_by: string | undefined }
  | { kind: 'state'; field: string; states: string[] }
  | { kind: 'search'; slots: string[]; wanted: string[]; unwanted: string[] };

interface Term {
  field: Field;
  op: Operator;
  value: unknown;
  /** Where a part of the term is in the request. */
  at(part: 'field' | 'op' | 'value'): InputPath;
}

/** For claim-next: one filter a field. A record must pass them all, each by any one of its digests. */
export function planFilters(access: Access, where: Where[] = []): Filter[] {
  const terms = readTerms(access, where);
  const other = terms.find((term) => !isEquality(term));
  if (other) throw invalidAt(other.at('op'), `is ${quote(other.op)}, which only a list takes. Use "eq" or "in".`);
  const counter = terms.find(({ field }) => field.mode === 'counter');
  if (counter) throw invalidAt(counter.at('field'), 'names a counter, which only a list can filter by.');
  return byField(terms).map(equalFilter);
}

export function planListFilters(access: Access, where: Where[] = []): ListFilter[] {
  const terms = readTerms(access, where);
  const having = (...ops: Operator[]): Term[] => terms.filter(({ op }) => ops.includes(op));
  return [
    ...byField(terms.filter(isEquality)).map((same) =>
      same[0].field.mode === 'task'
        ? stateFilter(same)
        : same[0].field.mode === 'counter'
          ? counterFilter(same)
          : equalFilter(same),
    ),
    ...having('contains').map(elementFilter),
    ...byField(having('gt', 'gte', 'lt', 'lte')).map(rangeFilter),
    ...having('set').map(setFilter),
    ...having('at_max').map((term) => atMaxFilter(access, term)),
  ];
}

/** The field, if it has `index: true` and a type that can be put in order. */
export function orderedField(field: Field, at: InputPath): ValueField {
  if (!('type' in field) || !isScalar(field.type)) {
    throw invalidAt(
      at,
      `names ${quote(field.name)}, which has no order. Strings, numbers, booleans and times have one.`,
    );
  }
  return indexed(field, at);
}

function indexed(field: ValueField, at: InputPath): ValueField {
  if (field.index) return field;
  throw invalidAt(at, `names ${quote(field.name)}, which has no index. Add "index: true" to that field of the class.`);
}

const isEquality = ({ op }: Term): boolean => op === 'eq' || op === 'in';

type SameField = [Term, ...Term[]];

function byField(terms: Term[]): SameField[] {
  const groups = new Map<Field, SameField>();
  for (const term of terms) groups.get(term.field)?.push(term) ?? groups.set(term.field, [term]);
  return [...groups.values()];
}

/** An "in" comes back with its values as an array. */
function readTerms(access: Access, where: Where[]): Term[] {
  let values = 0;
  return where.map((given, index) => {
    const at: Term['at'] = (part) => ['where', index, part];
    const { field: name, op = 'eq', value: givenValue } = spelledOut(access, given, index);
    const field = scopedField(access, 'read', name, at('field'));
    const value = op === 'in' ? fromText(givenValue, at('value')) : givenValue;
    if (op === 'in' && !Array.isArray(value)) throw invalidAt(at('value'), 'must be an array for "in".');
    values += op === 'in' ? (value as unknown[]).length : 1;
    if (values > LIMITS.filters) throw invalidAt(['where'], `has more than ${LIMITS.filters} values.`);
    return { field, op, value, at };
  });
}

function spelledOut(access: Access, given: Where, index: number): Exclude<Where, string> {
  if (typeof given === 'string') return split(access, given, index);
  // A query's where.OP is split at its first colon, which may be a part of the name.
  const { field, op, value } = given;
  const mayBeCut = op !== undefined && typeof value === 'string' && !access.fields.has(field);
  return mayBeCut ? { op, ...split(access, `${field}:${value}`, index) } : given;
}

function split(access: Access, text: string, index: number): { field: string; value: string } {
  // A field's name may hold a colon too.
  const known = [...access.read].filter((name) => text.startsWith(`${name}:`));
  const colon = known.length > 0 ? Math.max(...known.map(({ length }) => length)) : text.indexOf(':');
  if (colon < 0) throw invalidAt(['where', index], `must have the form field:value, not ${quote(text)}.`);
  return { field: text.slice(0, colon), value: text.slice(colon + 1) };
}

function fromText(value: unknown, at: InputPath): unknown {
  return typeof value === 'string' && isJsonText(value) ? parseExactJson(value, at) : value;
}

const valuesOf = ({ op, value }: Term): unknown[] => (op === 'in' ? (value as unknown[]) : [value]);

function valueField({ field, at }: Term): ValueField {
  if ('type' in field) return field;
  throw invalidAt(at('field'), `names ${quote(field.name)}, which has no single value to compare.`);
}

function equalFilter(terms: SameField): Filter {
  const field = valueField(terms[0]);
  const values = terms.flatMap((term) =>
    valuesOf(term).map((value) => typedValue(field, value, term.at('value'), true)),
  );
  return { slot: slotOf(field), digests: [...new Set(values.map((value) => fieldDigest(field, value)))] };
}

/** A counter that is still at 0 has nothing stored. */
function counterFilter(terms: SameField): ListFilter {
  const filter = equalFilter(terms);
  return filter.digests.includes('0') ? { ...filter, kind: 'or_zero' } : filter;
}

function stateFilter(terms: SameField): ListFilter {
  for (const term of terms) {
    if (valuesOf(term).every((state) => TASK_STATES.some((known) => known === state))) continue;
    throw invalidAt(
      term.at('value'),
      `must be a state of the task ${quote(term.field.name)}: ${TASK_STATES.join(', ')}.`,
    );
  }
  return { kind: 'state', field: terms[0].field.name, states: [...new Set(terms.flatMap(valuesOf) as string[])] };
}

function rangeFilter(terms: SameField): ListFilter {
  const field = orderedField(terms[0].field, terms[0].at('field'));
  // An integer is well compared with 2.5.
  const compared: ValueField = field.type === 'integer' ? { ...field, type: 'number' } : field;
  const bounds = terms.map(({ op, value, at }): [Operator, unknown] => {
    const bound = typedValue(compared, value, at('value'), true);
    if (typeof bound !== 'string' || [...bound].length < LIMITS.sortedCharacters) return [op, bound];
    throw invalidAt(at('value'), `must have fewer than ${LIMITS.sortedCharacters} characters, to bound a range.`);
  });
  return { kind: 'range', slot: slotOf(field), bounds };
}

function elementFilter(term: Term): ListFilter {
  const field = valueField(term);
  if (field.type !== 'array') throw invalidAt(term.at('op'), `is "contains", but ${quote(field.name)} is no array.`);
  // Elements have no declared type, so the text 5 stands for "5" and for 5.
  const values = new Set([term.value]);
  try {
    values.add(fromText(term.value, term.at('value')));
  } catch {
    // It spells a number that no element can be, such as an id of twenty digits.
  }
  return { kind: 'element', slot: slotOf(indexed(field, term.at('field'))), values: [...values] };
}

function setFilter(term: Term): ListFilter {
  if (term.field.mode === 'counter') throw invalidAt(term.at('op'), 'is "set", but a counter always has a value.');
  return { kind: 'set', is_set: truthOf(term), slot: slotOf(valueField(term)) };
}

function atMaxFilter(access: Access, term: Term): ListFilter {
  const field = valueField(term);
  if (field.mode !== 'counter') throw invalidAt(term.at('op'), `is "at_max", but ${quote(field.name)} is no counter.`);
  if (!mayReadMaximum(access, field)) {
    throw new Refusal('FORBIDDEN', `The maximum of ${quote(field.name)} is in a field that you may not read.`);
  }
  return { kind: 'at_max', slot: slotOf(field), is_at_max: truthOf(term), max_by: field.maxBy };
}

function truthOf({ op, value, at }: Term): boolean {
  const truth = fromText(value, at('value'));
  if (typeof truth !== 'boolean') throw invalidAt(at('value'), `must be true or false for "${op}".`);
  return truth;
}
