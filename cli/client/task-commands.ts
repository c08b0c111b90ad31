import type { Command } from 'commander';
import type { Client, FreeTask, Lease } from '../../clients/typescript/src/index.ts';
import { wholeNumber } from '../server-option.ts';
import { fenceFor } from './fence.ts';
import { collect, gatewayCommand, idempotencyOption, seconds, withClient } from './gateway-command.ts';
import { print } from './output.ts';
import { addQueueCommands } from './queue-commands.ts';
import { leaseLines } from './records/views.ts';
import { addErrorsCommand, changeMany, type ManyFlags, refuseManyFlags, withManyFlags } from './repair-commands.ts';
import { addRunCommand } from './run/command.ts';
import { addStepCommands } from './step-commands.ts';
import { addTaskClaims } from './task-claims.ts';
import { CONFLICT_HINT, readWrites, type WriteFlags, withWriteFlags } from './write-flags.ts';

interface TaskFlags extends ManyFlags, WriteFlags {
  lease?: number;
  done?: boolean;
  failed?: boolean;
  retryAfter?: number;
  write?: string[];
  reopen?: string[];
}

interface Target {
  className: string;
  id: string;
  task: string;
  version: number | undefined;
}

type Change = (client: Client, target: Target, flags: TaskFlags) => Promise<Lease | FreeTask>;

const HELD_VERSION = 'the version that the claim gave; inside `task run` it can be left out';
const CURRENT_VERSION = 'change it only if the task is still at this version';

export function addTaskCommands(program: Command): void {
  const parent = program.command('task').alias('tasks').description('Claim, run and manage the tasks of records');
  addTaskClaims(parent);
  addRunCommand(parent);

  const examplesOf = (verb: string, examples: string[]): string[] =>
    examples.map((example) => `task ${verb} incidents inc-1 remediation ${example}`.trimEnd());

  const changeCommand = (verb: string, description: string, examples: string[], change: Change): Command =>
    gatewayCommand(parent, `${verb} <class> <id> <task>`, description, examplesOf(verb, examples))
      .argument('[version]', HELD_VERSION, wholeNumber())
      .addOption(idempotencyOption())
      .action((className: string, id: string, task: string, version: number | undefined, flags: TaskFlags) =>
        changeOne(change, { className, id, task, version }, flags),
      );

  /** It takes one record's task, or with --state a task on many. */
  const manageCommand = (verb: 'reopen' | 'cancel', description: string, examples: string[], ofMany: string): Command =>
    gatewayCommand(parent, `${verb} <class> <id> [task]`, description, [
      ...examplesOf(verb, examples),
      `task ${verb} incidents remediation ${ofMany}`,
    ])
      .usage('[options] <class> [id] <task> [version]')
      .argument('[version]', CURRENT_VERSION, wholeNumber())
      .addOption(idempotencyOption())
      .action(
        (className: string, id: string, task: string | undefined, version: number | undefined, flags: TaskFlags) => {
          if (flags.state !== undefined) {
            if (task !== undefined) throw new Error('--state changes many records, so it takes CLASS TASK and no id.');
            return withClient(flags, (client) => changeMany(client.class(className), verb, id, flags));
          }
          refuseManyFlags(flags);
          if (task === undefined)
            throw new Error('Give CLASS ID TASK for one record, or CLASS TASK --state STATE for many.');
          return changeOne({ reopen, cancel }[verb], { className, id, task, version }, flags);
        },
      );

  changeCommand('renew', 'Extend a lease that you hold', ['7 --lease 10m'], renew).option(
    '--lease <duration>',
    'such as 90s or 5m (default: as long as the claim)',
    seconds,
  );

  const releaseExamples = [
    '7 --done',
    "7 --failed --evidence 'the rollback hung'",
    "7 --done --write findings='rolled back'",
  ];
  withWriteFlags(
    changeCommand('release', 'Give up a lease that you hold', releaseExamples, release)
      .option('--done', 'the work is finished, so nobody should claim it again')
      .option('--failed', "the work failed, which counts towards the task's maxAttempts")
      .option('--evidence <text>', 'why it failed, or what the values rest on')
      .option('--retry-after <duration>', 'have claim-next pass over it for this long', seconds)
      .option('--reopen <task>', 'reopen another task of the record in the same commit (repeatable)', collect)
      .option('--write <field=value>', 'write this in the same commit (repeatable)', collect),
  );

  withManyFlags(
    manageCommand(
      'cancel',
      'Close a task, and end any lease on it',
      ['--evidence duplicate'],
      '--state ready --dry-run',
    ).option('--evidence <text>', 'why; the holder is told'),
  );
  withManyFlags(
    manageCommand(
      'reopen',
      'Let a task that is done, failed or cancelled be claimed again',
      ['', '--resume'],
      '--state failed --error timeout',
    )
      .option('--evidence <text>', 'why')
      .option('--resume', 'keep its saved steps, and resume its failed and cancelled children'),
  );

  addErrorsCommand(parent);
  addStepCommands(parent);
  addQueueCommands(parent);
}

function changeOne(change: Change, target: Target, flags: TaskFlags): Promise<void> {
  const run = async (client: Client): Promise<void> => {
    const lease = await change(client, target, flags);
    await print(flags.output, lease, () => leaseLines([{ id: target.id, ...lease }]));
  };
  return withClient(flags, run, change === release ? { CONFLICT: CONFLICT_HINT } : {});
}

const renew: Change = (client, target, flags) =>
  client.class(target.className).renew(target.id, target.task, heldVersion(target), { lease_seconds: flags.lease });

const release: Change = async (client, target, flags) => {
  const version = heldVersion(target);
  const records = client.class(target.className);
  const writes = await readWrites(records, target.id, flags.write ?? [], flags);
  const { done, failed, evidence, reopen } = flags;
  return records.release(target.id, target.task, version, {
    done,
    failed,
    evidence,
    reopen,
    writes: writes.length > 0 ? writes : undefined,
    premises: flags.premise,
    retry_after_seconds: flags.retryAfter,
    idempotency_key: flags.idempotencyKey,
  });
};

const cancel: Change = (client, { className, id, task, version }, { evidence, idempotencyKey }) =>
  client.class(className).cancel(id, task, { version, evidence, idempotency_key: idempotencyKey });

const reopen: Change = (client, { className, id, task, version }, { evidence, resume, idempotencyKey }) =>
  client.class(className).reopen(id, task, version, { evidence, resume, idempotency_key: idempotencyKey });

function heldVersion({ className, id, task, version }: Target): number {
  if (version !== undefined) return version;
  const fence = fenceFor(className, id);
  if (fence?.field === task) return fence.version;
  throw new Error("missing the argument 'version': give the one that the claim gave");
}
