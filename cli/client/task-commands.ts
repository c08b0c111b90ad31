import { type Command, Option } from 'commander';
import type { FreeTask, Lease, LeaseOptions, ReleaseOptions } from '../../clients/typescript/src/index.ts';
import { wholeNumber } from '../server-option.ts';
import { readFilters } from './filters.ts';
import {
  collect,
  type GatewayFlags,
  gatewayCommand,
  idempotencyOption,
  seconds,
  withClient,
} from './gateway-command.ts';
import { notice, print, table } from './output.ts';

interface TaskFlags extends GatewayFlags {
  lease?: number;
  evidence?: string;
  idempotencyKey?: string;
  done?: boolean;
  retryAfter?: number;
  where?: string[];
  maxAttempts?: number;
  wait?: number;
}

const NO_FREE_TASK = 3;

export function addTaskCommands(program: Command): void {
  const parent = program.command('task').alias('tasks').description('Claim, renew and release the tasks of records');
  const leaseOption = (): Option =>
    new Option('--lease <duration>', "such as 90s or 5m (default: the field's own)").argParser(seconds);
  const claimCommand = (usage: string, description: string, examples: string[]): Command =>
    gatewayCommand(parent, usage, description, examples)
      .addOption(leaseOption())
      .option('--evidence <text>', 'why you are claiming it')
      .addOption(idempotencyOption());
  const versionCommand = (verb: 'renew' | 'release' | 'reopen', description: string, example: string): Command =>
    gatewayCommand(parent, `${verb} <class> <id> <task>`, description, [
      `task ${verb} incidents inc-1 remediation ${example}`,
    ])
      .argument(
        '<version>',
        verb === 'reopen' ? "the task's current version" : 'the version that the claim gave',
        wholeNumber(),
      )
      .addOption(idempotencyOption())
      .action((className: string, id: string, task: string, version: number, flags: TaskFlags) =>
        withClient(flags, async (client) =>
          printLease(flags, id, await client.class(className)[verb](id, task, version, requestOptions(flags))),
        ),
      );

  claimCommand(
    'claim <class> <id> <task>',
    'Claim a task. Its version is your fence: pass it as --premise when you write',
    ['task claim incidents inc-1 remediation --lease 10m'],
  ).action((className: string, id: string, task: string, flags: TaskFlags) =>
    withClient(flags, async (client) =>
      printLease(flags, id, await client.class(className).claim(id, task, requestOptions(flags))),
    ),
  );

  claimCommand('claim-next <class> <task>', `Claim the oldest free task. Exits with ${NO_FREE_TASK} if there is none`, [
    'task claim-next incidents remediation --where status=open --wait 20s -o json',
  ])
    .option('--where <field=value>', 'only records with this value (repeatable)', collect)
    .option('--max-attempts <count>', 'pass over tasks that were claimed this many times', wholeNumber())
    .option('--wait <duration>', 'wait for a task, at most 25s', seconds)
    .action((className: string, task: string, flags: TaskFlags) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const where = await readFilters(records, flags);
        const lease = await records.claimNext(task, {
          ...requestOptions(flags),
          where,
          max_attempts: flags.maxAttempts,
          wait: flags.wait,
        });
        if (lease) return printLease(flags, lease.id, lease);
        notice('No task is free.');
        process.exitCode = NO_FREE_TASK;
      }),
    );

  versionCommand('renew', 'Extend a lease that you hold', '7 --lease 10m').option(
    '--lease <duration>',
    'such as 90s or 5m (default: as long as the claim)',
    seconds,
  );
  versionCommand('release', 'Give up a lease that you hold', '7 --done')
    .option('--done', 'the work is finished, so nobody should claim it again')
    .option('--retry-after <duration>', 'have claim-next pass over it for this long', seconds);
  versionCommand('reopen', 'Let a task that is done be claimed again', '9');
}

function requestOptions({
  lease,
  evidence,
  idempotencyKey,
  done,
  retryAfter,
}: TaskFlags): LeaseOptions & ReleaseOptions {
  return { lease_seconds: lease, evidence, idempotency_key: idempotencyKey, done, retry_after_seconds: retryAfter };
}

function printLease({ output }: TaskFlags, id: string, lease: Lease | FreeTask): Promise<void> {
  const row = [id, String(lease.version), lease.owner ?? '<none>', lease.expires_at ?? '<none>'];
  return print(output, lease, () => table([['ID', 'VERSION', 'OWNER', 'EXPIRES'], row]));
}
