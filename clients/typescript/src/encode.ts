import { SlateplaneError } from './error.ts';

type Pair = { field: string; value: unknown; expected_version?: number; evidence?: string };

/** A template tag that percent-encodes each name in a path. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return String.raw(parts, ...names.map(segment));
}

function segment(name: string): string {
  // A URL drops such a segment, and the call would reach another route.
  if (/^\.{0,2}$/.test(name) || /\p{Surrogate}/u.test(name)) {
    throw new SlateplaneError('INVALID_ID', `${JSON.stringify(name)} cannot be an id or a name.`);
  }
  return encodeURIComponent(name);
}

export function queryString(query: Record<string, string | number | boolean | string[] | undefined>): string {
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) {
    for (const item of [value ?? []].flat()) search.append(key, String(item));
  }
  return search.size > 0 ? `?${search}` : '';
}

/** Refuses the numbers that `JSON.stringify` would turn into null. */
export function exactJson(body: unknown): string {
  return JSON.stringify(body, (key, value: unknown) => {
    if (typeof value !== 'number' || Number.isFinite(value)) return value;
    throw new SlateplaneError('INVALID_VALUE', `${JSON.stringify(key)} is ${value}, which JSON cannot hold.`);
  });
}

/** Writes or filters in the gateway's form, from a list or from values by field. */
export function toPairs(given: object = []): Pair[] {
  if (Array.isArray(given)) return given;
  return Object.entries(given).flatMap(([field, value]) => (value === undefined ? [] : { field, value }));
}

export function filterText({ field, value }: Pair): string {
  return `${field}:${typeof value === 'string' ? value : exactJson(value)}`;
}
