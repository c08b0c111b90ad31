import { LIMITS } from '../../../../shared/records/limits.ts';
import { REFUSAL_STATUS, Refusal } from '../../../../shared/records/refusal.ts';
import { encodedSize } from '../../../../shared/records/views/reply-size.ts';
import { isChange } from '../../operations/operation.ts';
import type { Member } from './members.ts';

/** Kept back for each result, so that an error always fits. */
const BYTES_A_RESULT = 2000;

export type BatchResult = { ok: unknown } | { error: object };

/** Collects the results, within the size of one reply. */
export interface BatchReply {
  results: BatchResult[];
  answer(member: Member, makeAnswer: () => unknown, leastBytes?: number): void;
  /** Anything but a Refusal is a fault of the gateway's, and is thrown again. */
  refuse(index: number, error: unknown): void;
  isFull(): boolean;
}

export function createReply(length: number, layers: number): BatchReply {
  const results: BatchResult[] = new Array(length);
  let bytesLeft = LIMITS.replyBytes - (length + 4) * BYTES_A_RESULT;

  function put(index: number, result: BatchResult): boolean {
    const json = JSON.stringify(result);
    // In two layers a character takes four bytes at most.
    const excess = json.length * 5 < BYTES_A_RESULT ? 0 : Math.max(0, encodedSize(json, layers) - BYTES_A_RESULT);
    if (excess > Math.max(bytesLeft, 0)) return false;
    bytesLeft -= excess;
    results[index] = result;
    return true;
  }

  function refuse(index: number, error: unknown): void {
    if (!(error instanceof Refusal)) throw error;
    const { code, message } = error;
    const status = REFUSAL_STATUS[code];
    if (put(index, { error: { ...error.toJSON().error, status } })) return;
    results[index] = { error: { code, message: message.slice(0, 200).toWellFormed(), status } };
  }

  return {
    results,
    refuse,
    answer({ operation, index }, makeAnswer, leastBytes = 0) {
      if (leastBytes <= bytesLeft + BYTES_A_RESULT && put(index, { ok: makeAnswer() })) return;
      bytesLeft = 0;
      refuse(index, noRoom(isChange(operation)));
    },
    isFull: () => bytesLeft <= 0,
  };
}

export function noRoom(wasCarriedOut: boolean): Refusal {
  const advice = wasCarriedOut ? 'The change was made: read the record to see it.' : 'Send the call alone.';
  return new Refusal('TOO_LARGE', `The batch's reply has no room for this answer. ${advice}`, {
    was_made: wasCarriedOut || undefined,
  });
}
