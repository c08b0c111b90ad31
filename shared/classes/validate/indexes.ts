import { type Field, isScalar } from '../context-class.ts';
import type { SpecValue } from '../spec-value.ts';
import type { DeclaredFields } from './rules.ts';

/** The stemmers that every Postgres from 15 on has. `simple` leaves words as they are. */
const SEARCH_LANGUAGES = [
  ...['simple', 'arabic', 'armenian', 'basque', 'catalan', 'danish', 'dutch', 'english', 'finnish', 'french'],
  ...['german', 'greek', 'hindi', 'hungarian', 'indonesian', 'irish', 'italian', 'lithuanian', 'nepali', 'norwegian'],
  ...['portuguese', 'romanian', 'russian', 'serbian', 'spanish', 'swedish', 'tamil', 'turkish', 'yiddish'],
];
/** Each one adds to the cost of a creation, or of a search. */
const MOST_INDEXED_FIELDS = 32;

export const INDEX_KEYS = {
  index: `With \`true\`, lists can order by this value, and filter by a range or an element. At most ${MOST_INDEXED_FIELDS} fields, and no object.`,
  search: `With \`true\`, lists can search the text of this string or append field. At most ${MOST_INDEXED_FIELDS} fields.`,
};

/** Adds `index` and `search` to the fields that ask for them. */
export function validateIndexes(entries: [string, SpecValue][], declared: DeclaredFields): void {
  for (const [name, spec] of entries) {
    const field = declared.get(name);
    if (field) validateIndex(field, spec);
  }
  for (const key of Object.keys(INDEX_KEYS)) {
    const [, excess] = entries.filter(([, spec]) => spec.at(key).value === true)[MOST_INDEXED_FIELDS] ?? [];
    excess?.at(key).error(`at most ${MOST_INDEXED_FIELDS} fields of a class can have it`);
  }
}

function validateIndex(field: Field, spec: SpecValue): void {
  const [index, search] = [spec.at('index'), spec.at('search')];
  if (index.flag()) {
    if ('type' in field && (isScalar(field.type) || field.type === 'array')) field.index = true;
    else index.error('only a string, number, integer, boolean, time or array field can have an index');
  }
  if (search.flag()) {
    if (field.mode === 'append' || ('type' in field && field.type === 'string')) field.search = true;
    else search.error('only a string or append field can be searched');
  }
}

export function validateSearchLanguage(language: SpecValue, declared: DeclaredFields): string | undefined {
  const isUsed = [...declared.values()].some((field) => field && 'search' in field);
  if (language.present && !isUsed) language.warn('has no effect: no field has "search: true"');
  return language.oneOf(SEARCH_LANGUAGES, 'a search language');
}
