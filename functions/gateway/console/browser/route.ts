export const OPERATORS = ['eq', 'gt', 'gte', 'lt', 'lte', 'contains', 'set', 'at_max'] as const;
export type Operator = (typeof OPERATORS)[number];

/** `text` is the value as it was typed. */
export interface Filter {
  field: string;
  op: Operator;
  text: string;
}

export interface RecordQuery {
  prefix?: string;
  search?: string;
  where?: Filter[];
  order_by?: string;
  archived?: boolean;
  cursor?: string;
  /** How many records the pages before `cursor` held. */
  skipped?: number;
}

export interface FeedQuery {
  prefix?: string;
  field?: string;
}

export type ClassRoute =
  | { page: 'list'; name: string; query: RecordQuery }
  | { page: 'board' | 'queue'; name: string; task: string }
  | { page: 'activity'; name: string; query: FeedQuery }
  | { page: 'record'; name: string; id: string; archived?: boolean };

export type Route = { page: 'inbox' } | { page: 'classes' } | ClassRoute;

/** A route lives in the fragment, so that following a link never reloads the page, which would forget the token. */
export function hrefOf(route: Route): string {
  if (route.page === 'inbox') return '#/';
  if (route.page === 'classes') return '#/classes';
  const path = `#/classes/${encodeURIComponent(route.name)}`;
  switch (route.page) {
    case 'list':
      return path + searchOf(route.query);
    case 'board':
    case 'queue':
      return `${path}/${route.page}/${encodeURIComponent(route.task)}`;
    case 'activity':
      return `${path}/activity${searchOf(route.query)}`;
    case 'record':
      return `${path}/records/${encodeURIComponent(route.id)}${searchOf({ archived: route.archived })}`;
  }
}

/** An address that means nothing leads to the first page. */
export function parseRoute(hash: string): Route {
  if (/^#\/classes\/?$/.test(hash)) return { page: 'classes' };
  const [, path = '', search] = /^#\/classes\/([^?]+)(?:\?(.*))?$/.exec(hash) ?? [];
  const [name, section, item, ...rest] = decodeSegments(path);
  if (!name || rest.length > 0) return { page: 'inbox' };
  const given = new URLSearchParams(search);
  const query = queryOf(given);
  if (section === undefined) return { page: 'list', name, query };
  if (section === 'activity' && item === undefined) {
    return { page: 'activity', name, query: { prefix: query.prefix, field: given.get('field') || undefined } };
  }
  if ((section === 'board' || section === 'queue') && item) return { page: section, name, task: item };
  if (section === 'records' && item) return { page: 'record', name, id: item, archived: query.archived };
  return { page: 'inbox' };
}

function decodeSegments(path: string): string[] {
  try {
    return path.split('/').map(decodeURIComponent);
  } catch {
    return [];
  }
}

const keyOf = (op: Operator): string => (op === 'eq' ? 'where' : `where.${op}`);

// The first colon ends a field's name, so one in the name is escaped.
const escapeName = (name: string): string => name.replaceAll('%', '%25').replaceAll(':', '%3A');
const unescapeName = (name: string): string => name.replaceAll('%3A', ':').replaceAll('%25', '%');

function queryOf(given: URLSearchParams): RecordQuery {
  const where = [...given].flatMap(([key, term]): Filter[] => {
    const op = OPERATORS.find((each) => keyOf(each) === key);
    const [field = '', ...text] = term.split(':');
    return op ? [{ field: unescapeName(field), op, text: text.join(':') }] : [];
  });
  const text = (key: string): string | undefined => given.get(key) || undefined;
  return {
    prefix: text('prefix'),
    search: text('search'),
    where,
    order_by: text('order_by'),
    archived: text('archived') === 'true' || undefined,
    cursor: text('cursor'),
    skipped: Number(text('skipped')) || undefined,
  };
}

function searchOf({ where = [], ...rest }: RecordQuery & FeedQuery): string {
  const search = new URLSearchParams(where.map(({ field, op, text }) => [keyOf(op), `${escapeName(field)}:${text}`]));
  for (const [key, value] of Object.entries(rest)) if (value) search.set(key, String(value));
  return search.size > 0 ? `?${search}` : '';
}
