import { REDACTED, redactEvent, redactValue } from '../../records/redaction.ts';
import { type EventBody, RECORD_SLOT } from '../../records/slots.ts';
import { digestOf } from '../../records/values.ts';
import type { Database, Queryable } from '../database.ts';
import { decodeRecord, type RecordRow } from '../routines/reads.ts';
import { addAuditEntry, adminEvent, type Operator } from './audit.ts';

const SHORTEST_TEXT = 4;
const ROWS_A_BATCH = 100;

export interface RedactionReport {
  records: number;
  events: number;
  replies: number;
  /** Records whose id holds the text. An id cannot change: delete those records. */
  ids: number;
}

/** Replaces `text` wherever a caller put it, in every class. Safe to run again if it was interrupted. */
export async function redact(database: Database, text: string, given: Operator): Promise<RedactionReport> {
  if (text.length < SHORTEST_TEXT || REDACTED.includes(text) || text.includes('\0')) {
    throw new Error(`The text to redact has at least ${SHORTEST_TEXT} characters, and is no part of "${REDACTED}".`);
  }
  const who = { ...given, reason: given.reason?.replaceAll(text, REDACTED) };
  const report: RedactionReport = { records: 0, events: 0, replies: 0, ids: 0 };
  // First, so that an interrupted run has one too.
  await addAuditEntry(database, who, 'redact', {});

  const holders =
    await database`select distinct record_key from slateplane.events where strpos(body, ${spelt(text)}) > 0`;
  for (const { record_key: key } of holders) {
    const events = await database.begin((sql) => redactRecord(sql, key, text, who));
    report.events += events;
    report.records += events > 0 ? 1 : 0;
  }
  report.replies = await redactReplies(database, text);
  for (const {
    key,
    details,
  } of await database`select * from slateplane.audit where strpos(details, ${spelt(text)}) > 0`) {
    const entries = Object.entries(JSON.parse(details)).map(([name, value]) => [name, redactValue(value, text)]);
    await database`update slateplane.audit set details = ${JSON.stringify(Object.fromEntries(entries))} where key = ${key}`;
  }
  const [ids] = await database`select count(*)::int from slateplane.records where strpos(id, ${text}) > 0`;
  return { ...report, ids: ids?.count };
}

/** The text as stored JSON spells it. */
function spelt(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

async function redactRecord(sql: Queryable, key: string, text: string, who: Operator): Promise<number> {
  const [record] = await sql`select from slateplane.records where key = ${key} for no key update`;
  if (!record) return 0;
  const changed = await redactHistory(sql, key, text);
  await redactSlots(sql, key, text, who);
  if (changed > 0) {
    await sql`select slateplane.add_event(${key}, ${RECORD_SLOT}, ${adminEvent(who, 'redacted')}, clock_timestamp())`;
  }
  return changed;
}

async function redactHistory(sql: Queryable, key: string, text: string): Promise<number> {
  for (let [changed, after] = [0, '0']; ; ) {
    const events = await sql`
      select slot, version, body from slateplane.events
      where record_key = ${key} and version > ${after} and strpos(body, ${spelt(text)}) > 0
      order by version limit ${ROWS_A_BATCH}::int`;
    if (events.length === 0) return changed;
    for (const { slot, version, body } of events) {
      after = version;
      const json = JSON.stringify(redactEvent(JSON.parse(body), text));
      if (json === body) continue;
      changed++;
      await sql`
        update slateplane.events set body = ${json} where record_key = ${key} and slot = ${slot} and version = ${version}`;
    }
  }
}

async function redactSlots(sql: Queryable, key: string, text: string, who: Operator): Promise<void> {
  const slots = await sql`
    select slot, body from slateplane.slots where record_key = ${key} and strpos(body, ${spelt(text)}) > 0`;
  for (const { slot, body } of slots) {
    const before: EventBody = JSON.parse(body);
    const event = redactEvent(before, text);
    await sql`update slateplane.slots set body = ${JSON.stringify(event)} where record_key = ${key} and slot = ${slot}`;
    const digest = digestOf(event.value);
    if (!slot.startsWith('value:') || digest === digestOf(before.value)) continue;
    // A new version, so that a caller who has read the text cannot write it back unawares.
    const change = adminEvent(who, 'redacted', event.value);
    await sql`
      update slateplane.slots
      set digest = case when digest is not null then ${digest} end,
          archived_digest = case when archived_digest is not null then ${digest} end,
          version = slateplane.add_event(record_key, slot, ${change}, clock_timestamp())
      where record_key = ${key} and slot = ${slot}`;
  }
}

/** Of all stored answers, only that of a creation holds what callers wrote. */
async function redactReplies(database: Database, text: string): Promise<number> {
  let changed = 0;
  for (const { key } of await database`select key from slateplane.replies where strpos(reply, ${spelt(text)}) > 0`) {
    const [row] = await database`select reply from slateplane.replies where key = ${key}`;
    const reply: RecordRow | { slots?: undefined } = JSON.parse(row?.reply ?? '{}');
    const before = JSON.stringify(reply);
    // The decoded record shares its events with the row, so this changes the row.
    for (const { latest, entries = [] } of reply.slots ? decodeRecord(reply).slots : []) {
      const events = latest ? [latest] : entries.map(({ body }) => body);
      for (const event of events) Object.assign(event, redactEvent(event, text));
    }
    if (JSON.stringify(reply) === before) continue;
    changed++;
    await database`
      update slateplane.replies set reply = ${JSON.stringify(reply)} where key = ${key} and reply = ${row?.reply}`;
  }
  return changed;
}
