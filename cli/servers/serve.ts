import type { Command } from 'commander';
import { parseOrigins } from '../../shared/origins.ts';
import { dataDirOption } from '../open-database.ts';
import { durationSeconds, portNumber, serverOption, wholeNumber } from '../server-option.ts';
import { stopSignal } from '../stop-signal.ts';
import { limitHeapGrowth } from './heap-growth.ts';
import type { ServeOptions } from './run-gateway.ts';

/** The flags that `serve` and `worker` share. */
export function withServerOptions(command: Command, port: number): Command {
  return command
    .addOption(serverOption('--host <address>', 'address to listen on').default('127.0.0.1'))
    .addOption(serverOption('--port <port>', 'port to listen on').argParser(portNumber).default(port))
    .addOption(serverOption('--metrics-port <port>', 'serve /metrics on this port').argParser(portNumber))
    .addOption(
      serverOption('--sweep-interval <duration>', 'time between expiry sweeps; 0 turns them off')
        .argParser(durationSeconds)
        .default(60, '1m'),
    )
    .addOption(serverOption('--upstreams <file>', 'the outside APIs that tasks may call, and that take webhooks'))
    .addOption(dataDirOption());
}

export function addServeCommand(program: Command): void {
  withServerOptions(program.command('serve'), 8080)
    .description('Run the gateway, on DATABASE_URL or else on the embedded database')
    .addOption(
      serverOption('--policy <file>', 'apply the classes in this file at start (repeatable)').argParser(
        (file, earlier: string[] | undefined) => [...(earlier ?? []), file].filter(Boolean),
      ),
    )
    .addOption(serverOption('--prune', 'delete the file-loaded classes that --policy leaves out'))
    .addOption(
      serverOption('--rate-limit <count>', 'a quota of calls a second for each identity; 0 means none')
        .argParser(wholeNumber())
        .default(0),
    )
    .addOption(
      serverOption('--audience <name>', 'what service account tokens must be issued for').default('slateplane'),
    )
    .addOption(
      serverOption(
        '--allowed-origins <list>',
        'other origins whose pages may call it, such as https://claude.ai',
      ).argParser((list, earlier: string[] | undefined) => [...(earlier ?? []), ...parseOrigins(list)]),
    )
    .addOption(
      serverOption(
        '--example-keys',
        'to try it out: use the embedded database, and print a key for each apikey: identity of --policy',
      ),
    )
    .action(async (options: ServeOptions) => {
      limitHeapGrowth();
      const signal = stopSignal();
      const { runGateway } = await import('./run-gateway.ts');
      await runGateway(options, signal);
    });
}
