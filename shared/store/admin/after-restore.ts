import type { Database } from '../database.ts';
import { inTransaction } from '../transaction.ts';
import { addAuditEntry, adminEvent, type Operator } from './audit.ts';

export interface RestoreReport {
  next_version: number;
  leases_voided: number;
}

/**
 * A backup has forgotten versions that callers still hold. This moves the counter past all of them, and ends every
 * lease. The jump follows the clock, at 100,000 versions a second, so that restoring one backup twice repeats nothing.
 */
export async function afterRestore(database: Database, who: Operator): Promise<RestoreReport> {
  return inTransaction(database, async (sql) => {
    await sql`lock table slateplane.records in exclusive mode`;
    const [counter] = await sql`
      select setval('slateplane.versions', greatest(nextval('slateplane.versions') + 1000000000,
        (extract(epoch from clock_timestamp() - timestamptz '2026-01-01 00:00Z') * 100000)::bigint))::float8 as version`;
    const event = adminEvent(who, 'lease voided after a restore');
    const voided = await sql`
      select slateplane.end_lease(record_key, field, ${event}) from slateplane.tasks where owner is not null`;
    await sql`update slateplane.rules set version = default`;
    await sql`update slateplane.feed set epoch = default`;
    const report = { next_version: counter?.version + 1, leases_voided: voided.count };
    await addAuditEntry(sql, who, 'after-restore', report);
    return report;
  });
}
