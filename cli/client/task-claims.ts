import type { Command } from 'commander';
import type { ClaimNextOptions, ClassClient } from '../../clients/typescript/src/index.ts';
import { wholeNumber } from '../server-option.ts';
import { readFilters } from './filters.ts';
import {
  collect,
  commaSeparated,
  type GatewayFlags,
  gatewayCommand,
  idempotencyOption,
  seconds,
  withClient,
} from './gateway-command.ts';
import { notice, print } from './output.ts';
import { leaseLines, recordLines } from './records/views.ts';

export interface ClaimFlags extends GatewayFlags {
  lease?: number;
  evidence?: string;
  idempotencyKey?: string;
  where?: string[];
  fields?: string[];
  maxAttempts?: number;
  wait?: number;
  limit?: number;
  withToken?: boolean;
}

const NO_READY_TASK = 3;
const WITH_TOKEN = ['--with-token', 'also print a lease token, which acts on this claim alone'] as const;

/** The commands that take tasks. */
export function addTaskClaims(parent: Command): void {
  const claim = gatewayCommand(
    parent,
    'claim <class> <id> <task>',
    'Claim a task. Its version is your fence: pass it as --premise when you write',
    ['task claim incidents inc-1 remediation --lease 10m'],
  );
  withLeaseFlags(claim)
    .option(...WITH_TOKEN)
    .addOption(idempotencyOption())
    .action((className: string, id: string, task: string, flags: ClaimFlags) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const lease = await records.claim(id, task, claimOptions(flags));
        await print(flags.output, lease, () => leaseLines([{ id, ...lease }]));
      }),
    );

  const claimNext = gatewayCommand(
    parent,
    'claim-next <class> <task>',
    `Claim the next ready task, by priority and then age. Exits with ${NO_READY_TASK} if there is none`,
    ['task claim-next incidents remediation --where status=open --wait 20s -o json'],
  );
  withChoiceFlags(claimNext)
    .option('--fields <a,b>', 'also show these fields of the record', commaSeparated)
    .option('--wait <duration>', 'wait for a task, at most 25s', seconds)
    .option('--limit <count>', 'claim up to this many, at most 100', wholeNumber())
    .option(...WITH_TOKEN)
    .addOption(idempotencyOption())
    .action((className: string, task: string, flags: ClaimFlags) =>
      withClient(flags, (client) => printNext(client.class(className), task, flags)),
    );
}

function withLeaseFlags(command: Command): Command {
  return command
    .option('--lease <duration>', "such as 90s or 5m (default: the field's own)", seconds)
    .option('--evidence <text>', 'why you are claiming it');
}

export function withChoiceFlags(command: Command): Command {
  return withLeaseFlags(command)
    .option('--where <field=value>', 'only records with this value (repeatable)', collect)
    .option('--max-attempts <count>', 'pass over tasks that were claimed this many times', wholeNumber());
}

export function claimOptions(flags: ClaimFlags): ClaimNextOptions {
  const { lease, evidence, fields, maxAttempts, wait, idempotencyKey } = flags;
  return {
    fields,
    wait,
    evidence,
    token: flags.withToken,
    lease_seconds: lease,
    max_attempts: maxAttempts,
    idempotency_key: idempotencyKey,
  };
}

async function printNext(records: ClassClient, task: string, flags: ClaimFlags): Promise<void> {
  const options = { ...claimOptions(flags), where: await readFilters(records, flags) };
  const claims =
    flags.limit === undefined
      ? [(await records.claimNext(task, options)) ?? []].flat()
      : await records.claimMany(task, flags.limit, options);
  if (claims.length === 0) {
    // Only a hint, so a failure to get it changes nothing.
    const counts = await records.counts(task).catch(() => undefined);
    notice(counts?.paused ? 'No task is free: the queue is paused.' : 'No task is free.');
    process.exitCode = NO_READY_TASK;
    return;
  }
  await print(flags.output, flags.limit === undefined ? claims[0] : { claims }, () => [
    ...leaseLines(claims),
    ...claims.flatMap(({ record }) => (record ? ['', ...recordLines(record)] : [])),
  ]);
}
