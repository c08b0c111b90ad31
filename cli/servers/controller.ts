import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_CACHE_MIB } from '../../controller/kube/loops/memory-budget.ts';
import type { ControllerOptions } from '../../controller/run-controller.ts';
import { createLogger } from '../../shared/log.ts';
import { type DataDirOptions, databaseUrl, migrateForServer, openDatabase } from '../open-database.ts';
import { portNumber, serverOption, wholeNumber } from '../server-option.ts';
import { stopSignal } from '../stop-signal.ts';
import { limitHeapGrowth } from './heap-growth.ts';
import { addTenantOptions } from './tenant-options.ts';

/** Enough to count the records of a large class. */
const STATEMENT_SECONDS = 10;

export function addControllerCommand(program: Command): void {
  addTenantOptions(program.command('controller'))
    .description('Run the Kubernetes controller')
    .addOption(serverOption('--kubeconfig <file>', "default: $KUBECONFIG, the pod's own account, or ~/.kube/config"))
    .addOption(
      serverOption(
        '--namespace <name>',
        "the controller's own (default: its pod's or context's, or slateplane-system)",
      ).argParser(namespaceName),
    )
    .addOption(serverOption('--watch-namespace <name>', "serve only this namespace's classes").argParser(namespaceName))
    .addOption(serverOption('--host <address>', 'address to listen on').default('127.0.0.1'))
    .addOption(serverOption('--port <port>', 'port of /healthz and /readyz').argParser(portNumber).default(8081))
    .addOption(serverOption('--metrics-port <port>', 'serve /metrics on this port').argParser(portNumber))
    .addOption(serverOption('--kubelet-port <port>', "serve tenants' logs and exec on this port").argParser(portNumber))
    .addOption(
      serverOption('--kubelet-tls <check>', "of the host's kubelets, where it has no metrics API")
        .choices(['verify', 'insecure'])
        .default('verify'),
    )
    .addOption(
      serverOption('--lease-seconds <seconds>', 'how long replicas wait for a silent leader')
        .argParser(leaseSeconds)
        .default(15),
    )
    .addOption(
      serverOption('--sync-cache-mib <mib>', "how much of one tenant's objects to hold at most")
        .argParser(cacheMib)
        .default(DEFAULT_CACHE_MIB),
    )
    .addOption(serverOption('--data-dir <dir>', 'without DATABASE_URL, use the embedded database in this directory'))
    .action(async (options: ControllerOptions & DataDirOptions) => {
      limitHeapGrowth();
      const { runController } = await import('../../controller/run-controller.ts');
      const wanted = databaseUrl() || options.dataDir;
      const opened = wanted ? await openDatabase(options, 'command', STATEMENT_SECONDS) : undefined;
      const database = opened && {
        pool: opened.database,
        migrate: () => migrateForServer(opened.database, opened.isEmbedded),
      };
      await runController({ ...options, database }, stopSignal(), createLogger()).finally(opened?.close);
    });
}

function namespaceName(text: string): string {
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) throw new InvalidArgumentError('Expected one namespace.');
  return text;
}

function leaseSeconds(text: string): number {
  const seconds = wholeNumber(3600)(text);
  if (seconds < 2) throw new InvalidArgumentError('Expected at least 2.');
  return seconds;
}

function cacheMib(text: string): number {
  const mib = wholeNumber()(text);
  if (mib < 1) throw new InvalidArgumentError('Expected at least 1.');
  return mib;
}
