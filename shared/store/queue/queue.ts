import type { Filter } from '../../records/finding/filters.ts';
import type { Reach } from '../../records/grants.ts';
import type { StoredLease } from '../../records/slots.ts';
import { checkingGrants, defineRoutine, type Routine } from '../calls/routine.ts';
import type { ContentArgs, RecordRow } from '../records/reads.ts';
import type { ClaimArgs } from '../tasks/tasks.ts';

export interface QueueArgs extends ClaimArgs {
  filters: Filter[];
  reach: Reach | undefined;
  max_attempts: number;
  /** With it, the result is a list. */
  most: number | undefined;
  /** What to give of each record, if anything. */
  content: ContentArgs | undefined;
}

export interface StoredClaim extends StoredLease {
  record?: RecordRow;
}

export interface NoWork {
  /** Tasks are ready, but a limit or a pause holds them back. */
  held_back: boolean;
  /** When time alone may bring one. */
  retry_in_ms: number | null;
}

export type Claimed = StoredClaim | StoredClaim[] | NoWork;

export interface PauseArgs {
  field: string;
  is_paused: boolean;
  /** For the audit log: who, and the entry's details. */
  operator: string;
  audit: object;
}

/** As `max_attempts`, it passes over no task. */
export const MOST_ATTEMPTS = 2 ** 31 - 1;

export const claimFromQueue: Routine<QueueArgs, Claimed> = checkingGrants(defineRoutine('claim_next', 'queue'));
export const pauseQueue: Routine<PauseArgs, true> = defineRoutine('pause_queues', 'class');
