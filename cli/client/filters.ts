import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../clients/typescript/src/error.ts';
import type { ClassClient, FieldDescription } from '../../clients/typescript/src/index.ts';
import { parseAssignment, typedValue } from './assignments.ts';
import { notice } from './output.ts';

export interface FilterFlags {
  where?: string[];
  namespace?: string;
}

type Filter = { field: string; value: unknown };

/** The conditions that the flags give, each typed by its field. */
export async function readFilters(records: ClassClient, flags: FilterFlags): Promise<Filter[]> {
  const { where = [] } = flags;
  if (where.length === 0) return [];
  const fields = await fieldsOf(records, flags);
  return where.map(parseAssignment).map((assignment) => {
    const field = fields.get(assignment.name);
    const filter = { field: assignment.name, value: typedValue(assignment, field?.type) };
    if (field) warnOutsideEnum(filter, field);
    return filter;
  });
}

/** A deleted class has no description. The gateway then types each text by its field. */
async function fieldsOf(records: ClassClient, { namespace }: FilterFlags): Promise<Map<string, FieldDescription>> {
  if (namespace !== undefined) return new Map();
  try {
    return new Map(Object.entries((await records.describe()).fields));
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return new Map();
    throw error;
  }
}

/** Such a value is most likely misspelt. It is not refused, since older records may hold it. */
function warnOutsideEnum({ field, value }: Filter, { type, enum: members }: FieldDescription): void {
  if (!members) return;
  const wanted = Array.isArray(value) && type !== 'array' ? value : [value];
  for (const each of wanted) {
    if (members.some((member) => isDeepStrictEqual(member, each))) continue;
    const allowed = members.map((member) => JSON.stringify(member)).join(', ');
    notice(`Warning: ${JSON.stringify(each)} is not in the enum of ${field}, which is ${allowed}.`);
  }
}
