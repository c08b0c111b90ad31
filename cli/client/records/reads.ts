import type { Command } from 'commander';
import type { ClassClient, Order, ReadOptions, RecordPage } from '../../../clients/typescript/src/index.ts';
import { wholeNumber } from '../../server-option.ts';
import { type FilterFlags, readFilters } from '../filters.ts';
import {
  collect,
  commaSeparated,
  type GatewayFlags,
  gatewayCommand,
  withClient,
  withSourceFlags,
} from '../gateway-command.ts';
import { notice, print } from '../output.ts';
import { addRecordHistory } from './history.ts';
import { listLines, recordLines } from './views.ts';

type ReadFlags = GatewayFlags & ReadOptions & { fields?: string[] };

interface ListFlags extends ReadFlags, FilterFlags {
  prefix?: string;
  orderBy?: Order;
  search?: string;
  limit?: number;
  cursor?: string;
  columns?: string[];
}

const LARGEST_PAGE = 500;

export function addRecordReads(parent: Command): void {
  const readCommand = (usage: string, description: string, examples: string[]): Command =>
    withSourceFlags(gatewayCommand(parent, usage, description, examples)).option(
      '--fields <a,b>',
      'only these fields',
      commaSeparated,
    );

  readCommand('get <class> <id>', 'Show a record, with the version and writer of each field', [
    'record get incidents inc-1',
    'record get incidents inc-1 --fields status -o json',
  ])
    .alias('describe')
    .option('--partial', 'if the record is too large for one reply, leave out its largest values')
    .action((className: string, id: string, flags: ReadFlags) =>
      withClient(flags, async (client) => {
        const record = await client.class(className).get(id, flags);
        await print(flags.output, record, () => recordLines(record));
      }),
    );

  readCommand('list <class>', 'List or search records, by default in the order of their ids', [
    'record list incidents --where status=open --where status=mitigating',
    "record list incidents --where 'severity>=3' --order-by -@created --limit 10",
    "record list incidents --search 'disk full' --fields summary",
    'record list incidents --where remediation=failed',
  ])
    .option('--prefix <text>', 'only ids that start with this')
    .option(
      '--where <field=value>',
      'only records with this value, or a task in this state; several for one field match any. Also >, >=, < and <=',
      collect,
    )
    .option('--contains <field=value>', 'only records whose array has this element (repeatable)', collect)
    .option('--set <field>', 'only records where this field has a value (repeatable)', collect)
    .option('--unset <field>', 'only records where it has none (repeatable)', collect)
    .option('--at-max <counter>', 'only records where it has reached its maximum (repeatable)', collect)
    .option('--search <text>', 'only records with any of these words, best first')
    .option('--order-by <field>', 'a field, a task, @created or @updated; with - in front, descending')
    .option('--limit <count>', 'at most this many (default, or 0: all)', wholeNumber())
    .option('--cursor <cursor>', 'go on from the next_cursor that -o json gave')
    .option('--columns <a,b>', "the table's fields (default: the first six)", commaSeparated)
    .action((className: string, flags: ListFlags) =>
      withClient(flags, async (client) => {
        const page = await listRecords(client.class(className), flags);
        const { records } = page;
        const unknown = records[0] && flags.columns?.find((name) => !Object.hasOwn(records[0]?.fields ?? {}, name));
        if (unknown) {
          const where = flags.fields ? 'among --fields' : 'that you may read';
          throw new Error(`--columns: ${className} has no field ${JSON.stringify(unknown)} ${where}`);
        }
        if (records.length === 0) notice('No records found.');
        await print(flags.output, page, () => listLines(records, flags.columns ?? flags.fields));
      }),
    );

  addRecordHistory(parent);
}

/** As one page, however many it takes. The cursor into history is that of the first. */
async function listRecords(source: ClassClient, flags: ListFlags): Promise<RecordPage> {
  const limit = flags.limit || Infinity;
  const options = { ...flags, where: await readFilters(source, flags), order_by: flags.orderBy };
  const whole = await source.list({ ...options, limit: Math.min(limit, LARGEST_PAGE) });
  while (whole.next_cursor !== null && whole.records.length < limit) {
    const left = Math.min(limit - whole.records.length, LARGEST_PAGE);
    const page = await source.list({ ...options, limit: left, cursor: whole.next_cursor });
    whole.records.push(...page.records);
    whole.next_cursor = page.next_cursor;
  }
  return whole;
}
