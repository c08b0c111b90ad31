import { type Field, isPlainValue, type ValueField } from '../context-class.ts';
import type { SpecValue } from '../spec-value.ts';
import { type DeclaredFields, fieldName, refuseKeys } from './rules.ts';

export const COUNTER_KEYS = {
  max: 'For a counter: its maximum.',
  maxBy:
    "For a counter: an integer field that holds this record's maximum. While that is unset, `max` holds, or else 0.",
};

/** Adds their maximum to the counters. */
export function validateCounters(entries: [string, SpecValue][], declared: DeclaredFields): void {
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (field?.mode === 'counter') addMaximum(field, spec, declared);
    else if (field) refuseKeys(spec, COUNTER_KEYS, 'only a counter has');
  }
}

function addMaximum(counter: ValueField, spec: SpecValue, declared: DeclaredFields): void {
  const isInteger = (field: Field): boolean => isPlainValue(field) && field.type === 'integer';
  const max = spec.at('max').wholeNumber(Number.MAX_SAFE_INTEGER, 0);
  const maxBy = fieldName(spec.at('maxBy'), declared, isInteger, 'a versioned or soft integer field');
  if (max !== undefined) counter.max = max;
  if (maxBy !== undefined) counter.maxBy = maxBy;
}
