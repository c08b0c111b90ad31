import type { Principal } from '../../shared/identity/principal.ts';
import type { Logger } from '../../shared/log.ts';
import { LIMITS } from '../../shared/records/limits.ts';
import { Refusal } from '../../shared/records/refusal.ts';
import { replyJson } from '../../shared/records/views/reply-size.ts';
import type { Envelope } from '../../shared/store/calls/envelope.ts';
import type { Outcome } from '../../shared/store/calls/outcome.ts';
import { createCallRunner } from '../../shared/store/calls/run-call.ts';
import type { Database } from '../../shared/store/database.ts';
import { refuseIfOutdated } from '../../shared/store/outdated.ts';
import type { Caller } from './callers/caller.ts';
import { createCallerCache } from './callers/caller-cache.ts';
import { createFairShares, type Running } from './callers/fair-shares.ts';
import { type CallSet, isUrgent, laneOf, loadOf, shed } from './callers/lanes.ts';
import { createQuota, type Quota } from './callers/quota.ts';
import { createTraffic, type Traffic } from './callers/traffic.ts';
import { callOf, createAttempts, isFinal, judge } from './calls/attempt.ts';
import { createBatchRunner } from './calls/batch/run-batch.ts';
import { type CallOptions, checkCallOptions, type OperationCall } from './calls/call-context.ts';
import { checkInput } from './calls/check-input.ts';
import { noteRoles } from './calls/plan-within-roles.ts';
import { fromDatabase } from './calls/unavailable.ts';
import { type AnyOperation, isChange, type Plan } from './operations/operation.ts';
import { reportTaskTimes, type TaskTimeOptions } from './tracing/task-times.ts';
import { traceCalls } from './tracing/trace-calls.ts';
import type { Tracer } from './tracing/tracer.ts';
import { createWaiting, type RunOnce } from './waiting/waiting.ts';

export interface GatewayOptions extends TaskTimeOptions {
  database: Database;
  log: Logger;
  /** A quota of calls a second for each identity. 0, the default, means none. */
  rateLimit?: number;
  /** What service account tokens must be issued for. */
  audience?: string;
  /** Use LISTEN and NOTIFY to end waits sooner. For long-running processes with sessions of their own. */
  listen?: boolean;
  /** When it aborts, calls that wait return what they have. */
  stopping?: AbortSignal;
}

/** The operations and their rules, whatever the protocol. Each method throws a Refusal. */
export interface Gateway {
  /** Once for each request, before its body is read. Only `perform` makes sure that the token still holds. */
  authenticate(token: string): Promise<Principal>;
  /** The same, with its roles under the remembered rules. */
  identify(token: string): Promise<Caller>;
  /** Makes a caller's call, which counts against its quota. Gives the answer as JSON. */
  perform(operation: AnyOperation, input: unknown, options: CallOptions & { bodyBytes?: number }): Promise<string>;
  /** Makes a call on a caller's behalf. Gives the answer itself, which other callers may share. */
  answer(
    operation: AnyOperation,
    input: unknown,
    options: CallOptions,
    sizeOf?: (answer: unknown) => number,
  ): Promise<unknown>;
  /** Counts a stream against its identity's limit of waiting calls, until the function that it gives is called. */
  reserveWait(identity: string): () => void;
  quota: Quota;
  traffic: Traffic;
}

interface CheckedCall {
  request: OperationCall;
  set: CallSet;
  principal: Principal;
}

