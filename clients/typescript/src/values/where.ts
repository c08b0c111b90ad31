import type { Operator } from '../shape.ts';
import { byField, invalidRequest, type Query } from './encode.ts';
import { type Json, toJson } from './json.ts';

/** One condition, in the gateway's form or as the text `field:value`. Without `op` it asks for equality. */
export type Term = { field: string; op?: string; value: Json } | string;

const OPERATORS: Record<Operator, true> = {
  eq: true,
  in: true,
  gt: true,
  gte: true,
  lt: true,
  lte: true,
  contains: true,
  set: true,
  at_max: true,
};

/**
 * The terms of a `where`. A list leaves out a field that is `undefined`, as for an optional filter.
 * A change refuses one, since it would take or alter work that it was not meant for.
 */
export function toTerms(where: unknown, use: 'list' | 'change'): Term[] {
  if (Array.isArray(where)) {
    return where.map((term) => (typeof term === 'string' ? term : { ...term, value: wanted(term.field, term.value) }));
  }
  return byField(where || {}, 'where')
    .filter(([, value]) => use === 'change' || value !== undefined)
    .flatMap(([field, value]) => termsOn(field, value));
}

function wanted(field: string, value: unknown): Json {
  const path = `where.${field}`;
  if (value !== undefined && value !== null) return toJson(value, path);
  throw invalidRequest(path, `is ${value}. Give a value, or leave the field out to match every record.`);
}

/** A list means any of its values, whatever the field's type. An object of operators is comparisons. */
function termsOn(field: string, given: unknown): Term[] {
  const value = wanted(field, given);
  if (Array.isArray(value)) return [{ field, op: 'in', value: checked(field, value) }];
  const keys = typeof value === 'object' ? Object.keys(given as object) : [];
  if (keys.length === 0 || !keys.every((key) => Object.hasOwn(OPERATORS, key))) return [{ field, value }];
  const comparisons = value as Record<string, Json>;
  checked(field, Object.values(comparisons));
  return Object.entries(comparisons).map(([op, operand]) => ({ field, op, value: operand }));
}

function checked(field: string, values: Json[]): Json[] {
  if (values.length > 0 && !values.includes(null)) return values;
  throw invalidRequest(`where.${field}`, 'must have at least one value, and no null.');
}

/** The terms as the parameters of a URL. */
export function whereQuery(terms: Term[]): Query {
  const query: Record<string, string[]> = {};
  for (const term of terms) {
    const key = typeof term === 'string' || term.op === undefined ? 'where' : `where.${term.op}`;
    query[key] = [...(query[key] ?? []), termText(term)];
  }
  return query;
}

function termText(term: Term): string {
  if (typeof term === 'string') return term;
  return `${term.field}:${typeof term.value === 'string' ? term.value : JSON.stringify(term.value)}`;
}
