import type { Filter } from '../../records/filters.ts';
import type { StoredLease } from '../../records/slots.ts';
import { defineRoutine, type Routine } from './routine.ts';

interface TaskAtVersion {
  field: string;
  version: number;
}

export interface ClaimArgs {
  field: string;
  seconds: number;
  /** The JSON of the event, here and below. */
  event: string;
}

export interface QueueArgs extends ClaimArgs {
  filters: Filter[];
  max_attempts: number;
}

export interface RenewArgs extends TaskAtVersion {
  seconds: number;
}

export interface ReleaseArgs extends TaskAtVersion {
  event: string;
  done?: boolean;
  /** How long claim-next is to pass the task over. */
  seconds?: number;
}

export interface ReopenArgs extends TaskAtVersion {
  event: string;
}

export const claimTask: Routine<ClaimArgs, StoredLease> = defineRoutine('claim_task', 'run_changes');
export const renewTask: Routine<RenewArgs, StoredLease> = defineRoutine('renew_task', 'run_changes');
export const releaseTask: Routine<ReleaseArgs, StoredLease> = defineRoutine('release_task', 'run_changes');
export const reopenTask: Routine<ReopenArgs, StoredLease> = defineRoutine('reopen_task', 'run_changes');
export const claimFromQueue: Routine<QueueArgs, StoredLease | null> = defineRoutine('claim_from_queue', 'alone');
