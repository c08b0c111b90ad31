import type { Database } from './database.ts';
import { reconnectIfReadOnly } from './errors.ts';
import { HAS_USUAL_SETTINGS, PIN_SETTINGS, refuseStandby } from './settings.ts';

const RECHECK_SETTINGS_MS = 10_000;
/** A timer may fire this much early. */
const TIMER_SLACK_MS = 5;

/** When each pool last met unusual settings. */
const unusualAt = new WeakMap<Database, number>();

/**
 * Selects an expression of routines that gives JSON, with `json` as its `$1`. It has the guarantee
 * of `inTransaction`, in one round trip.
 */
export async function selectJson<Result>(database: Database, expression: string, json: string): Promise<Result> {
  const deadline = performance.now() + (database.options.query_timeout || Infinity) * 1000 - TIMER_SLACK_MS;
  const text = await selectText(database, expression, json).catch((error) => reconnectIfReadOnly(database, error));
  // Cancelled while it waits for a synchronous standby, a commit reports success though the standby lacks it.
  if (performance.now() >= deadline) throw new Error('The answer came only after the time limit.');
  return JSON.parse(text ?? 'null');
}

/**
 * The statement itself checks the settings, so that no reload can come between. Only if they are
 * unusual is it sent behind statements that pin them, which cost time and tie up an RDS Proxy.
 */
async function selectText(database: Database, expression: string, json: string): Promise<string | null> {
  const prepared = (text: string, ...values: string[]) =>
    database.unsafe(text, values, { prepare: true, simple: false });
  if (performance.now() - (unusualAt.get(database) ?? -Infinity) > RECHECK_SETTINGS_MS) {
    const [row] = await prepared(`select ${expression} where ${HAS_USUAL_SETTINGS}`, json).values();
    if (row) return row[0];
    unusualAt.set(database, performance.now());
  }
  // A batch is one transaction.
  const [, pinned, [row]] = await database.batch([
    prepared(`set transaction_isolation = 'read committed'`),
    prepared(PIN_SETTINGS),
    prepared(`select ${expression} as text`, json),
  ]);
  refuseStandby(pinned);
  return row?.text;
}
