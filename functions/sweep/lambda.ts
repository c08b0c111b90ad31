import type { Context } from 'aws-lambda';
import { createLogger } from '../../shared/log.ts';
import { messageOf } from '../../shared/message-of.ts';
import { migrate } from '../../shared/store/migrate.ts';
import { type SweepReport, sweep } from '../../shared/store/upkeep/sweep.ts';
import { upstreamsIn } from '../../shared/upstreams/upstreams-in.ts';
import { connectFromLambda } from '../lambda/database.ts';
import { createFreezeGuard } from '../lambda/freeze-guard.ts';
import { deliverWebhooks } from '../webhooks/deliver-webhooks.ts';

const LONGEST_STATEMENT_SECONDS = 10;
/** Enough for a last batch that takes as long as it may, and for the report. */
const MARGIN_MS = (LONGEST_STATEMENT_SECONDS + 2) * 1000;

const log = createLogger();
const database = connectFromLambda(log, LONGEST_STATEMENT_SECONDS);
const guard = createFreezeGuard(database);

/** A fault in the file of upstreams must not stop the sweep. */
async function deliverUntil(deadline: number): Promise<void> {
  const upstreams = await upstreamsIn(process.env.SLATEPLANE_UPSTREAMS).catch((error) => {
    log.error('no webhooks are sent', { error: messageOf(error) });
  });
  if (!upstreams || Date.now() >= deadline) return;
  const signal = AbortSignal.timeout(deadline - Date.now());
  await deliverWebhooks({ database, log, upstreams, signal, untilIdle: true });
}

/** A failure is thrown, for Lambda to count. What a run leaves, the next one takes up. */
export async function handler(_event: unknown, context: Context): Promise<SweepReport> {
  const deadline = Date.now() + context.getRemainingTimeInMillis() - MARGIN_MS;
  const report = await guard(async () => {
    await migrate(database);
    const [swept] = await Promise.all([sweep(database, { deadline }), deliverUntil(deadline)]);
    // Again, for the tasks whose time the sweep has found to be up.
    await deliverUntil(deadline);
    return swept;
  }).catch((error) => {
    // Lambda logs every property of what is thrown, and the driver's errors may quote a row.
    throw new Error(`The sweep failed: ${messageOf(error)}`);
  });
  // The metric filter in serverless.yml reads this line.
  log.info('swept', { request_id: context.awsRequestId, ...report });
  return report;
}
