import { setTimeout as delay } from 'node:timers/promises';
import { forgetOldAuditEntries } from '../admin/audit.ts';
import { fillQueues } from '../classes/classes.ts';
import type { Database, Queryable } from '../database.ts';
import { fillIndexes } from '../finding/fill-indexes.ts';
import { makeTicks } from '../schedules/ticks.ts';
import { inTransaction } from '../transaction.ts';

const RECORDS_A_BATCH = 100;
/** For rows that go with nothing else to do. */
const ROWS_A_BATCH = 1000;

export interface SweepOptions {
  /** Milliseconds since 1970 by which the sweep must have returned. */
  deadline?: number;
  signal?: AbortSignal;
}

export interface SweepReport {
  archived: number;
  deleted: number;
  /** Stored answers whose idempotency keys had lapsed. */
  replies: number;
  /** Those that no endpoint has accepted in a week, if any. */
  abandoned_webhooks?: number;
  /** False if it stopped early. The next sweep goes on from there. */
  finished: boolean;
  /** How long the oldest expired record that is left has been waiting. */
  lag_seconds: number;
}

/** Archives or deletes expired records. Callers never see them either way, so this only reclaims space. */
export async function sweep(
  database: Database,
  { deadline = Infinity, signal }: SweepOptions = {},
): Promise<SweepReport> {
  const report: SweepReport = { archived: 0, deleted: 0, replies: 0, finished: true, lag_seconds: 0 };
  let slowest = 0;
  function mustStop(): boolean {
    if (signal?.aborted || Date.now() + 3 * slowest >= deadline) report.finished = false;
    return !report.finished;
  }

  async function inBatches(batch: (sql: Queryable) => Promise<boolean>): Promise<void> {
    while (!mustStop()) {
      const started = performance.now();
      if (!(await inTransaction(database, batch))) return;
      const elapsed = performance.now() - started;
      slowest = Math.max(slowest, elapsed);
      // Resting as long as it worked leaves the database to callers half of the time.
      await delay(elapsed);
    }
  }

  /** For a routine that does one batch and says whether there is more. */
  const repeat = (select: (sql: Queryable) => Promise<{ more?: boolean }[]>): Promise<void> =>
    inBatches(async (sql) => (await select(sql))[0]?.more ?? false);

  await makeTicks(database, mustStop);
  await fillQueues(database, mustStop);
  await repeat((sql) => sql`select slateplane.sweep_follow_ups() as more`);
  await repeat((sql) => sql`select slateplane.sweep_upstream_calls() as more`);
  await repeat((sql) => sql`select slateplane.drop_old_archives(${RECORDS_A_BATCH}::int) as more`);
  await inBatches(async (sql) => {
    const [batch] = await sql`select * from slateplane.sweep_records(${RECORDS_A_BATCH}::int)`;
    report.archived += batch?.archived;
    report.deleted += batch?.deleted;
    return batch?.more;
  });
  await inBatches(async (sql) => {
    const { count } = await sql`
      delete from slateplane.replies where key = any(array(
        select key from slateplane.replies where expires_at <= statement_timestamp()
        order by expires_at limit ${ROWS_A_BATCH}::int for update skip locked))`;
    report.replies += count;
    return count === ROWS_A_BATCH;
  });
  await repeat((sql) => sql`select slateplane.sweep_files() as more`);
  await inBatches(async (sql) => {
    const [batch] = await sql`select slateplane.sweep_deliveries(${ROWS_A_BATCH}::int) as count`;
    if (batch?.count) report.abandoned_webhooks = (report.abandoned_webhooks ?? 0) + batch.count;
    return batch?.count === ROWS_A_BATCH;
  });
  await inBatches(forgetOldAuditEntries);
  await repeat((sql) => sql`select slateplane.sweep_queues() as more`);
  // Again, for the parents and children of what has just expired or lapsed.
  await repeat((sql) => sql`select slateplane.sweep_follow_ups() as more`);
  await repeat((sql) => sql`select slateplane.sweep_lease_tokens() as more`);
  await repeat((sql) => sql`select slateplane.sweep_claim_log() as more`);
  await repeat((sql) => sql`select slateplane.sweep_filtered_queues() as more`);
  await repeat((sql) => sql`select slateplane.forget_gone_records() as more`);
  await repeat((sql) => sql`select slateplane.fill_feed() as more`);
  await repeat((sql) => sql`select slateplane.clear_indexes() as more`);
  await fillIndexes(database, mustStop);
  const [oldest] = await database`
    select extract(epoch from now() - expires_at)::float8 as lag from slateplane.records
    where state <> 'archived' and expires_at <= now() order by expires_at limit 1`;
  report.lag_seconds = oldest?.lag ?? 0;
  return report;
}
