import { type Command, Option } from 'commander';
import type { ClassClient, FeedEvent, HistoryEvent, ReadOptions } from '../../../clients/typescript/src/index.ts';
import { wholeNumber } from '../../server-option.ts';
import { stopSignal } from '../../stop-signal.ts';
import { printOut, toYaml } from '../../terminal.ts';
import { type GatewayFlags, gatewayCommand, withClient, withSourceFlags } from '../gateway-command.ts';
import { print, table } from '../output.ts';
import { eventHeader, eventRow } from './views.ts';

interface HistoryFlags extends GatewayFlags, ReadOptions {
  field?: string;
  prefix?: string;
  cursor?: string;
  order?: 'oldest' | 'newest';
  limit?: number;
  follow?: boolean;
}

type Event = HistoryEvent | FeedEvent;

const LARGEST_PAGE = 500;

export function addRecordHistory(parent: Command): void {
  const command = gatewayCommand(parent, 'history <class> [id]', 'Show who did what to a record, or to a whole class', [
    'record history incidents inc-1 --order newest --limit 10',
    'record history incidents --follow --cursor now',
  ]);
  withSourceFlags(command)
    .option('--field <name>', "only this field's events")
    .option('--prefix <text>', 'of a class: only ids that start with this')
    .option('--cursor <cursor>', 'start after this cursor; for a class, "now" is the present')
    .addOption(
      new Option('--order <order>', 'which come first; of a class, newest gives at most 500').choices([
        'oldest',
        'newest',
      ]),
    )
    .option('--limit <count>', 'at most this many (default, or 0: all)', wholeNumber())
    .addOption(
      new Option('-f, --follow', 'keep printing events as they happen; with -o json, one on each line').conflicts([
        'order',
        'limit',
      ]),
    )
    .action((className: string, id: string | undefined, flags: HistoryFlags) =>
      withClient(flags, async (client) => {
        if (id === undefined && flags.archived) throw new Error('--archived needs an id');
        if (id !== undefined && flags.prefix !== undefined) throw new Error('--prefix is for a class: give no id');
        await (flags.follow ? follow : printHistory)(client.class(className), id, flags);
      }),
    );
}

async function printHistory(records: ClassClient, id: string | undefined, flags: HistoryFlags): Promise<void> {
  const events: Event[] = [];
  let cursor = flags.cursor;
  for await (const page of pagesSoFar(records, id, flags)) {
    events.push(...page.events);
    cursor = page.cursor;
  }
  const reply = id === undefined ? { events, next_cursor: cursor } : { events };
  await print(flags.output, reply, () => table([eventHeader(id === undefined), ...events.map(eventRow)]));
}

async function follow(records: ClassClient, id: string | undefined, flags: HistoryFlags): Promise<void> {
  const signal = stopSignal();
  const widths: number[] = [];
  let header = [eventHeader(id === undefined)];
  async function printEvents(events: Event[]): Promise<void> {
    const streamed = async (event: Event): Promise<string> =>
      flags.output === 'json' ? JSON.stringify(event) : `---\n${await toYaml(event)}`;
    const lines =
      flags.output === 'table'
        ? table([...header, ...events.map(eventRow)], widths)
        : await Promise.all(events.map(streamed));
    header = [];
    for (const line of lines) printOut(line);
  }

  // The past comes a page at a time, so that its columns line up.
  let cursor = flags.cursor;
  for await (const page of pagesSoFar(records, id, flags)) {
    await printEvents(page.events);
    if (signal.aborted) return;
    cursor = page.cursor;
  }
  const options = { ...flags, cursor, signal };
  for await (const event of id === undefined ? records.follow(options) : records.follow(id, options)) {
    await printEvents([event]);
  }
}

async function* pagesSoFar(
  records: ClassClient,
  id: string | undefined,
  flags: HistoryFlags,
): AsyncGenerator<{ events: Event[]; cursor: string }> {
  let { cursor } = flags;
  for (let wanted = flags.limit || Infinity, hasMore = true; hasMore && wanted > 0; ) {
    const options = { ...flags, cursor, limit: Math.min(wanted, LARGEST_PAGE) };
    const page = id === undefined ? await records.feed(options) : await records.history(id, options);
    cursor = page.next_cursor;
    yield { events: page.events, cursor };
    wanted -= page.events.length;
    // Of a class's newest events there is only one page. A record's oldest end with an empty one.
    const isBackwards = flags.order === 'newest';
    if (id === undefined) hasMore = !isBackwards && page.more === true;
    else hasMore = isBackwards ? page.more === true : page.events.length > 0;
  }
}
