import { MOST_CALLS } from '../../../../shared/store/calls/batcher.ts';
import type { Caller } from '../../callers/caller.ts';
import { type BatchedCall, isChange } from '../../operations/operation.ts';
import { validTraceparent } from '../../tracing/tracer.ts';
import { type Judged, judge } from '../attempt.ts';
import { type CallOptions, checkCallOptions, type OperationCall } from '../call-context.ts';
import { checkInput } from '../check-input.ts';

/** A read may be as large as a whole reply, so only this many are fetched at once. */
const MOST_READS_AT_ONCE = 16;

/** One of a batch's calls, with its place. */
export interface Member extends OperationCall {
  index: number;
}

export interface JudgedMember {
  member: Member;
  judged: Judged;
}

export function judgeAll(members: Member[], caller: Caller): Promise<JudgedMember[]> {
  return Promise.all(members.map(async (member) => ({ judged: await judge(member, caller), member })));
}

export function memberOf(batch: CallOptions, call: BatchedCall, index: number, room?: number): Member {
  const { token, overMcp, signal } = batch;
  const { operation, input, refusal, worker = batch.worker } = call;
  if (refusal) throw refusal;
  checkCallOptions({ token, worker, idempotencyKey: call.idempotencyKey });
  checkInput(operation, input);
  // No caller's own key has a line break.
  const idempotencyKey = call.idempotencyKey ?? (batch.idempotencyKey && `${batch.idempotencyKey}\n${index}`);
  const traceparent = validTraceparent(call.traceparent) ?? batch.traceparent;
  return { operation, input, index, room, options: { token, worker, idempotencyKey, traceparent, overMcp, signal } };
}

/**
 * Splits the calls into runs that can be sent together without changing what they do. Changes to
 * one record keep their order on the way. A read, a creation and other changes travel apart, so on
 * one record they need separate stages. A call that names no record ends its stage, and begins one
 * too, unless it is a claim behind changes: the runner keeps that in its place.
 * A stage is no longer than a statement, so a large batch takes one connection at a time.
 */
export function stagesOf(members: Member[]): Member[][] {
  const stages: Member[][] = [];
  let wayOfRecord = new Map<string, string>();
  let reads = 0;
  let isOpen = false;
  for (const member of members) {
    const { id, archived } = member.input as { id?: string; archived?: boolean };
    const isRead = !isChange(member.operation);
    const way = isRead ? 'read' : member.operation.name === 'create_record' || archived ? 'creation' : 'change';
    const fits =
      id === undefined
        ? member.operation.name === 'claim_next' && reads === 0
        : (wayOfRecord.get(id) ?? way) === way && reads < MOST_READS_AT_ONCE;
    if (!isOpen || !fits || stages.at(-1)?.length === MOST_CALLS) {
      stages.push([]);
      wayOfRecord = new Map();
      reads = 0;
    }
    stages.at(-1)?.push(member);
    isOpen = id !== undefined;
    if (id !== undefined) wayOfRecord.set(id, way);
    if (isRead) reads++;
  }
  return stages;
}