export function createGateway(options: GatewayOptions): Gateway {
  const { database, log, audience, rateLimit = 0, tracer, observeTask } = options;
  const callers = createCallerCache({ database, audience, log });
  const quota = createQuota(rateLimit);
  const shares = createFairShares(loadOf(database));
  const traffic = createTraffic();
  const runner = createCallRunner(database);
  const waiting = createWaiting(options, execute);
  const onChange = (tracer ?? observeTask) && reportTaskTimes.bind(undefined, options);
  const attempts = createAttempts(callers, runner, waiting.announce, onChange);
  const batches = createBatchRunner(attempts, runner);

  function execute(plan: Plan | undefined, envelope: Envelope): Promise<Outcome> {
    return runner.run(callOf(plan), envelope);
  }

  /** Judges the call by the remembered rules, and again by new ones whenever the database says that they have moved. */
  function attempt(request: OperationCall, run = execute): Promise<[unknown, Plan?, unknown?]> {
    return attempts.untilFinal<[unknown, Plan?, unknown?]>(request.options.token, async (caller) => {
      const judged = await judge(request, caller);
      const outcome = await fromDatabase(run(judged.plan, judged.envelope));
      noteRoles(judged, outcome);
      if (!isFinal(outcome)) return { toRetry: [outcome] };
      return { result: [(await attempts.conclude(judged, outcome))(), judged.plan, outcome.refused ?? outcome.ok] };
    });
  }

  function identify(token: string): Promise<Caller> {
    return fromDatabase(callers.get(token)).catch(rethrow);
  }

  async function authenticate(token: string): Promise<Principal> {
    return (await identify(token)).principal;
  }

  /** What looks like a fault may be a statement that a newer release's schema no longer takes. */
  async function rethrow(error: unknown): Promise<never> {
    if (!(error instanceof Refusal)) await fromDatabase(refuseIfOutdated(database));
    throw error;
  }

  async function check(operation: AnyOperation, input: unknown, call: CallOptions): Promise<CheckedCall> {
    checkCallOptions(call);
    checkInput(operation, input);
    const set = operation.unpack?.(input) ?? { calls: [{ operation, input }], isAtomic: false };
    return { request: { operation, input, options: call }, set, principal: await authenticate(call.token) };
  }

  async function carryOut({ request, set, principal }: CheckedCall, running: Running): Promise<unknown> {
    const { operation, input, options: call } = request;
    if (operation.unpack) return batches.run(request, set.calls, set.isAtomic);
    if (operation.compose) {
      await attempt(request);
      running.standAside();
      const { idempotencyKey, ...unkeyed } = call;
      const asCaller = <Answer>(part: AnyOperation, given: object) => answer(part, given, unkeyed) as Promise<Answer>;
      return operation.compose(input, { call: asCaller, idempotencyKey }).finally(running.standAside);
    }
    if (!(input as { wait?: number }).wait) return (await attempt(request))[0];
    const release = call.isReserved ? undefined : waiting.reserve(principal.identity, principal.lease?.version);
    const once: RunOnce = (input, run) => {
      running.standAside();
      return attempt({ ...request, input }, run);
    };
    return waiting.until(operation, input as { wait: number }, once, call.signal?.()).finally(release);
  }

  /** Carries the call out in its turn, and tells its share how large it proved to be. */
  async function inTurn<Reply>(
    checked: CheckedCall,
    encode: (answer: unknown) => [Reply, bytes: number],
    tracer?: Tracer,
  ): Promise<Reply> {
    const { principal, set } = checked;
    const { identity, lease } = principal;
    const running = await shares.start({
      identity,
      fence: lease?.version,
      lane: laneOf(set, principal),
      calls: set.calls.length,
    });
    try {
      const run = (): Promise<unknown> => carryOut(checked, running);
      const answer = await (tracer ? traceCalls(tracer, checked.request, set, identity, run) : run());
      const [reply, bytes] = encode(answer);
      const results = checked.request.operation.unpack ? (answer as { results: { error?: object }[] }).results : [];
      running.end(results.some(({ error }) => isTooLarge(error)) ? LIMITS.replyBytes : bytes);
      return reply;
    } catch (error) {
      running.end(isTooLarge(error) ? LIMITS.replyBytes : 0);
      return rethrow(error);
    }
  }

  const answer: Gateway['answer'] = async (operation, input, call, sizeOf) =>
    inTurn(await check(operation, input, call), (given) => [given, sizeOf?.(given) ?? 0]);

  return {
    authenticate,
    identify,
    async perform(operation, input, call) {
      const checked = await check(operation, input, call);
      const { principal, set } = checked;
      const { identity, lease } = principal;
      shed(set, traffic.checkUnread(identity, lease?.version), isChange);
      shed(set, quota(identity, set.calls.length, lease?.version), (one) => isUrgent(one, principal));
      function encode(answer: unknown): [string, number] {
        const json = replyJson(answer, call.overMcp ? 2 : 1, operation.shorten);
        return [json, json.length + (call.bodyBytes ?? 0)];
      }
      return inTurn(checked, encode, tracer);
    },
    answer,
    reserveWait: waiting.reserve,
    quota,
    traffic,
  };
}

/** A record that proves too large for a reply has been fetched all the same. */
function isTooLarge(error: unknown): boolean {
  return (error as Partial<Refusal> | undefined)?.code === 'TOO_LARGE';
}
