import { setTimeout as delay } from 'node:timers/promises';
import type { Database, Queryable } from './database.ts';
import type { Index } from './migrations/migration.ts';
import { inTransaction, runUnlimited } from './transaction.ts';

/** An index on a smaller table is built at once, which blocks writes for a few milliseconds. */
const SMALL_TABLE_BYTES = 256 * 1024;
const POLL_MS = 500;

/** Inside a migration's transaction. A large table's index is left for `buildPendingIndexes`. */
export async function addIndex(sql: Queryable, { name, table, on, replaces }: Index): Promise<void> {
  const definition = `${name} on slateplane.${table} ${on}`;
  const [size] = await sql`select pg_relation_size(${`slateplane.${table}`}::text::regclass)::float8 as bytes`;
  if (size?.bytes < SMALL_TABLE_BYTES) {
    await sql.unsafe(`create index ${definition}`);
    if (replaces) await sql.unsafe(`drop index if exists slateplane.${replaces}`);
    return;
  }
  await sql`
    insert into slateplane.pending_indexes (name, definition, replaces)
    values (${name}, ${definition}, ${replaces ?? null})`;
}

/**
 * Builds them without blocking writes, one process at a time, and returns when none is left. Such
 * a build runs outside any transaction and a pooler has no sessions, so no lock can guard it. A
 * process takes its turn by a row, once nobody has been seen building for some seconds.
 */
export async function buildPendingIndexes(database: Database): Promise<void> {
  while ((await database`select from slateplane.pending_indexes limit 1`).length > 0) {
    const [index] = await inTransaction(
      database,
      (sql) => sql<PendingIndex[]>`
        update slateplane.pending_indexes set started_at = clock_timestamp()
        where position = (select min(position) from slateplane.pending_indexes)
          and started_at < clock_timestamp() - interval '5 seconds'
          and not exists (
            select from pg_stat_activity
            where datname = current_database() and state = 'active' and pid <> pg_backend_pid()
              and query ~ '^(create|drop) index concurrently .*slateplane\\.')
        returning name, definition, replaces`,
    );
    if (index) await build(database, index);
    else await delay(POLL_MS);
  }
}

interface PendingIndex {
  name: string;
  definition: string;
  replaces: string | null;
}

async function build(database: Database, { name, definition, replaces }: PendingIndex): Promise<void> {
  const [existing] = await database`
    select indisvalid as valid from pg_index where indexrelid = to_regclass(${`slateplane.${name}`})`;
  // A build that was interrupted leaves an index that no query uses.
  if (existing && !existing.valid) await runUnlimited(database, `drop index concurrently if exists slateplane.${name}`);
  if (!existing?.valid) await runUnlimited(database, `create index concurrently ${definition}`);
  if (replaces) await runUnlimited(database, `drop index concurrently if exists slateplane.${replaces}`);
  await inTransaction(database, (sql) => sql`delete from slateplane.pending_indexes where name = ${name}`);
}
