import type { Database, Queryable } from './database.ts';
import { readOnlyError, reconnectIfReadOnly } from './errors.ts';
import { HAS_USUAL_SETTINGS, PIN_SETTINGS } from './settings.ts';

/** Routines need it: under one snapshot, a call that waited for a lock would go on to judge the past. */
const ISOLATION = 'read committed';
const RECHECK_SETTINGS_MS = 10_000;
/** A timer may fire this much early. */
const TIMER_SLACK_MS = 5;

/** Runs `work` in a transaction that depends on no default of the server. Use it to change anything, or to read a time. */
export async function inTransaction<Result>(
  database: Database,
  work: (sql: Queryable) => Promise<Result>,
): Promise<Result> {
  const { result } = await database
    .begin(`isolation level ${ISOLATION}`, async (sql) => {
      refuseStandby(await sql.unsafe(PIN_SETTINGS));
      // Wrapped, since the driver would take an array for a list of queries.
      return { result: await work(sql) };
    })
    .catch((error) => reconnectIfReadOnly(database, error));
  return result;
}

/** Calls `slateplane.NAME(json)`, which gives text, as a transaction of its own. */
export type CallRoutine = (name: string, json: string) => Promise<string>;

/**
 * The same guarantee as `inTransaction`, in one round trip. The statement itself checks the settings,
 * so that no reload can come between. Only if they are unusual is it sent behind those that pin them.
 */
export function createRoutineCaller(database: Database): CallRoutine {
  const prepared = (text: string, ...values: string[]) =>
    database.unsafe(text, values, { prepare: true, simple: false });
  const timeoutMs = (database.options.query_timeout || Infinity) * 1000 - TIMER_SLACK_MS;
  let unusualAt = -Infinity;

  async function call(name: string, json: string): Promise<string> {
    const routine = `slateplane.${name}($1::text::jsonb)`;
    if (performance.now() - unusualAt > RECHECK_SETTINGS_MS) {
      const statement = prepared(`select case when ${HAS_USUAL_SETTINGS} then ${routine} end`, json);
      const text = (await statement.values())[0]?.[0];
      if (typeof text === 'string') return text;
      unusualAt = performance.now();
    }
    const [, pinned, [row]] = await database.batch([
      prepared(`set transaction_isolation = '${ISOLATION}'`),
      prepared(PIN_SETTINGS),
      prepared(`select ${routine} as text`, json),
    ]);
    refuseStandby(pinned);
    return row?.text;
  }

  return async (name, json) => {
    const started = performance.now();
    const text = await call(name, json).catch((error) => reconnectIfReadOnly(database, error));
    // Cancelled while it waits for a synchronous standby, a commit reports success though the standby lacks it.
    if (performance.now() - started >= timeoutMs) throw new Error('The answer came only after the time limit.');
    return text;
  };
}

/** A pooler may lead a connection that it accepted long ago to a standby, whose reads are out of date. */
function refuseStandby([pinned]: readonly Record<string, unknown>[]): void {
  if (pinned?.is_standby) throw readOnlyError('it is a standby');
}

/**
 * For a long statement that cannot run in a transaction. It lifts the server's time limits for a
 * session, unless a pooler is in between, which would hand that session to somebody else.
 */
export async function runUnlimited(database: Database, statement: string): Promise<void> {
  const sql = await database.reserve();
  try {
    const backend = await sql`select pg_backend_pid() as pid`;
    const isDirect = backend[0]?.pid === backend.state.pid;
    const limits = sql`from pg_settings where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout')`;
    if (isDirect) await sql`select set_config(name, '0', false) ${limits}`;
    await sql.unsafe(statement);
  } finally {
    sql.release();
  }
}
