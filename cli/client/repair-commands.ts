import { type Command, InvalidArgumentError } from 'commander';
import type { ChangedTasks, ClassClient } from '../../clients/typescript/src/index.ts';
import { progressBar } from '../terminal.ts';
import { readFilters } from './filters.ts';
import { collect, type GatewayFlags, gatewayCommand, withClient } from './gateway-command.ts';
import { notice, print, showList, span, table } from './output.ts';

interface SelectionFlags extends GatewayFlags {
  where?: string[];
  prefix?: string;
}

export interface ManyFlags extends SelectionFlags {
  state?: string;
  error?: string;
  exact?: boolean;
  dryRun?: boolean;
  evidence?: string;
  resume?: boolean;
  idempotencyKey?: string;
}

const SHOWN_REFUSALS = 10;
const ONLY_FOR_MANY = ['where', 'prefix', 'error', 'exact', 'dryRun'] as const;

/** The last of several would win, and choose other tasks than were meant. */
function once(text: string, earlier: string | undefined): string {
  if (earlier === undefined) return text;
  throw new InvalidArgumentError('Give it once, and run the command again for the other.');
}

function withSelectionFlags(command: Command): Command {
  return command
    .option('--where <field=value>', 'only records that match, as for `record list` (repeatable)', collect)
    .option('--prefix <text>', 'only ids that start with this', once);
}

export function addErrorsCommand(parent: Command): void {
  const examples = ['task errors requests research'];
  withSelectionFlags(gatewayCommand(parent, 'errors <class> <task>', 'Group the failed tasks by their cause', examples))
    .option('--state <state>', 'failed, delayed for those in backoff, or cancelled', 'failed')
    .action((className: string, task: string, flags: SelectionFlags & { state: 'failed' }) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const reply = await records.errors(task, {
          where: await readFilters(records, flags),
          prefix: flags.prefix,
          state: flags.state,
        });
        const rows = reply.errors.map(({ count, last_at, ids, error }) => [
          String(count),
          span(last_at),
          showList(ids.slice(0, 1)),
          error,
        ]);
        if (rows.length === 0 && !reply.more) notice(`No task is ${flags.state}.`);
        await print(flags.output, reply, () =>
          rows.length ? table([['COUNT', 'LAST', 'EXAMPLE', 'ERROR'], ...rows]) : [],
        );
        if (reply.more) notice('There are more failures than these. Narrow them with --where or --prefix.');
      }),
    );
}

/** For `task reopen` and `task cancel` with no id. */
export function withManyFlags(command: Command): Command {
  command.optionsGroup('With CLASS TASK and no id:');
  command.option('--state <state>', 'change every task that is in this state, such as failed', once);
  return withSelectionFlags(command)
    .option('--error <text>', 'only those with this line of `task errors`, or with this text in that line', once)
    .option('--exact', 'with --error, only those with that whole line')
    .option('--dry-run', 'count them, and change nothing');
}

/** A flag that selects must not be ignored: with --dry-run, that would change what the user only asked about. */
export function refuseManyFlags(flags: ManyFlags): void {
  if (ONLY_FOR_MANY.some((flag) => flags[flag] !== undefined)) {
    throw new Error('--where, --prefix, --error, --exact and --dry-run go with --state, and with no id.');
  }
}

export async function changeMany(
  records: ClassClient,
  verb: 'reopen' | 'cancel',
  task: string,
  flags: ManyFlags,
): Promise<void> {
  const { prefix, error, exact, evidence, resume, dryRun, idempotencyKey } = flags;
  if (idempotencyKey !== undefined) throw new Error('--idempotency-key is for one task, and does not go with --state.');
  const state = flags.state as 'failed';
  const where = await readFilters(records, flags);
  const options = { where, prefix, error, exact, evidence, dry_run: dryRun, ...(resume && { resume }) };
  const total: Omit<ChangedTasks, 'next_cursor'> = { changed: 0, refused: [] };
  const { counts } = await records.counts(task);
  const progress = progressBar(counts[state]);
  try {
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page: ChangedTasks = await records[`${verb}Many`](task, state, { ...options, cursor });
      total.changed += page.changed;
      total.refused.push(...page.refused);
      progress.show(total.changed + total.refused.length);
      cursor = page.next_cursor;
    }
  } catch (cause) {
    progress.clear();
    if (total.changed > 0 && !dryRun) notice(`Stopped after ${total.changed}. Run it again for the rest.`);
    throw cause;
  }
  progress.clear();

  const done = dryRun ? `Would ${verb}` : { reopen: 'Reopened', cancel: 'Cancelled' }[verb];
  const left = total.refused.slice(0, SHOWN_REFUSALS).map(({ id, code, message }) => [id, code, message]);
  await print(flags.output, total, () => [
    `${done} ${total.changed}.`,
    ...(left.length > 0 ? [`Left ${total.refused.length} as they are, such as:`, ...table(left)] : []),
  ]);
  if (total.refused.length > 0) process.exitCode = 1;
}
