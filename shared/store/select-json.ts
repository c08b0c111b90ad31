import type { Database, Queryable } from './database.ts';
import { inTransaction } from './transaction.ts';

/** What `prepare_transaction` raises under another isolation level than `read committed`. */
const WRONG_ISOLATION = 'SP001';

const withOtherDefault = new WeakSet<Database>();

/**
 * Selects an expression of routines that gives JSON, with `json` as its `$1`. That is one round
 * trip. On a server whose default isolation turns out not to do, each call asks for its own from
 * then on, which takes three.
 */
export async function selectJson<Result>(database: Database, expression: string, json: string): Promise<Result> {
  async function select(sql: Queryable): Promise<Result> {
    const rows = await sql.unsafe(`select ${expression}`, [json], { prepare: true }).values();
    return JSON.parse(rows[0]?.[0] ?? 'null');
  }
  if (!withOtherDefault.has(database)) {
    try {
      return await select(database);
    } catch (error) {
      if ((error as { code?: string }).code !== WRONG_ISOLATION) throw error;
      withOtherDefault.add(database);
    }
  }
  return inTransaction(database, select);
}
