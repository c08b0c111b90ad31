import type { FeedPosition, FeedStart, StoredFeedEvent, StoredFeedPage } from '../../records/feed-position.ts';
import type { EventBody } from '../../records/slots.ts';
import { checkingGrants, defineRoutine, type Routine } from '../calls/routine.ts';
import type { Database } from '../database.ts';
import { selectJson } from '../select-json.ts';

export interface FeedArgs {
  start: FeedStart;
  /** For the newest events below this version. */
  before?: number;
  slots: string[];
  prefix: string;
  limit: number;
}

type EventRow = [
  slot: string,
  version: number,
  at: string,
  body: EventBody,
  id: string,
  transaction: number,
  roles?: string[],
];

function decodeEvent([slot, version, at, body, id, transaction, roles]: EventRow): StoredFeedEvent {
  return { slot, version, at, body, id, transaction, roles };
}

export const readFeed: Routine<FeedArgs, StoredFeedPage> = checkingGrants(
  defineRoutine('read_feed', 'read_feeds', (page: Omit<StoredFeedPage, 'events'> & { events: EventRow[] }) => ({
    ...page,
    events: page.events.map(decodeEvent),
  })),
);

export interface ClassReport {
  head: FeedPosition;
  /** The records that have changed. Null if any may have. */
  ids: string[] | null;
  /** When a lease or a delay next ends. */
  due_at: string | null;
}

export interface PollReport {
  rules: string;
  /** In the order in which they were asked for. */
  classes: ClassReport[];
}

export function pollClasses(
  database: Database,
  classes: { class: number; after?: FeedPosition }[],
): Promise<PollReport> {
  return catchUpAndRead(database, 'poll_classes', JSON.stringify(classes));
}

/** One round trip, or two when a lapse or an expiry had to be committed first. */
export async function catchUpAndRead<Result>(
  database: Database,
  routine: 'read_feeds' | 'poll_classes',
  json: string,
): Promise<Result> {
  const read = `slateplane.${routine}($1::text::jsonb)`;
  const unlessSettling = `case when not slateplane.catch_up_classes($1::text::jsonb) then ${read} end`;
  return (await selectJson<Result | null>(database, unlessSettling, json)) ?? selectJson(database, read, json);
}
