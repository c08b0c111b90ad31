/**
 * No guarantee rests on a default of the server, and a pooler has no sessions to keep a SET in. So
 * what the SQL relies on is set for each transaction, or found to be so already.
 */
import { readOnlyError } from './errors.ts';

/** Poolers pass these on from a connection's start, and refuse most others. */
export const CONNECTION_SETTINGS = { DateStyle: 'ISO, MDY', TimeZone: 'UTC', standard_conforming_strings: 'on' };

/** Postgres's own defaults. */
const USUAL = {
  ...CONNECTION_SETTINGS,
  IntervalStyle: 'postgres',
  array_nulls: 'on',
  bytea_output: 'hex',
  extra_float_digits: '1',
  quote_all_identifiers: 'off',
  transform_null_equals: 'off',
  // The pool has time limits of its own.
  lock_timeout: '0',
  statement_timeout: '0',
};

const PINNED = {
  ...USUAL,
  search_path: 'pg_catalog, pg_temp',
  transaction_timeout: '0',
  // A command that is suspended must not keep its locks.
  idle_in_transaction_session_timeout: '1min',
};

/** A condition: the statement that it is part of has no need of `PIN_SETTINGS`. */
export const HAS_USUAL_SETTINGS = [
  ...Object.entries(USUAL).map(([name, value]) => `current_setting('${name}') = '${value}'`),
  `current_setting('transaction_isolation') = 'read committed'`,
  `current_setting('synchronous_commit') <> 'off'`,
  `coalesce(current_setting('transaction_timeout', true), '0') = '0'`,
  // Unless the path names it, it is searched first.
  `strpos(current_setting('search_path'), 'pg_catalog') = 0`,
  'not pg_is_in_recovery()',
]
  .join(' and ')
  .replace(/\b(current_setting|strpos|pg_is_in_recovery)\(/g, 'pg_catalog.$1(');

const pinnedRows = Object.entries(PINNED).map(([name, value]) => `('${name}', '${value}')`);

/**
 * A statement whose effect lasts for its transaction. It skips what an older Postgres lacks, and
 * leaves `synchronous_commit` alone if that already waits for a disk.
 */
export const PIN_SETTINGS = `
  select pg_catalog.pg_is_in_recovery() as is_standby,
    pg_catalog.count(pg_catalog.set_config(name, value, true))
  from (values ${pinnedRows.join(', ')},
    ('synchronous_commit', pg_catalog.replace(pg_catalog.current_setting('synchronous_commit'), 'off', 'on'))
  ) settings (name, value)
  where pg_catalog.current_setting(name, true) is not null`;

/** Takes the rows of `PIN_SETTINGS`. A pooler may lead an old connection to a standby, whose reads are out of date. */
export function refuseStandby([pinned]: readonly Record<string, unknown>[]): void {
  if (pinned?.is_standby) throw readOnlyError('it is a standby');
}
