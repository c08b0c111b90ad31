import { once } from 'node:events';
import { createGatewayApp } from '../../functions/gateway/http/app.ts';
import { tracerFromEnvironment } from '../../functions/gateway/tracing/load-tracer.ts';
import { runSweepLoop } from '../../functions/sweep/sweep-loop.ts';
import { deliverWebhooks } from '../../functions/webhooks/deliver-webhooks.ts';
import { createLogger, type Logger } from '../../shared/log.ts';
import { applyFileClasses } from '../../shared/store/classes/apply-file-classes.ts';
import { type Database, switchFromEnvironment } from '../../shared/store/database.ts';
import { readDatabaseUrl } from '../../shared/store/database-url.ts';
import { readBacklogs } from '../../shared/store/webhooks/deliveries.ts';
import type { Upstreams } from '../../shared/upstreams/upstream.ts';
import { upstreamsIn } from '../../shared/upstreams/upstreams-in.ts';
import { loadPolicy } from '../admin/apply.ts';
import {
  type DataDirOptions,
  DEFAULT_DATA_DIR,
  databaseUrl,
  migrateForServer,
  openDatabase,
} from '../open-database.ts';
import { exampleKeys, welcome } from './example-keys.ts';
import { listen } from './listen.ts';

const FLUSH_LOG_AFTER_MS = 20;

export interface ServerOptions extends DataDirOptions {
  host: string;
  port: number;
  metricsPort?: number;
  /** In seconds. */
  sweepInterval: number;
  upstreams?: string;
}

export interface ServeOptions extends ServerOptions {
  policy?: string[];
  prune?: boolean;
  rateLimit: number;
  audience: string;
  allowedOrigins?: string[];
  exampleKeys?: boolean;
}

export async function runGateway(options: ServeOptions, signal: AbortSignal): Promise<void> {
  const { host, port, metricsPort, rateLimit, audience, sweepInterval: intervalSeconds } = options;
  const log = createBufferedLogger();
  if (options.prune && !options.policy?.length) throw new Error('--prune needs --policy.');
  const policy = options.policy?.length ? await loadPolicy(options.policy) : undefined;
  const upstreams = await upstreamsIn(options.upstreams);
  const tracer = await tracerFromEnvironment(log);
  if (options.exampleKeys && databaseUrl()) {
    // A trial must not put its example classes into a database that the shell happens to name.
    log.warn('--example-keys uses the embedded database, so DATABASE_URL is ignored');
    delete process.env.DATABASE_URL;
  }
  const { database, close, isEmbedded } = await openDatabase(options, 'server');
  try {
    await migrateForServer(database, isEmbedded);
    const applying = { who: { operator: 'serve' }, accept: policy?.accept, prune: options.prune };
    for (const { name, change, effects } of policy ? await applyFileClasses(database, policy.classes, applying) : []) {
      if (change === 'left out') log.info('class is not in --policy, and stays (--prune deletes it)', { class: name });
      else log.info('class applied', { class: name, change, effects: effects?.join('. ') });
    }
    for (const { name, url, classes } of upstreams.values())
      log.info('upstream', { name, url: url.href, classes: classes.join(', ') });
    await warnOfUnsentWebhooks(database, upstreams, log);
    const metrics = metricsPort === undefined ? undefined : await startMetrics(host, metricsPort, database, log);
    const app = createGatewayApp({
      database,
      log,
      rateLimit,
      audience,
      allowedOrigins: options.allowedOrigins,
      upstreams: () => upstreams,
      listen: !isEmbedded && wantsListen(),
      stopping: signal,
      observe: metrics?.observeRequest,
      observeTask: metrics?.observeTask,
      tracer,
    });
    const dataDir = options.dataDir || DEFAULT_DATA_DIR;
    const keys = options.exampleKeys && (await exampleKeys(database, dataDir, policy?.classes ?? []));
    const { url, drain } = await listen(app, host, port);
    log.info('listening', { url, database: isEmbedded ? 'embedded' : 'postgres' });
    if (keys) process.stdout.write(welcome(url, keys));

    const observe = metrics?.observeSweep;
    const sweeping = intervalSeconds > 0 && runSweepLoop({ database, log, intervalSeconds, signal, observe });
    const delivering = deliverWebhooks({ database, log, upstreams, consoleUrl: `${url}/console`, signal });
    if (!signal.aborted) await once(signal, 'abort');
    log.info('stopping');
    await Promise.all([drain(), sweeping, delivering]);
    await tracer?.flush();
  } finally {
    await close();
  }
}

/** A worker may have the upstream, so this is no error. */
async function warnOfUnsentWebhooks(database: Database, upstreams: Upstreams, log: Logger): Promise<void> {
  for (const backlog of await readBacklogs(database)) {
    if (upstreams.get(backlog.upstream)?.signingKey) continue;
    log.warn(
      'this gateway sends no webhooks for a class: --upstreams lacks its upstream, or that has no signingSecret',
      {
        class: backlog.class,
        upstream: backlog.upstream,
      },
    );
  }
}

/** A logger that writes many lines at a time: a system call for each request would be a tenth of its cost. */
function createBufferedLogger(): Logger {
  let pending = '';
  function flush(): void {
    if (pending) process.stderr.write(pending);
    pending = '';
  }
  process.once('exit', flush);
  // A log reader that has gone away is no reason to stop serving.
  process.stderr.on('error', () => {});
  return createLogger({
    write(line) {
      if (!pending) setTimeout(flush, FLUSH_LOG_AFTER_MS);
      pending += line;
    },
  });
}

function wantsListen(): boolean {
  const { isPooled } = readDatabaseUrl(databaseUrl());
  return switchFromEnvironment('SLATEPLANE_DB_LISTEN', !isPooled);
}

async function startMetrics(
  host: string,
  port: number,
  database: Database,
  log: Logger,
): Promise<typeof import('../../functions/gateway/metrics.ts') & typeof import('../../functions/sweep/metrics.ts')> {
  (await import('../../functions/gateway/queue-metrics.ts')).registerQueueMetrics(database, log);
  await (await import('../../shared/metrics.ts')).serveMetrics(host, port);
  return {
    ...(await import('../../functions/gateway/metrics.ts')),
    ...(await import('../../functions/sweep/metrics.ts')),
  };
}
