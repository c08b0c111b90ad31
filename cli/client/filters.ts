import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../clients/typescript/src/error.ts';
import type { ClassClient, FieldDescription, Operator } from '../../clients/typescript/src/index.ts';
import { type Assignment, parseAssignment, typedValue } from './assignments.ts';
import { notice } from './output.ts';

export interface FilterFlags {
  where?: string[];
  contains?: string[];
  set?: string[];
  unset?: string[];
  atMax?: string[];
  namespace?: string;
}

type Filter = { field: string; value: unknown } | { field: string; op: Operator; value: unknown };
type Fields = Map<string, FieldDescription>;

const OPERATORS = new Map<string, Operator>([
  ['>', 'gt'],
  ['>=', 'gte'],
  ['<', 'lt'],
  ['<=', 'lte'],
]);

/** The conditions that the flags give, each typed by its field. */
export async function readFilters(records: ClassClient, flags: FilterFlags): Promise<Filter[]> {
  const { where = [], contains = [], set = [], unset = [], atMax = [] } = flags;
  const fields: Fields = where.length > 0 ? await fieldsOf(records, flags) : new Map();
  return [
    ...where.map((argument) => comparison(argument, fields) ?? equality(parseAssignment(argument), fields)),
    ...contains.map(parseAssignment).map((each) => ({
      field: each.name,
      op: 'contains' as const,
      value: typedValue(each, 'string'),
    })),
    ...set.map((field) => ({ field, op: 'set' as const, value: true })),
    ...unset.map((field) => ({ field, op: 'set' as const, value: false })),
    ...atMax.map((field) => ({ field, op: 'at_max' as const, value: true })),
  ];
}

/** A deleted class has no description. The gateway then types each text by its field. */
async function fieldsOf(records: ClassClient, { namespace }: FilterFlags): Promise<Fields> {
  if (namespace !== undefined) return new Map();
  try {
    return new Map(Object.entries((await records.describe()).fields));
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return new Map();
    throw error;
  }
}

/** Reads `severity>=3` and the like, unless a field has such a sign in its name. */
function comparison(argument: string, fields: Fields): Filter | undefined {
  const [, name, sign = '', text = ''] = /^([^=<>]+)([<>]=?)(.*)$/s.exec(argument) ?? [];
  const op = OPERATORS.get(sign);
  if (name === undefined || !op || fields.has(argument.split(/:?=/)[0] ?? '')) return undefined;
  return { field: name, op, value: typedValue({ name, text, isJson: false }, fields.get(name)?.type) };
}

function equality(assignment: Assignment, fields: Fields): Filter {
  const field = fields.get(assignment.name);
  if (!field && fields.has(assignment.name.replace(/!$/, ''))) {
    throw new Error('--where has no "!=". Give each value that should match, with a --where of its own.');
  }
  const filter = { field: assignment.name, value: typedValue(assignment, field?.type) };
  if (!field) return filter;
  const { value } = filter;
  const isAnyOf = Array.isArray(value) && field.type !== 'array';
  warnOutsideEnum(filter.field, isAnyOf ? value : [value], field);
  return isAnyOf ? { ...filter, op: 'in' } : filter;
}

/** Such a value is most likely misspelt. It is not refused, since older records may hold it. */
function warnOutsideEnum(field: string, wanted: unknown[], { enum: members, type }: FieldDescription): void {
  // A time has many spellings.
  if (!members || type === 'time') return;
  for (const each of wanted) {
    if (members.some((member) => isDeepStrictEqual(member, each))) continue;
    const allowed = members.map((member) => JSON.stringify(member)).join(', ');
    notice(`Warning: ${JSON.stringify(each)} is not in the enum of ${field}, which is ${allowed}.`);
  }
}
