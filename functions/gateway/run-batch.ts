import { LIMITS } from '../../shared/records/limits.ts';
import { REFUSAL_STATUS, Refusal } from '../../shared/records/refusal.ts';
import { encodedSize } from '../../shared/records/reply-size.ts';
import { MOST_CALLS } from '../../shared/store/batcher.ts';
import type { Outcome } from '../../shared/store/outcome.ts';
import type { AddressedCall, CallRunner } from '../../shared/store/run-call.ts';
import { type Attempts, callOf, type FinalOutcome, isFinal, type Judged, judge, refusalOf } from './attempt.ts';
import { type CallOptions, checkCallOptions, type Request } from './call-context.ts';
import type { Caller } from './caller.ts';
import { checkInput } from './check-input.ts';
import { type BatchedCall, isChange } from './operations/operation.ts';
import { fromDatabase } from './unavailable.ts';

/** A read may be as large as a whole reply, so only this many are fetched at once. */
const MOST_READS_AT_ONCE = 16;
/** Kept back for each result, so that an error always fits. */
const BYTES_A_RESULT = 2000;

type Result = { ok: unknown } | { error: object };

/** One of a batch's calls, with its place. */
interface Member extends Request {
  index: number;
}

interface JudgedMember {
  member: Member;
  judged: Judged;
}

export interface BatchRunner {
  /** `batch` is the request that holds the calls. */
  run(batch: Request, calls: BatchedCall[], isAtomic: boolean): Promise<{ results: Result[] }>;
}

export function createBatchRunner(attempts: Attempts, runner: CallRunner): BatchRunner {
  /** Refuses a caller who has no role in the class, and a key that another request has used. */
  function admit(batch: Request, mustRemember: boolean): Promise<void> {
    const request = mustRemember ? batch : { ...batch, options: { ...batch.options, idempotencyKey: undefined } };
    return attempts.untilFinal(batch.options.token, async (caller) => {
      const judged = await judge(request, caller);
      // Its calls will find out whether the rules are current.
      if (judged.plan && !mustRemember) return { result: undefined };
      const outcome = await fromDatabase(runner.run(callOf(judged.plan), judged.envelope));
      if (!isFinal(outcome)) return { unsettled: [outcome] };
      await attempts.conclude(judged, outcome);
      return { result: undefined };
    });
  }

  /** The calls are sent in one turn of the event loop, so they share statements and commits. */
  async function runTogether(members: Member[], reply: Reply): Promise<void> {
    let pending = members;
    const token = members[0]?.options.token ?? '';
    async function runOne({ judged, member }: JudgedMember): Promise<Outcome | undefined> {
      try {
        const outcome = await fromDatabase(runner.run(callOf(judged.plan), judged.envelope));
        if (!isFinal(outcome)) return outcome;
        reply.answer(member, await attempts.conclude(judged, outcome));
      } catch (error) {
        reply.refuse(member.index, error);
      }
      return undefined;
    }
    await attempts
      .untilFinal(token, async (caller) => {
        const outcomes = await Promise.all((await judgeAll(pending, caller)).map(runOne));
        pending = pending.filter((_, position) => outcomes[position]);
        return pending.length === 0 ? { result: undefined } : { unsettled: outcomes.flatMap((one) => one ?? []) };
      })
      .catch((error) => {
        if (error instanceof Refusal && error.code === 'UNAUTHENTICATED') throw error;
        for (const { index } of pending) reply.refuse(index, error);
      });
  }

  async function runEach(batch: Request, calls: BatchedCall[], reply: Reply): Promise<void> {
    const usesBatchKey = calls.some(
      ({ operation, idempotencyKey }) => isChange(operation) && idempotencyKey === undefined,
    );
    await admit(batch, usesBatchKey && batch.options.idempotencyKey !== undefined);
    const room = Math.floor(LIMITS.replyBytes / 4 / calls.length);
    const members: Member[] = [];
    for (const [index, call] of calls.entries()) {
      try {
        members.push(memberOf(batch.options, call, index, room));
      } catch (error) {
        reply.refuse(index, error);
      }
    }
    for (const stage of stagesOf(members)) {
      const wanted: Member[] = [];
      for (const member of stage) {
        if (isChange(member.operation) || !reply.isFull()) wanted.push(member);
        else reply.refuse(member.index, noRoom(false));
      }
      if (wanted.length > 0) await runTogether(wanted, reply);
    }
  }

  async function runAtomically(batch: Request, calls: BatchedCall[], reply: Reply): Promise<void> {
    // A lease is part of the whole, and stays with it even if the caller has gone.
    const options = { ...batch.options, signal: undefined };
    const members = calls.map((call, index) => {
      try {
        return memberOf(options, call, index);
      } catch (error) {
        throw withIndex(error, index);
      }
    });
    await attempts.untilFinal(options.token, async (caller) => {
      const whole = await judge(batch, caller);
      const all = await judgeAll(members, caller);
      const addressed = [whole, ...all.map(({ judged }) => judged)].map(
        ({ plan, envelope }): AddressedCall => ({ call: callOf(plan), envelope }),
      );
      const { class: classKey, rules, proof, owner } = whole.envelope;
      const outcomes = await fromDatabase(runner.runAtomically(addressed, { class: classKey, rules, proof, owner }));
      if (!outcomes.every(isFinal)) return { unsettled: outcomes };

      // The first outcome is the batch's own.
      const [ownOutcome, ...others] = outcomes;
      const ownRefusal = ownOutcome && refusalOf(whole, ownOutcome);
      if (ownRefusal) throw ownRefusal;
      const ended = all.flatMap((one, index): [JudgedMember, FinalOutcome][] =>
        others[index] ? [[one, others[index]]] : [],
      );
      for (const [{ judged, member }, outcome] of ended) {
        const refusal = refusalOf(judged, outcome);
        if (refusal) throw withIndex(refusal, member.index);
      }
      await Promise.all(
        ended.map(async ([{ judged, member }, outcome]) =>
          reply.answer(member, await attempts.conclude(judged, outcome)),
        ),
      );
      return { result: undefined };
    });
  }

  return {
    async run(batch, calls, isAtomic) {
      const reply = createReply(calls.length, batch.options.overMcp ? 2 : 1);
      await (isAtomic ? runAtomically : runEach)(batch, calls, reply);
      return { results: reply.results };
    },
  };
}

