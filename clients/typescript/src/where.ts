import { byField, invalidRequest, type Query } from './encode.ts';
import { type Json, toJson } from './json.ts';
import type { FieldDescription } from './replies.ts';

/** One condition, in the gateway's form or as the text `field:value`. Without `op` it asks for equality. */
export type Term = { field: string; op?: string; value: Json } | string;

export type FieldTypes = Map<string, FieldDescription['type']>;

/**
 * The terms of a `where`. A list leaves out a field that is `undefined`, as for an optional filter.
 * A claim refuses one, since it would take work that it was not meant for.
 */
export function toTerms(where: unknown, use: 'list' | 'claim'): Term[] {
  const given: ({ field: string; value: unknown } | string)[] = Array.isArray(where)
    ? where
    : byField(where || {}, 'where')
        .filter(([, value]) => use === 'claim' || value !== undefined)
        .map(([field, value]) => ({ field, value }));
  return given.map((term) => {
    if (typeof term === 'string') return term;
    const path = `where.${term.field}`;
    if (term.value === undefined || term.value === null) {
      throw invalidRequest(path, `is ${term.value}. Give a value, or leave the field out to match every record.`);
    }
    return { ...term, value: toJson(term.value, path) };
  });
}

/** Whether the meaning of a term depends on the type of its field. */
export function needsType(term: Term): boolean {
  return typeof term !== 'string' && term.op === undefined && typeof term.value === 'object';
}

/**
 * Spells out a list of values, or comparisons such as `{ gte: 1, lt: 5 }`, as one term for each. For an array field a
 * list is one value, and so is an object for an object field.
 */
export function spellOut(term: Term, types: FieldTypes): Term[] {
  if (typeof term === 'string' || !needsType(term)) return [term];
  const { field, value } = term;
  const type = types.get(field);
  if (type === undefined || type === (Array.isArray(value) ? 'array' : 'object')) return [term];
  const terms = Array.isArray(value)
    ? value.map((member) => ({ field, value: member }))
    : Object.entries(value as Record<string, Json>).map(([op, operand]) => ({ field, op, value: operand }));
  if (terms.length === 0 || terms.some((each) => each.value === null)) {
    throw invalidRequest(`where.${field}`, 'must have at least one value, and no null.');
  }
  return terms;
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
