import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import type { Database } from '../../shared/store/database.ts';
import { migrate } from '../../shared/store/migrate.ts';
import { millisecondsToNextTick } from '../../shared/store/schedules/ticks.ts';
import { type SweepReport, sweep } from '../../shared/store/upkeep/sweep.ts';

/** The longest that a timer can be set for. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;
/** A long backlog is swept in several runs, so that its progress is reported, and no minute's tick is passed over. */
const LONGEST_RUN_MS = 30_000;

export interface SweepLoopOptions {
  database: Database;
  log: Logger;
  intervalSeconds: number;
  signal: AbortSignal;
  /** Gets undefined for a sweep that failed. */
  observe?: (report: SweepReport | undefined) => void;
}

/** Sweeps now and then on a timer and at each tick of a schedule, until the signal aborts. A failure is logged, and the next sweep tries again. */
export async function runSweepLoop({
  database,
  log,
  intervalSeconds,
  signal,
  observe,
}: SweepLoopOptions): Promise<void> {
  while (!signal.aborted) {
    let report: SweepReport | undefined;
    let nextTickAt = Infinity;
    try {
      await migrate(database);
      nextTickAt = (await millisecondsToNextTick(database)) + performance.now();
      report = await sweep(database, { signal, deadline: Date.now() + LONGEST_RUN_MS });
      log[report.archived + report.deleted + report.replies > 0 ? 'info' : 'debug']('swept', { ...report });
      if (report.abandoned_webhooks) log.error('webhooks were given up', { count: report.abandoned_webhooks });
    } catch (error) {
      log.error('the sweep failed', { error: messageOf(error) });
    }
    observe?.(report);
    if (report?.finished === false) continue;
    const untilTick = Math.max(0, Math.ceil(nextTickAt - performance.now()));
    await delay(Math.min(intervalSeconds * 1000, untilTick, LONGEST_DELAY_MS), undefined, { signal }).catch(() => {});
  }
}
