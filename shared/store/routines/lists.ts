import type { FeedPosition } from '../../records/feed-position.ts';
import type { Filter } from '../../records/filters.ts';
import type { StoredRecord } from '../../records/slots.ts';
import { type ArchiveArgs, type ContentArgs, decodeRecord, type RecordRow } from './reads.ts';
import { defineRoutine, type Routine } from './routine.ts';

export interface ListArgs extends ContentArgs, ArchiveArgs {
  prefix: string;
  /** The least id of the page. */
  start: string;
  limit: number;
  filters: Filter[];
}

export interface StoredPage {
  records: StoredRecord[];
  /** The id at which the next page starts. */
  next: string | null;
  head: FeedPosition;
}

export const readPage: Routine<ListArgs, StoredPage> = defineRoutine(
  'list_records',
  'alone',
  (page: Omit<StoredPage, 'records'> & { records: RecordRow[] }) => ({
    ...page,
    records: page.records.map(decodeRecord),
  }),
);
