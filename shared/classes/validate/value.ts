import { TIME_FORM } from '../../instant.ts';
import { isMapping } from '../../manifests/key-path.ts';
import { isAllowedByEnum, listEnum } from '../../records/values.ts';
import { hasType, type ValueField } from '../context-class.ts';
import { describe, isStorable, quotingAdvice, type SpecValue, UNSTORABLE } from '../spec-value.ts';

const DEEPEST_VALUE = 64;

/** Checks a value that the class itself gives for a field. */
export function validateValue(spec: SpecValue, field: Pick<ValueField, 'type' | 'enum'>): void {
  const { value } = spec;
  if (field.type === 'file') spec.error('cannot be given for a file, which gets its value by an upload');
  else if (!hasType(value, field.type)) {
    const wanted = field.type === 'time' ? TIME_FORM : `of type ${field.type}`;
    spec.error(`must be ${wanted}, not ${describe(value)}${field.type === 'string' ? quotingAdvice(value) : ''}`);
  } else if (isAllowedByEnum(field, value)) checkStorableValue(spec);
  else spec.error(`must be one of ${listEnum(field)}, not ${describe(value)}`);
}

export function checkStorableValue(spec: SpecValue, depth = 0): void {
  const { value } = spec;
  if (typeof value === 'string') spec.text();
  else if (typeof value === 'number') {
    // Past 2^53 the number that was read may not be the one that was written.
    if (!(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) spec.error('must be a finite number within ±9007199254740991');
  } else if (typeof value === 'object' && value !== null && depth >= DEEPEST_VALUE) {
    spec.error(`nests more than ${DEEPEST_VALUE} deep`);
  } else if (Array.isArray(value)) {
    for (const item of spec.items()) checkStorableValue(item, depth + 1);
  } else if (isMapping(value)) {
    for (const [key, child] of spec.entries()) {
      if (!isStorable(key)) child.error(`the key ${UNSTORABLE}`);
      checkStorableValue(child, depth + 1);
    }
  }
}
