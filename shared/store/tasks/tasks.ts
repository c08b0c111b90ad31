import type { StoredLease } from '../../records/slots.ts';
import type { Wait } from '../../records/writing/plan-wait.ts';
import type { WritePlan } from '../../records/writing/plan-writes.ts';
import type { Conditions } from '../../records/writing/premises.ts';
import { defineRoutine, type Routine } from '../calls/routine.ts';

interface TaskChange {
  field: string;
  /** The JSON of the event. */
  event: string;
}

export interface ClaimArgs extends TaskChange {
  seconds: number;
}

/** The caller's own lease is the first of its fences. */
type ByHolder = Pick<Conditions, 'fences'>;

export interface RenewArgs extends ByHolder {
  field: string;
  /** Without it, for as long as the claim asked. */
  seconds: number | undefined;
}

export interface ReleaseArgs extends TaskChange, WritePlan {
  ending: 'released' | 'done' | 'failed' | 'abandoned' | 'waiting';
  /** How long claim-next is to pass the task over, or the task is to wait at most. */
  seconds: number | undefined;
  wait: Wait | undefined;
  /** Other tasks of the record. */
  reopen: string[] | undefined;
  reopen_event: string | undefined;
}

export interface Released extends StoredLease {
  /** In the order of the writes. A stored reply of an earlier release has none. */
  versions?: number[];
}

export interface ManageArgs extends TaskChange {
  ending: 'reopened' | 'resumed' | 'cancelled';
  /** Checked if it is given. */
  version: number | undefined;
}

export interface AbandonArgs extends TaskChange, ByHolder {
  ending: 'abandoned';
  /** The `retry_key` of the claim. */
  claim_key: string | undefined;
}

export const claimTask: Routine<ClaimArgs, StoredLease> = defineRoutine('claim_tasks', 'record');
export const renewLease: Routine<RenewArgs, StoredLease> = defineRoutine('renew_leases', 'record');
export const releaseTask: Routine<ReleaseArgs, Released> = defineRoutine('release_tasks', 'record');
export const manageTask: Routine<ManageArgs, StoredLease> = defineRoutine('manage_tasks', 'record');
export const abandonClaim: Routine<AbandonArgs, null> = defineRoutine('abandon_claims', 'record');
