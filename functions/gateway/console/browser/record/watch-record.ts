import type { ClassClient, ContextRecord, HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { pause } from '../../../../../clients/typescript/src/pause.ts';
import { whenVisible } from '../use-live.ts';

const KEPT_EVENTS = 200;
const PAGE_SIZE = 500;
const WAIT_SECONDS = 20;
// A renewal or a lapse leaves no event, so a record with a held task is read again this often.
const WAIT_SECONDS_WHILE_HELD = 2;
// A busy record must not use up the rate limit that its viewer's identity shares with agents.
const BREATH_MS = 200;

export interface RecordSnapshot {
  record: ContextRecord;
  /** The newest ones, oldest first. */
  events: HistoryEvent[];
  eventCount: number;
}

/** The record and its history, again after each change. */
export async function* watchRecord(
  records: ClassClient,
  id: string,
  options: { archived?: boolean; signal: AbortSignal },
): AsyncGenerator<RecordSnapshot, void> {
  let events: HistoryEvent[] = [];
  let eventCount = 0;
  let cursor: string | undefined;
  let wait: number | undefined;
  let rereadFor = 0;
  for (;;) {
    const page = await records.history(id, { ...options, cursor, limit: PAGE_SIZE, wait });
    // An operator may have redacted what was already read, or the id may now be another record's.
    const upset = page.events.findLast(({ action }) => action === 'admin' || action === 'create');
    if (upset && upset.version > rereadFor && wait !== undefined) {
      [events, eventCount, cursor, wait, rereadFor] = [[], 0, undefined, undefined, upset.version];
      continue;
    }
    events = [...events, ...page.events].slice(-KEPT_EVENTS);
    eventCount += page.events.length;
    cursor = page.next_cursor;
    if (page.events.length === PAGE_SIZE) continue;

    const record = await records.get(id, options);
    // An edit of the class may have taken a field out of the viewer's scope.
    const readable = events.filter(({ field }) => field === undefined || Object.hasOwn(record.fields, field));
    yield { record, events: readable, eventCount: eventCount - (events.length - readable.length) };
    if (options.archived) {
      // Large values shorten a page, so only an empty one is surely the last.
      if (page.events.length === 0) return;
    } else {
      wait = Object.values(record.fields).some(({ owner }) => owner) ? WAIT_SECONDS_WHILE_HELD : WAIT_SECONDS;
    }
    await pause(BREATH_MS, options.signal);
    await whenVisible(options.signal);
  }
}
