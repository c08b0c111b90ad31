import type { Database, Queryable } from './database.ts';

/**
 * Runs `work` in a transaction at `read committed`, whatever the server's default is. Routines
 * need that: under one snapshot, a call that waited for a lock would go on to judge the past.
 */
export async function inTransaction<Result>(
  database: Database,
  work: (sql: Queryable) => Promise<Result>,
): Promise<Result> {
  // Wrapped, since the driver would take an array for a list of queries.
  const { result } = await database.begin('isolation level read committed', async (sql) => ({
    result: await work(sql),
  }));
  return result;
}
