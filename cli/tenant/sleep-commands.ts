import { type Command, Option } from 'commander';
import type { Waiting } from '../../controller/tenants/sleep/requests.ts';
import { durationSeconds } from '../server-option.ts';
import { escapeLine, printError, printOut } from '../terminal.ts';
import { type HostOptions, tenantSubcommand, withHost } from './host.ts';

const DEFAULT_SECONDS = 600;

type SleepOptions = HostOptions & { wait: boolean; timeout: number };

const requests = () => import('../../controller/tenants/sleep/requests.ts');

export function waiting({ wait = true, timeout = DEFAULT_SECONDS }: Partial<SleepOptions> = {}): Waiting {
  return { seconds: wait ? timeout : undefined, progress: (line) => printError(escapeLine(line)) };
}

export function addSleepCommands(tenant: Command): void {
  const command = (name: string) =>
    tenantSubcommand(tenant, name)
      .option('--no-wait', 'return as soon as it has been asked for')
      .addOption(
        new Option('--timeout <duration>', 'how long to wait')
          .argParser(durationSeconds)
          .default(DEFAULT_SECONDS, '10m'),
      );

  command('sleep')
    .description("Stop all of the tenant's pods until `tenant wake`. Its data, volumes and addresses stay")
    .action((name: string, options: SleepOptions) =>
      withHost(name, options, async (host, at) => {
        await (await requests()).putToSleep(host, at, waiting(options));
        printOut(`Tenant ${name} ${options.wait ? 'is asleep' : 'will fall asleep'}.`);
      }),
    );

  command('wake')
    .description('Start a sleeping tenant again')
    .action((name: string, options: SleepOptions) =>
      withHost(name, options, async (host, at) => {
        await (await requests()).wakeUp(host, at, waiting(options));
        printOut(`Tenant ${name} ${options.wait ? 'is awake' : 'will wake'}.`);
      }),
    );
}
