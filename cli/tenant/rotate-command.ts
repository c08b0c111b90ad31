import { type Command, Option } from 'commander';
import { DEFAULT_OVERLAP } from '../../controller/tenants/rotation/request.ts';
import { durationSeconds } from '../server-option.ts';
import { printOut } from '../terminal.ts';
import { type HostOptions, tenantSubcommand, withHost } from './host.ts';
import { waiting } from './sleep-commands.ts';

type RotateOptions = HostOptions & { overlap: string; wait: boolean; timeout: number };

export function addRotateCommand(tenant: Command): void {
  tenantSubcommand(tenant, 'rotate')
    .description("Replace the tenant's authorities, and the keys that sign its tokens and encrypt its Secrets")
    .option(
      '--overlap <duration>',
      'how long the old kubeconfigs and tokens go on working; 0 after a leak',
      DEFAULT_OVERLAP,
    )
    .option('--no-wait', 'return as soon as it has been asked for')
    .addOption(new Option('--timeout <duration>', 'how long to wait').argParser(durationSeconds).default(1800, '30m'))
    .action((name: string, options: RotateOptions) =>
      withHost(name, options, async (host, at) => {
        const { askToRotate } = await import('../../controller/tenants/rotation/ask-to-rotate.ts');
        const reached = await askToRotate(host, at, options.overlap, waiting(options));
        if (!reached) return printOut(`Tenant ${name} will rotate its keys.`);
        const old = reached.stage === 'Done' ? 'are refused' : `work until ${reached.overlapEnds}`;
        printOut(`Tenant ${name} has new keys. The old kubeconfigs and tokens ${old}.`);
        printOut('Fetch the admin kubeconfig again, and renew the grants that `tenant access list` shows.');
      }),
    );
}
