import * as v from 'valibot';
import type { Access } from '../../../shared/records/access.ts';
import { OPERATORS, type Operator } from '../../../shared/records/finding/filters.ts';
import { DEFAULT_PAGE, LIMITS } from '../../../shared/records/limits.ts';
import type { ArchiveArgs } from '../../../shared/store/records/reads.ts';

export const RECORD_PATH = '/v1/classes/{class}/records/{id}';

export function described<Schema extends v.GenericSchema>(schema: Schema, description: string): Schema {
  return v.pipe(schema, v.description(description)) as unknown as Schema;
}

export const version = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
export const className = described(v.string(), "The class's name.");
export const recordId = described(v.string(), "The record's id.");
export const evidence = v.optional(
  described(v.string(), 'What you relied on: a log line, a link, a measurement. Some fields require it.'),
);

export const writes = v.pipe(
  v.array(
    v.strictObject({
      field: v.string(),
      value: v.optional(
        described(v.unknown(), "Of the field's type. For an append field, one new entry: any JSON value."),
      ),
      unset: v.optional(described(v.boolean(), 'In place of value: take the value away.')),
      add: v.optional(described(v.number(), 'For a counter, in place of value: a whole number above 0.')),
      expected_version: v.optional(
        described(
          version,
          'The version you read. A versioned field needs it unless it was never set (0). Appends and adds ignore it.',
        ),
      ),
      evidence,
    }),
  ),
  v.maxLength(LIMITS.writes),
);

export const premises = v.optional(
  v.pipe(
    v.array(v.strictObject({ field: v.string(), version })),
    v.maxLength(LIMITS.premises),
    v.description(
      'The fields you relied on, with the versions you read. If one has moved, nothing is written. ' +
        'Name a task that you hold, with the version of your claim, so that nothing is written once the lease is lost.',
    ),
  ),
);

function terms<const Operators extends readonly Operator[]>(
  operators: Operators,
  meaning: string,
  description: string,
) {
  const op = v.optional(described(v.picklist(operators), meaning));
  return v.optional(
    v.pipe(
      v.array(v.union([v.strictObject({ field: v.string(), op, value: v.unknown() }), v.string()])),
      v.maxLength(LIMITS.filters),
      v.description(description),
    ),
  );
}

const ALL_MUST_MATCH = 'All fields must match, each by any value given for it.';
export const where = terms(['eq', 'in'], 'Default eq. in takes an array of values.', ALL_MUST_MATCH);
export const listWhere = terms(
  OPERATORS,
  'Default eq. in takes an array of values, and set and at_max true or false. The others need a field with an index.',
  `${ALL_MUST_MATCH} A task's value is its state.`,
);

export const wait = v.optional(
  v.pipe(
    v.number(),
    v.minValue(0),
    v.maxValue(LIMITS.waitSeconds),
    v.description('Seconds to wait if there is nothing yet. The call returns as soon as there is.'),
  ),
);

export const prefix = v.optional(described(v.string(), 'Only ids that start with this.'));
export const eventOrder = v.picklist(['oldest', 'newest']);

export const BAD_CURSOR =
  'is not one that this call gave. Pass next_cursor as it came, or leave it out to start again.';

export const page = {
  limit: v.optional(
    v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(LIMITS.page), v.description(`Default ${DEFAULT_PAGE}.`)),
  ),
  cursor: v.optional(described(v.string(), 'The next_cursor of the page before.')),
};

/** Which records a read is about. */
export const source = {
  archived: v.optional(described(v.boolean(), 'Read expired, archived records in place of live ones.')),
  namespace: v.optional(described(v.string(), 'Only to read a deleted class whose name another namespace has taken.')),
};

export function archiveArgs(access: Access, archived: boolean | undefined): ArchiveArgs {
  return archived ? { archived, archives: access.spec.ttl?.archive ?? false } : {};
}
