import type { EventBody, StoredEvent } from '../../records/slots.ts';
import type { ArchiveArgs } from './reads.ts';
import { defineRoutine, type Routine } from './routine.ts';

export interface HistoryArgs extends ArchiveArgs {
  slots: string[];
  limit: number;
  /** Only events with a greater version. */
  after: number;
}

/** Earlier releases read this form too. */
type EventRow = [slot: string, version: number, at: string, body: EventBody];

function decodeEvents(rows: EventRow[]): StoredEvent[] {
  return rows.map(([slot, version, at, body]) => ({ slot, version, at, body }));
}

type HistoryRoutine = Routine<HistoryArgs, StoredEvent[]>;

export const readHistory: HistoryRoutine = defineRoutine('read_history', 'alone', decodeEvents);
export const readArchivedHistory: HistoryRoutine = defineRoutine('read_archived_history', 'alone', decodeEvents);
