import type { Command } from 'commander';
import type {
  ClassClient,
  ContextRecord,
  HistoryEvent,
  HistoryOptions,
  ReadOptions,
} from '../../clients/typescript/src/index.ts';
import { wholeNumber } from '../server-option.ts';
import { stopSignal } from '../stop-signal.ts';
import { printOut } from '../terminal.ts';
import { readFilters } from './filters.ts';
import { collect, type GatewayFlags, gatewayCommand, withClient } from './gateway-command.ts';
import { type Format, notice, print, table, toYaml } from './output.ts';
import { EVENT_HEADER, eventRow, listLines, recordLines } from './record-views.ts';

type ReadFlags = GatewayFlags & ReadOptions;
type ListFlags = ReadFlags & { prefix?: string; where?: string[]; limit?: number; columns?: string[] };

const LARGEST_PAGE = 500;
const commaSeparated = (text: string): string[] => text.split(',').map((name) => name.trim());

export function addRecordReads(parent: Command): void {
  const readCommand = (usage: string, description: string, examples: string[]): Command =>
    gatewayCommand(parent, usage, description, examples)
      .option('--archived', 'read expired records from the archive')
      .option('-n, --namespace <namespace>', 'read the records of a class that was deleted from this namespace');

  readCommand('get <class> <id>', 'Show a record, with the version and writer of each field', [
    'record get incidents inc-1',
    'record get incidents inc-1 --fields status -o json',
  ])
    .alias('describe')
    .option('--fields <a,b>', 'only these fields', commaSeparated)
    .action((className: string, id: string, flags: ReadFlags & { fields?: string[] }) =>
      withClient(flags, async (client) => {
        const record = await client.class(className).get(id, flags);
        await print(flags.output, record, () => recordLines(record));
      }),
    );

  readCommand('list <class>', 'List records in the order of their ids', [
    'record list incidents --where status=open --where status=mitigating',
  ])
    .option('--prefix <text>', 'only ids that start with this')
    .option('--where <field=value>', 'only records with this value; several for one field match any of them', collect)
    .option('--limit <count>', 'at most this many (default, or 0: all)', wholeNumber())
    .option('--columns <a,b>', "the table's fields (default: the first six)", commaSeparated)
    .action((className: string, flags: ListFlags) =>
      withClient(flags, async (client) => {
        const records = await listRecords(client.class(className), flags);
        const unknown = records[0] && flags.columns?.find((name) => !Object.hasOwn(records[0]?.fields ?? {}, name));
        if (unknown)
          throw new Error(`--columns: ${className} has no field ${JSON.stringify(unknown)} that you may read`);
        if (records.length === 0) notice('No records found.');
        await print(flags.output, { records }, () => listLines(records, flags.columns));
      }),
    );

  readCommand('history <class> <id>', 'Show who did what to a record, oldest first', [
    'record history incidents inc-1 --follow',
  ])
    .option('--field <name>', "only this field's events")
    .option('-f, --follow', 'keep printing events as they happen; with -o json, one on each line')
    .action((className: string, id: string, flags: ReadFlags & { field?: string; follow?: boolean }) =>
      withClient(flags, async (client) => {
        const records = client.class(className);
        const { events, cursor } = await wholeHistory(records, id, flags);
        if (!flags.follow) return print(flags.output, { events }, () => table([EVENT_HEADER, ...events.map(eventRow)]));
        const widths: number[] = [];
        await printEvents(flags.output, events, () => table([EVENT_HEADER, ...events.map(eventRow)], widths));
        for await (const event of records.follow(id, { ...flags, cursor, signal: stopSignal() })) {
          await printEvents(flags.output, [event], () => table([eventRow(event)], widths));
        }
      }),
    );
}

async function listRecords(source: ClassClient, { limit: given, ...flags }: ListFlags): Promise<ContextRecord[]> {
  const limit = given || Infinity;
  const filters = await readFilters(source, flags);
  const records: ContextRecord[] = [];
  for await (const record of source.listAll({ ...flags, where: filters, limit: Math.min(limit, LARGEST_PAGE) })) {
    if (records.push(record) >= limit) break;
  }
  return records;
}

async function wholeHistory(
  records: ClassClient,
  id: string,
  options: HistoryOptions,
): Promise<{ events: HistoryEvent[]; cursor: string }> {
  const events: HistoryEvent[] = [];
  for (let cursor: string | undefined; ; ) {
    const page = await records.history(id, { ...options, cursor, limit: LARGEST_PAGE });
    cursor = page.next_cursor;
    if (page.events.length === 0) return { events, cursor };
    events.push(...page.events);
  }
}

async function printEvents(format: Format, events: HistoryEvent[], forPeople: () => string[]): Promise<void> {
  const streamed = async (event: HistoryEvent): Promise<string> =>
    format === 'json' ? JSON.stringify(event) : `---\n${await toYaml(event)}`;
  for (const line of format === 'table' ? forPeople() : await Promise.all(events.map(streamed))) printOut(line);
}
