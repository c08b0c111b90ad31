import { recordGone } from '../../../shared/identity/lease-tokens.ts';
import { Refusal } from '../../../shared/records/refusal.ts';
import type { EventBody } from '../../../shared/records/slots.ts';
import type { Envelope } from '../../../shared/store/calls/envelope.ts';
import type { Outcome, Success } from '../../../shared/store/calls/outcome.ts';
import { confirm, type RoutineCall } from '../../../shared/store/calls/routine.ts';
import type { CallRunner } from '../../../shared/store/calls/run-call.ts';
import { abandonClaim } from '../../../shared/store/tasks/tasks.ts';
import type { Caller } from '../callers/caller.ts';
import type { CallerCache } from '../callers/caller-cache.ts';
import { confined, otherRecord } from '../lease-tokens/confinement.ts';
import { explainEnding } from '../lease-tokens/ending.ts';
import { handOutTokens, prepareTokens } from '../lease-tokens/granting.ts';
import { type Context, isChange, type Plan } from '../operations/operation.ts';
import { contextOf, envelopeOf, type OperationCall } from './call-context.ts';
import { explainRefusal, forChild, idempotencyMismatch } from './explain-refusal.ts';
import { planWithinRoles } from './plan-within-roles.ts';
import { fromDatabase } from './unavailable.ts';

const LONGEST_RETRYING_MS = 4000;

/** A request under one version of the rules, which give it a plan, a refusal, or neither. */
export interface Judged extends OperationCall {
  context: Context;
  envelope: Envelope;
  plan?: Plan;
  refusal?: Refusal;
  /** For the leases that it may get. */
  tokens?: string[];
}

export type FinalOutcome = Exclude<Outcome, { refused: 'outdated' | 'again' }>;

export function isFinal(outcome: Outcome): outcome is FinalOutcome {
  return outcome.refused !== 'outdated' && outcome.refused !== 'again';
}

export async function judge(request: OperationCall, caller: Caller): Promise<Judged> {
  const { operation, input, options } = request;
  const context = contextOf(caller, options);
  let plan: Plan | undefined;
  let refusal: Refusal | undefined;
  try {
    const { lease } = caller.principal;
    plan = await planWithinRoles(
      lease ? { ...request, operation: confined(operation, context, lease) } : request,
      context,
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refusal = error;
  }
  const judged = { operation, input, options, context, envelope: envelopeOf(request, context, plan), plan, refusal };
  prepareTokens(judged);
  return judged;
}

/** Without a plan, it asks only whether the rules are current, and for an earlier answer to the same request. */
export function callOf(plan: Plan | undefined): RoutineCall {
  return plan?.call ?? confirm({});
}

export function refusalOf({ plan, refusal, context }: Judged, outcome: FinalOutcome): Refusal | undefined {
  if (!outcome.refused) return outcome.ok === null ? refusal : undefined;
  if (outcome.refused === 'token_ended') return refusal?.code === 'LEASE_LOST' ? refusal : explainEnding(outcome);
  const { lease } = context.caller.principal;
  if (outcome.refused === 'missing' && lease) {
    return plan?.access.key === lease.classKey && plan.id === lease.id ? recordGone() : otherRecord(lease);
  }
  const { child: index = -1 } = outcome as { child?: number };
  const child = plan?.children?.[index];
  if (child) return forChild(explainRefusal(outcome, child.access, child.id), index);
  if (plan) return explainRefusal(outcome, plan.access, plan.id ?? '');
  return outcome.refused === 'mismatch' ? idempotencyMismatch() : refusal;
}

/** The steps that a lone call and a batch share. */
export interface Attempts {
  /**
   * Runs `step` under the remembered rules until it gives a result. It gives back the outcomes that
   * kept it from one, and if they say that the rules have moved, the next run has the new ones.
   */
  untilFinal<Result>(token: string, step: (caller: Caller) => Promise<Step<Result>>): Promise<Result>;
  /** Throws the refusal, or gives the function that makes the answer. */
  conclude(judged: Judged, outcome: FinalOutcome): Promise<() => unknown>;
}

export type Step<Result> = { result: Result } | { toRetry: Outcome[] };

export function createAttempts(
  callers: CallerCache,
  runner: CallRunner,
  announce: (classKey: number, id: string) => void,
  onChange?: (judged: Judged, outcome: Success) => void,
): Attempts {
  /** The leases of a caller that has gone would keep their tasks from everyone until they lapsed. */
  async function freeIfGone({ operation, input, options, context, envelope }: Judged, stored: unknown) {
    const leases = operation.claims?.(stored) ?? [];
    if (leases.length === 0 || !options.signal?.().aborted) return;
    const evidence = 'The caller had gone before it got the lease.';
    const event = JSON.stringify({ action: 'release', ...context.author, evidence } satisfies EventBody);
    const { retry_key: claimKey, request, ...unkeyed } = envelope;
    const { field } = input as { field: string };
    await Promise.allSettled(
      leases.map(({ id, version }) =>
        runner.run(
          abandonClaim({ field, fences: [{ field, version }], ending: 'abandoned', event, claim_key: claimKey }),
          { ...unkeyed, id },
        ),
      ),
    );
  }

  async function followUp(judged: Judged, plan: Plan, outcome: Success): Promise<void> {
    const { key } = plan.access;
    const stored = outcome.ok;
    onChange?.(judged, outcome);
    if (judged.operation.claims) await freeIfGone(judged, stored);
    // The change has committed whatever happens here, and claim-next and the sweep do what is left.
    if (outcome.has_follow_ups && plan.id !== undefined) {
      for (const parent of await runner.finishFollowUps(key, plan.id).catch(() => [])) announce(...parent);
    }
    for (const childKey of new Set(plan.children?.map(({ access }) => access.key))) announce(childKey, '');
    if (plan.id !== undefined) announce(key, plan.id);
    // Only those who wait on the whole class hear of the empty id.
    else if (plan.call.transport === 'class') announce(key, '');
    else for (const { id } of judged.operation.claims?.(stored) ?? []) announce(key, id);
  }

  return {
    async untilFinal(token, step) {
      const giveUpAt = Date.now() + LONGEST_RETRYING_MS;
      for (let tries = 0; tries < 3 || Date.now() < giveUpAt; tries++) {
        const caller = await fromDatabase(callers.get(token));
        const progress = await step(caller);
        if ('result' in progress) return progress.result;
        const isOutdated = progress.toRetry.some(({ refused }) => refused === 'outdated');
        if (isOutdated) await fromDatabase(callers.refresh(token, caller));
      }
      throw new Refusal(
        'UNAVAILABLE',
        'The rules or the record kept changing during the call. Nothing was done; retry.',
      );
    },

    async conclude(judged, outcome) {
      const refusal = refusalOf(judged, outcome);
      if (refusal || outcome.refused) throw refusal;
      const { operation, input, context, plan } = judged;
      if (plan && isChange(operation)) await followUp(judged, plan, outcome);
      handOutTokens(judged, outcome.ok, callers);
      return () => operation.answer(outcome.ok, input, context);
    },
  };
}
