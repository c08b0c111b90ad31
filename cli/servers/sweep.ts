import type { Command } from 'commander';
import { createLogger } from '../../shared/log.ts';
import { upstreamsIn } from '../../shared/upstreams/upstreams-in.ts';
import { type DataDirOptions, dataDirOption, migrateForServer, openDatabase, withDatabase } from '../open-database.ts';
import { durationSeconds } from '../server-option.ts';
import { stopSignal } from '../stop-signal.ts';
import { printOut } from '../terminal.ts';
import type { ServerOptions } from './run-gateway.ts';
import { withServerOptions } from './serve.ts';

/** A batch is bounded, but may have to delete large values. */
const WORKER_STATEMENT_SECONDS = 30;

export function addSweepCommands(program: Command): void {
  program
    .command('sweep')
    .description('Archive or delete expired records once, and print what was done')
    .option('--timeout <duration>', 'stop before this much time has passed', durationSeconds)
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions & { timeout?: number }) => {
      const deadline = options.timeout ? Date.now() + options.timeout * 1000 : undefined;
      const { sweep } = await import('../../shared/store/upkeep/sweep.ts');
      const report = await withDatabase(options, (database) => sweep(database, { deadline, signal: stopSignal() }));
      printOut(JSON.stringify(report));
    });

  withServerOptions(program.command('worker'), 8082)
    .description('Sweep on a timer, send webhooks, and serve /healthz and /readyz')
    .action((options: ServerOptions) => runWorker(options, stopSignal()));
}

async function runWorker(options: ServerOptions, signal: AbortSignal): Promise<void> {
  const { host, port, metricsPort, sweepInterval: intervalSeconds } = options;
  if (intervalSeconds === 0) throw new Error('A worker does nothing but sweep, so --sweep-interval must be above 0.');
  const [{ runSweepLoop }, { observeSweep }, { healthRoutes }, { serveMetrics }, { listen }] = await Promise.all([
    import('../../functions/sweep/sweep-loop.ts'),
    import('../../functions/sweep/metrics.ts'),
    import('../../shared/health-routes.ts'),
    import('../../shared/metrics.ts'),
    import('./listen.ts'),
  ]);
  const { deliverWebhooks } = await import('../../functions/webhooks/deliver-webhooks.ts');
  const upstreams = await upstreamsIn(options.upstreams);
  const log = createLogger();
  const { database, close, isEmbedded } = await openDatabase(options, 'command', WORKER_STATEMENT_SECONDS);
  try {
    await migrateForServer(database, isEmbedded);
    if (metricsPort !== undefined) await serveMetrics(host, metricsPort);
    const { url, drain } = await listen(healthRoutes(database, log), host, port);
    log.info('listening', { url });
    await Promise.all([
      runSweepLoop({ database, log, intervalSeconds, signal, observe: observeSweep }),
      deliverWebhooks({ database, log, upstreams, signal }),
    ]);
    await drain();
  } finally {
    await close();
  }
}
