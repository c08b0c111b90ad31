import * as v from 'valibot';
import type { Field } from '../../../shared/classes/context-class.ts';
import { fieldsFor, scopedField } from '../../../shared/records/access.ts';
import { historySchema, type RecordView, recordPageSchema, recordSchema } from '../../../shared/records/answers.ts';
import { viewEvent, visibleSlots } from '../../../shared/records/event-view.ts';
import { encodePosition } from '../../../shared/records/feed-position.ts';
import { planFilters } from '../../../shared/records/filters.ts';
import { checkId } from '../../../shared/records/ids.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { DEFAULT_PAGE } from '../../../shared/records/limits.ts';
import { viewRecord, wantedContent } from '../../../shared/records/record-view.ts';
import { recordTooLarge, shortenRecord, shorterLength } from '../../../shared/records/reply-size.ts';
import type { StoredRecord } from '../../../shared/records/slots.ts';
import { readArchivedHistory, readHistory, type StoredHistory } from '../../../shared/store/routines/history.ts';
import { readPage, type StoredPage } from '../../../shared/store/routines/lists.ts';
import { type ArchiveArgs, readArchivedRecord, readRecord } from '../../../shared/store/routines/reads.ts';
import type { ClassAccess } from '../caller.ts';
import {
  BAD_CURSOR,
  className,
  described,
  eventOrder,
  page,
  prefix,
  RECORD_PATH,
  recordId,
  source,
  wait,
  where,
} from './inputs.ts';
import { type AnyOperation, defineOperation } from './operation.ts';

function archiveArgs(access: ClassAccess, archived: boolean | undefined): ArchiveArgs {
  return archived ? { archived, archives: access.spec.ttl?.archive ?? false } : {};
}

function chosenFields(access: ClassAccess, names: string[] | undefined): Field[] {
  if (!names?.length) return fieldsFor(access, 'read');
  return [...new Set(names.map((name, index) => scopedField(access, 'read', name, ['fields', index])))];
}

/** The answers whose callers asked for as much as fits. */
const partialRecords = new WeakSet<RecordView>();

export const getRecord: AnyOperation = defineOperation({
  name: 'get_record',
  method: 'GET',
  path: RECORD_PATH,
  description:
    'Reads a record: each field with its version and writer, task leases, and checkpoints. Keep the versions for ' +
    'your next write. A field with stale_premises was concluded from facts that have changed since.',
  input: v.strictObject({
    class: className,
    id: recordId,
    fields: v.optional(described(v.array(v.string()), 'Only these fields.')),
    partial: v.optional(described(v.boolean(), 'Mark the largest values omitted if the record outgrows a reply.')),
    ...source,
  }),
  output: recordSchema,
  plan(input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    checkId(input.id);
    const args = {
      ...wantedContent(access, chosenFields(access, input.fields)),
      ...archiveArgs(access, input.archived),
    };
    return { call: input.archived ? readArchivedRecord(args) : readRecord(args), access, id: input.id };
  },
  answer(stored: StoredRecord, input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const record = viewRecord(access, chosenFields(access, input.fields), stored);
    if (input.partial) partialRecords.add(record);
    else if (Object.values(record.fields).some((state) => 'omitted' in state)) throw recordTooLarge();
    return record;
  },
  shorten: (record, share) => shortenRecord(record, partialRecords.has(record), share),
});

const cursorAt = (id: string): string => Buffer.from(id).toString('base64url');

function startOf(cursor: string, prefix: string): string {
  const bytes = Buffer.from(cursor, 'base64url');
  const id = bytes.toString();
  if (cursorAt(id) !== cursor || id.includes('\0')) throw invalidAt(['cursor'], BAD_CURSOR);
  return bytes.compare(Buffer.from(prefix)) > 0 ? id : prefix;
}

export const listRecords: AnyOperation = defineOperation({
  name: 'list_records',
  method: 'GET',
  path: '/v1/classes/{class}/records',
  description:
    "Lists a class's records in the order of their ids, filtered by id prefix and by field values. A page may be " +
    'short: there is more until next_cursor is null.',
  input: v.strictObject({
    class: className,
    prefix,
    where,
    ...page,
    ...source,
  }),
  output: v.object({ ...recordPageSchema.entries, history_cursor: v.string() }),
  plan({ prefix = '', cursor = '', limit = DEFAULT_PAGE, ...input }, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const search = { prefix, limit, start: startOf(cursor, prefix), filters: planFilters(access, input.where) };
    const content = wantedContent(access, fieldsFor(access, 'read'));
    return { call: readPage({ ...search, ...content, ...archiveArgs(access, input.archived) }), access };
  },
  answer({ records, next, head }: StoredPage, input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const fields = fieldsFor(access, 'read');
    return {
      records: records.map((one) => viewRecord(access, fields, one)),
      next_cursor: next && cursorAt(next),
      history_cursor: encodePosition(head),
    };
  },
  shorten(answer, share) {
    const [first, second] = answer.records;
    if (first && !second) return shortenRecord(first, true, share);
    const [next] = answer.records.splice(shorterLength(answer.records.length));
    if (next) answer.next_cursor = cursorAt(next.id);
  },
});

export const history: AnyOperation = defineOperation({
  name: 'history',
  method: 'GET',
  path: `${RECORD_PATH}/history`,
  description:
    "Lists a record's changes, oldest first: who changed what, when and on what evidence. To follow a record, pass " +
    'the last next_cursor together with wait.',
  input: v.strictObject({
    class: className,
    id: recordId,
    field: v.optional(described(v.string(), 'Only changes to this field.')),
    ...page,
    cursor: v.optional(described(v.string(), 'A next_cursor, or a version: the page starts past it.')),
    order: v.optional(described(eventOrder, 'Which events come first. Default oldest.')),
    wait,
    ...source,
  }),
  output: historySchema,
  plan({ id, field, cursor, limit = DEFAULT_PAGE, ...input }, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    checkId(id);
    if (cursor && !/^\d{1,16}$/.test(cursor)) throw invalidAt(['cursor'], BAD_CURSOR);
    const slots = visibleSlots(access, field);
    const isBackwards = input.order === 'newest';
    if (isBackwards && input.wait)
      throw invalidAt(['wait'], 'is for following, which goes oldest first. Leave out order.');
    const version = cursor ? Number(cursor) : undefined;
    const range = isBackwards ? { after: 0, before: version, newest_first: true } : { after: version ?? 0 };
    const args = { slots, limit, ...range, ...archiveArgs(access, input.archived) };
    return { call: input.archived ? readArchivedHistory(args) : readHistory(args), access, id };
  },
  answer(stored: StoredHistory, input, { caller }) {
    const access = caller.forReading(input.class, input.namespace);
    const events = stored.events.map((event) => viewEvent(access, event));
    return {
      events,
      next_cursor: String(events.at(-1)?.version ?? (input.cursor || 0)),
      more: stored.more || undefined,
    };
  },
  shorten(answer) {
    answer.events.length = shorterLength(answer.events.length);
    answer.next_cursor = String(answer.events.at(-1)?.version);
    answer.more = true;
  },
  awaits: ({ events }) => (events.length === 0 ? {} : undefined),
});
