import type { Principal } from '../../shared/identity/principal.ts';
import type { Logger } from '../../shared/log.ts';
import { LIMITS } from '../../shared/records/limits.ts';
import { Refusal } from '../../shared/records/refusal.ts';
import { replyJson } from '../../shared/records/reply-size.ts';
import type { Database } from '../../shared/store/database.ts';
import { confirm } from '../../shared/store/routines/routine.ts';
import { createCallRunner, type Envelope, type Outcome } from '../../shared/store/run-call.ts';
import { type CallOptions, checkCallOptions, contextOf, envelopeOf } from './call-context.ts';
import { createCallerCache } from './caller-cache.ts';
import { checkInput } from './check-input.ts';
import { explainRefusal, idempotencyMismatch } from './explain-refusal.ts';
import { type AnyOperation, type Context, isChange, type Plan } from './operations/operation.ts';
import { createRateLimit } from './rate-limit.ts';
import { fromDatabase } from './unavailable.ts';
import { type Attempt, createWaiting } from './waiting/waiting.ts';

const LONGEST_RETRYING_MS = 4000;

export interface GatewayOptions {
  database: Database;
  log: Logger;
  /** Requests a second for each identity. 0 turns the limit off. */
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
  admit(token: string): Promise<Principal>;
  /** Gives the answer as JSON. */
  perform(operation: AnyOperation, input: unknown, options: CallOptions): Promise<string>;
  /** Gives the answer itself, which other callers may share. */
  answer(operation: AnyOperation, input: unknown, options: CallOptions): Promise<unknown>;
  /** Counts a stream against its identity's limit of waiting calls, until the function that it gives is called. */
  reserveWait(identity: string): () => void;
}

export function createGateway(options: GatewayOptions): Gateway {
  const { database, log, audience, rateLimit = LIMITS.requestsPerSecond } = options;
  const callers = createCallerCache({ database, audience, log });
  const spend = createRateLimit(rateLimit);
  const runCall = createCallRunner(database);
  const waiting = createWaiting(options, execute);
  const { announce } = waiting;

  /** Without a plan, it asks only whether the rules are current, and for an earlier answer to the same request. */
  function execute(plan: Plan | undefined, envelope: Envelope): Promise<Outcome> {
    if (!plan) return runCall(confirm({}), envelope);
    return runCall(plan.call, { class: plan.access.key, id: plan.id, ...envelope });
  }

  /** Judges the call by the remembered rules, and again by new ones whenever the database says that they have moved. */
  async function attempt(
    operation: AnyOperation,
    input: unknown,
    call: CallOptions,
    run = execute,
  ): Promise<[unknown, Plan?]> {
    const giveUpAt = Date.now() + LONGEST_RETRYING_MS;
    for (let tries = 0; tries < 3 || Date.now() < giveUpAt; tries++) {
      const caller = await fromDatabase(callers.get(call.token));
      const context = contextOf(caller, call);
      const [plan, refusal] = await planOrRefusal(operation, input, context);
      const envelope = envelopeOf(operation, input, context, isChange(operation) ? call.idempotencyKey : undefined);
      const outcome = await fromDatabase(run(plan, envelope));

      if (outcome.refused === 'outdated') await fromDatabase(callers.refresh(call.token, caller));
      if (outcome.refused === 'outdated' || outcome.refused === 'again') continue;
      if (outcome.refused) throw plan ? explainRefusal(outcome, plan.access, plan.id ?? '') : idempotencyMismatch();
      if (refusal && outcome.ok === null) throw refusal;
      if (plan?.id !== undefined && isChange(operation)) announce(plan.access.key, plan.id);
      else if (plan?.call.name === 'claim_from_queue' && outcome.ok)
        announce(plan.access.key, (outcome.ok as { id: string }).id);
      return [operation.answer(outcome.ok, input, context), plan];
    }
    throw new Refusal('UNAVAILABLE', 'The rules or the record kept changing during the call. Nothing was done; retry.');
  }

  async function answer(operation: AnyOperation, input: unknown, call: CallOptions): Promise<unknown> {
    checkCallOptions(call);
    checkInput(operation, input);
    if (!(input as { wait?: number }).wait) return (await attempt(operation, input, call))[0];
    const { principal } = await fromDatabase(callers.get(call.token));
    const release = call.isReserved ? undefined : waiting.reserve(principal.identity);
    const once: Attempt = (input, run) => attempt(operation, input, call, run);
    return waiting.until(operation, input as { wait: number }, once, call.signal?.()).finally(release);
  }

  return {
    async admit(token) {
      const { principal } = await fromDatabase(callers.get(token));
      spend(principal.identity);
      return principal;
    },
    async perform(operation, input, call) {
      return replyJson(await answer(operation, input, call), call.overMcp ? 2 : 1, operation.shorten);
    },
    answer,
    reserveWait: waiting.reserve,
  };
}

async function planOrRefusal(operation: AnyOperation, input: unknown, context: Context): Promise<[Plan?, Refusal?]> {
  try {
    return [await operation.plan?.(input, context)];
  } catch (error) {
    if (error instanceof Refusal) return [undefined, error];
    throw error;
  }
}
