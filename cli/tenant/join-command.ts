import { type Command, InvalidArgumentError, Option } from 'commander';
import { durationSeconds } from '../server-option.ts';
import { printError, printOut } from '../terminal.ts';
import { type HostOptions, tenantSubcommand, withHost } from './host.ts';

const HOUR_SECONDS = 3600;

export function addJoinCommand(tenant: Command): void {
  tenantSubcommand(tenant, 'join-command')
    .description('Print the kubeadm line with which a machine joins a private tenant')
    .addOption(
      new Option('--ttl <duration>', 'how long its token works').argParser(lifetime).default(HOUR_SECONDS, '1h'),
    )
    .action((name: string, options: HostOptions & { ttl: number }) =>
      withHost(name, options, async (host, at) => {
        const { createJoinCommand } = await import('../../controller/tenants/access/join-command.ts');
        const { command, secretName, expires } = await createJoinCommand(host, at, options.ttl);
        printOut(command);
        printError(`It works until ${expires}, or until the tenant's Secret kube-system/${secretName} is deleted.`);
      }),
    );
}

function lifetime(text: string): number {
  const seconds = durationSeconds(text);
  if (seconds < 1 || seconds > 720 * HOUR_SECONDS) throw new InvalidArgumentError('Expected 1s to 720h.');
  return seconds;
}
