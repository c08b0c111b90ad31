import type { FieldDescription } from '../../../../../clients/typescript/src/index.ts';
import { findInexact } from '../../../../../shared/records/exact-json.ts';
import { jsonFault } from './scan-json.ts';

type FieldType = FieldDescription['type'];

const KINDS: Partial<Record<FieldType, { words: string; fits(value: unknown): boolean }>> = {
  integer: { words: 'a whole number', fits: Number.isInteger },
  number: { words: 'a number', fits: (value) => typeof value === 'number' },
  boolean: { words: 'true or false', fits: (value) => typeof value === 'boolean' },
  array: { words: 'a list in JSON, such as ["a", "b"]', fits: Array.isArray },
  object: {
    words: 'an object in JSON, such as {"a": 1}',
    fits: (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  },
};

/** The value that a person typed for a field. Throws, in words for that person, if it is not of the field's type. */
export function typedValue(name: string, type: FieldType, text: string): unknown {
  const kind = KINDS[type];
  if (!kind) return text;
  const json = type === 'integer' || type === 'number' ? numberAsJson(text) : text;
  const fault = jsonFault(json);
  const isMeantAsJson = /^\s*[[{]/.test(text) && (type === 'array' || type === 'object');
  const value = fault && !isMeantAsJson ? undefined : jsonValue(name, json);
  if (!kind.fits(value)) {
    throw new Error(`${name} takes ${kind.words}${text.length > 40 ? '' : `, and “${text}” is not that`}.`);
  }
  return value;
}

/** Throws, in words for a person, if the text is not JSON. */
export function jsonValue(name: string, json: string): unknown {
  const fault = jsonFault(json);
  if (fault) throw new Error(`${name} takes JSON. ${fault}`);
  // JSON.parse would change some text in silence, such as a number with too many digits.
  const inexact = findInexact(json);
  if (inexact) throw new Error(`That cannot be stored as you typed it: it ${inexact.problem}`);
  return JSON.parse(json);
}

/** The text from which `typedValue` gives this value. */
export function textOf(type: FieldType, value: unknown): string {
  if (value === undefined) return '';
  return (type === 'string' || type === 'time') && typeof value === 'string' ? value : JSON.stringify(value, null, 2);
}

/** People write `.5`, `+5`, `5.` and `007`, none of which JSON takes. */
function numberAsJson(text: string): string {
  const parts = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(text.trim());
  if (!parts) return text;
  const [, minus = '', whole, fraction, exponent = ''] = parts;
  return `${minus}${whole || 0}${fraction ? `.${fraction}` : ''}${exponent}`;
}