function judgeAll(members: Member[], caller: Caller): Promise<JudgedMember[]> {
  return Promise.all(members.map(async (member) => ({ judged: await judge(member, caller), member })));
}

function memberOf(batch: CallOptions, call: BatchedCall, index: number, room?: number): Member {
  const { token, overMcp, signal } = batch;
  const { operation, input, refusal, worker = batch.worker } = call;
  if (refusal) throw refusal;
  checkCallOptions({ token, worker, idempotencyKey: call.idempotencyKey });
  checkInput(operation, input);
  // No caller's own key has a line break.
  const idempotencyKey = call.idempotencyKey ?? (batch.idempotencyKey && `${batch.idempotencyKey}\n${index}`);
  return { operation, input, index, room, options: { token, worker, idempotencyKey, overMcp, signal } };
}

function withIndex(error: unknown, index: number): unknown {
  if (!(error instanceof Refusal)) return error;
  return new Refusal(error.code, `calls[${index}]: ${error.message}`, { ...error.details, index });
}

/**
 * Splits the calls into runs that can be sent together without changing what they do. Changes to
 * one record keep their order on the way. A read, a creation and other changes travel apart, so on
 * one record they need separate stages. A call that names no record has a stage to itself.
 * A stage is no longer than a statement, so a large batch takes one connection at a time.
 */
function stagesOf(members: Member[]): Member[][] {
  const stages: Member[][] = [];
  let wayOfRecord = new Map<string, string>();
  let reads = 0;
  let isOpen = false;
  for (const member of members) {
    const { id, archived } = member.input as { id?: string; archived?: boolean };
    const isRead = !isChange(member.operation);
    const way = isRead ? 'read' : member.operation.name === 'create_record' || archived ? 'creation' : 'change';
    const fits = id !== undefined && (wayOfRecord.get(id) ?? way) === way && reads < MOST_READS_AT_ONCE;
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

/** Collects the results, within the size of one reply. */
interface Reply {
  results: Result[];
  answer(member: Member, answer: unknown): void;
  /** Anything but a Refusal is a fault of the gateway's, and is thrown again. */
  refuse(index: number, error: unknown): void;
  isFull(): boolean;
}

function createReply(length: number, layers: number): Reply {
  const results: Result[] = new Array(length);
  let bytesLeft = LIMITS.replyBytes - (length + 4) * BYTES_A_RESULT;

  function put(index: number, result: Result): boolean {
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
    answer({ operation, index }, answer) {
      if (put(index, { ok: answer })) return;
      bytesLeft = 0;
      refuse(index, noRoom(isChange(operation)));
    },
    isFull: () => bytesLeft <= 0,
  };
}

function noRoom(wasCarriedOut: boolean): Refusal {
  const advice = wasCarriedOut ? 'The change was made: read the record to see it.' : 'Send the call alone.';
  return new Refusal('TOO_LARGE', `The batch's reply has no room for this answer. ${advice}`);
}
