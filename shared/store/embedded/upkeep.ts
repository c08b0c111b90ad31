import type { Database } from '../database.ts';

const CHECK_LOG_EVERY_MS = 1000;
const MOST_LOG_BYTES = 32 * 2 ** 20;
const VACUUM_EVERY_MS = 10 * 60_000;

/** Does what the checkpointer and autovacuum would, which a lone backend lacks. Gives the function that stops it. */
export function startUpkeep(database: Database): () => void {
  async function checkpointIfDue(): Promise<void> {
    const due = await database`
      select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${MOST_LOG_BYTES}::int`;
    if (due.length > 0) await database`checkpoint`;
  }
  const timers = [every(CHECK_LOG_EVERY_MS, checkpointIfDue), every(VACUUM_EVERY_MS, () => database`vacuum analyze`)];
  return () => timers.forEach(clearInterval);
}

/** Whatever makes `work` fail also fails callers' statements, and is reported there. */
function every(milliseconds: number, work: () => Promise<unknown>): NodeJS.Timeout {
  let isBusy = false;
  return setInterval(async () => {
    if (isBusy) return;
    isBusy = true;
    await work().catch(() => {});
    isBusy = false;
  }, milliseconds).unref();
}
