import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { ClassClient, ContextRecord, HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { BREATH_MS } from '../live/sources.ts';
import { HEARTBEAT_SECONDS, rest } from '../live/use-live.ts';

export const EVENTS_A_PAGE = 200;
// More than a page, so that the events under a reader who has scrolled back stay where they are.
const KEPT_EVENTS = 1000;
// At 256 KiB each, with their evidence, this many values fit in a reply.
const VALUES_A_CALL = 6;

export interface RecordAddress {
  records: ClassClient;
  id: string;
  archived?: boolean;
}

export interface RecordSnapshot {
  record: ContextRecord;
  /** The newest ones, oldest first. */
  events: HistoryEvent[];
  /** Changes when events that were read before can no longer be trusted. */
  reading: number;
}

let readings = 0;

/** The record and the end of its history, again after each change. `undefined` while there is no such record. */
export async function* watchRecord(
  address: RecordAddress,
  signal: AbortSignal,
): AsyncGenerator<RecordSnapshot | undefined, void> {
  for (;;) {
    try {
      yield* readOn(address, signal);
      if (address.archived) return;
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND') || error.status !== 404) throw error;
      // A class in which the person has lost all roles is not found either, and then this throws.
      await address.records.list({ limit: 1, fields: [], signal });
      yield undefined;
      await rest(2000, signal);
    }
  }
}

/** Ends when all must be read anew. */
async function* readOn(address: RecordAddress, signal: AbortSignal): AsyncGenerator<RecordSnapshot, void> {
  const { records, id, archived } = address;
  const reading = ++readings;
  let events = await eventsBefore(address, { signal });
  let record = await readWhole(address, signal);
  const readable = Object.keys(record.fields).join();
  for (;;) {
    yield { record, events, reading };
    if (archived) return;
    await rest(BREATH_MS, signal);
    const cursor = String(events.at(-1)?.version ?? 0);
    const news = await records.history(id, { cursor, limit: EVENTS_A_PAGE, wait: HEARTBEAT_SECONDS, signal });
    // An operator may have redacted what was read, the id may be another record's, or there is too much to catch up on.
    const isUpset = news.events.some(({ action }) => action === 'admin' || action === 'create');
    if (isUpset || news.events.length === EVENTS_A_PAGE) return;
    // Even with no event: a renewal, a lapse and a finished dependency leave none here.
    record = await readWhole(address, signal, record);
    if (Object.keys(record.fields).join() !== readable) return;
    events = [...events, ...news.events].slice(-KEPT_EVENTS);
  }
}

/** One page of history, oldest first: the newest, or the one that ends before a version. */
export async function eventsBefore(
  { records, id, archived }: RecordAddress,
  { before, ...options }: { before?: number; field?: string; limit?: number; signal: AbortSignal },
): Promise<HistoryEvent[]> {
  const cursor = before?.toString();
  const page = await records.history(id, { limit: EVENTS_A_PAGE, ...options, order: 'newest', cursor, archived });
  return page.events.toReversed();
}

/** Values that do not fit in one reply are read in parts, unless `known` has them at the same version. */
async function readWhole(address: RecordAddress, signal: AbortSignal, known?: ContextRecord): Promise<ContextRecord> {
  const { records, id, archived } = address;
  const record = await records.get(id, { partial: true, archived, signal });
  const missing: string[] = [];
  for (const [name, { omitted, version }] of Object.entries(record.fields)) {
    const before = known?.fields[name];
    if (omitted && before?.version === version) record.fields[name] = before;
    else if (omitted) missing.push(name);
  }
  while (missing.length > 0) {
    const part = await records.get(id, { fields: missing.splice(0, VALUES_A_CALL), archived, signal });
    Object.assign(record.fields, part.fields);
  }
  return record;
}
