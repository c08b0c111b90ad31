import type { EventBody, FailureCause, StoredError, StoredLease, StoredStale } from '../../records/slots.ts';
import type { Blocker } from '../../records/views/answers.ts';
import type { RoutineCall } from './routine.ts';

/** Why the stored state did not allow a call. */
export type StoreRefusal =
  | { refused: 'mismatch' | 'missing' | 'exists' | 'too_large' | 'upload_lost' }
  /** No task could be claimed, but one may be ready: its record is locked, or the queue is catching up. */
  | { refused: 'queue_busy' }
  | { refused: 'cursor_expired' | 'history_lost' | 'feed_unfinished' | 'index_unfinished' | 'search_outdated' }
  | { refused: 'conflict'; stale: StoredStale[] }
  | {
      refused: 'lease_lost';
      field: string | null;
      cancellation?: StoredError | null;
      cause?: FailureCause | null;
      is_blocked?: boolean | null;
      is_waiting?: boolean | null;
    }
  | { refused: 'held'; field: string; lease: StoredLease }
  /** The roles that a creation needs would not hold on its record. */
  | { refused: 'out_of_reach' }
  | { refused: 'unseen_dependency'; path: string; id: string }
  | { refused: 'done'; version: number }
  | { refused: 'closed'; state: 'failed' | 'cancelled'; version: number; cause: FailureCause | null }
  | { refused: 'past_deadline'; field: string }
  /** A lease token's children would charge a counter that is not the tree's, or depend on a record outside it. */
  | { refused: 'other_budget' | 'other_family'; path: string }
  | { refused: 'too_early'; available_at: string }
  | { refused: 'limited' | 'paused' }
  | { refused: 'waiting' | 'orphan' | 'steps_too_large' | 'tree_too_deep' | 'tree_too_large' }
  | { refused: 'not_inherited'; slot: string }
  | { refused: 'limit_reached'; slot: string; value: number; max: number | null }
  | { refused: 'blocked'; field: string; waiting_for: Blocker[] }
  /** `circle` is null if the search for one was too large. */
  | { refused: 'circle'; slot: string; path: string; circle: string[] | null }
  | { refused: 'checkpoints' | 'unapproved'; missing: string[] };

/** The call came with a lease token, and that lease has ended. Without `event`, its record is gone. */
export interface TokenEnded {
  refused: 'token_ended';
  field?: string;
  event?: EventBody | { action: 'lapse'; cause?: FailureCause | null };
}

export interface Success {
  refused?: undefined;
  ok: unknown;
  /** The change has left work for after its commit. See upkeep/follow-ups.sql. */
  has_follow_ups?: true;
  /** For a release that is no retry: how long the task was held. */
  held_seconds?: number;
}

/**
 * `outdated`: the rules or the credential have changed. `again`: nothing was done, and a repeat may succeed,
 * with `roles` under just those.
 */
export type Outcome =
  Success | { refused: 'outdated' } | { refused: 'again'; roles?: string[] } | StoreRefusal | TokenEnded;

type StaleRow = [slot: string, version: number, body: EventBody | null];

/** An outcome as outcomes.sql writes it. */
export type WireOutcome = Exclude<Outcome, { refused: 'conflict' }> | { refused: 'conflict'; stale: StaleRow[] };

export function decodeOutcome(call: RoutineCall, outcome: WireOutcome): Outcome {
  if (outcome.refused === undefined) return { ...outcome, ok: call.decode(outcome.ok) };
  if (outcome.refused !== 'conflict') return outcome;
  return { ...outcome, stale: outcome.stale.map(([slot, version, body]) => ({ slot, version, body })) };
}
