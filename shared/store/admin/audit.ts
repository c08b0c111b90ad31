import type { EventBody } from '../../records/slots.ts';
import type { Database, Queryable } from '../database.ts';
import { inTransaction } from '../transaction.ts';

/** Who acts, by their own word: database access is what authorises them. */
export interface Operator {
  operator: string;
  reason?: string;
}

export interface AuditEntry {
  at: string;
  operator: string;
  action: string;
  details: Record<string, unknown>;
}

export async function addAuditEntry(sql: Queryable, who: Operator, action: string, details: object): Promise<void> {
  await sql`
    insert into slateplane.audit (operator, action, details)
    values (${who.operator}, ${action}, ${JSON.stringify({ ...details, reason: who.reason })})`;
}

/** The last `limit` entries, oldest first. */
export async function listAudit(database: Database, limit: number): Promise<AuditEntry[]> {
  const rows = await inTransaction(
    database,
    (sql) => sql`select * from slateplane.audit order by key desc limit ${limit}::int`,
  );
  return rows
    .map(({ at, operator, action, details }) => ({
      at: at.toISOString(),
      operator,
      action,
      details: JSON.parse(details),
    }))
    .reverse();
}

/** What a record's history says of an operator's act. */
export function adminEvent({ operator, reason }: Operator, what: string, value?: unknown): string {
  const evidence = reason ? `${what}: ${reason}` : what;
  const event: EventBody = { action: 'admin', by: `operator:${operator}`, strength: 'operator', value, evidence };
  return JSON.stringify(event);
}
