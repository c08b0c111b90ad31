/** Whether a lease may call an upstream. These are operations, so that the rules and the lease are judged as ever. */
import * as v from 'valibot';
import type { Lease } from '../../../shared/identity/principal.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { presentTaskName } from '../../../shared/records/tasks.ts';
import {
  type Admission,
  openUpstreamCall,
  type Shortfall,
  type StoredCall,
} from '../../../shared/store/upstreams/upstream-calls.ts';
import { checkServesClass, reserveOf, type Upstreams } from '../../../shared/upstreams/upstream.ts';
import type { Gateway } from '../gateway.ts';
import { type Context, defineOperation } from '../operations/operation.ts';

/** A lease token, and the upstream that it asks for. */
export interface Applicant {
  token: string;
  lease: Lease;
  upstream: string;
  traceparent?: string;
}

export interface Permission {
  /** Throws unless the lease is live and its task may call the upstream. */
  check(applicant: Applicant): Promise<Admission>;
  /** The same, and holds the call's reserve until it is settled. */
  open(applicant: Applicant, method: string, path: string): Promise<StoredCall & { admission: Admission }>;
}

const claim = { class: v.string(), id: v.string(), field: v.string(), upstream: v.string() };
const unlisted = { isTool: false, path: '/v1/upstreams/{upstream}/*', description: '', output: v.unknown() } as const;

export function createPermission(gateway: Gateway, upstreams: Upstreams): Permission {
  function grantOf(input: { class: string; field: string; upstream: string }, { caller }: Context) {
    const access = caller.forChanging(input.class);
    const task = access.fields.get(presentTaskName(access, input.field));
    const named = task?.mode === 'task' ? (task.upstreams ?? []) : [];
    const use = named.find(({ name }) => name === input.upstream);
    const which = `upstream ${quote(input.upstream)}`;
    if (!task || !use) {
      const own = named.map(({ name }) => quote(name)).join(', ') || 'none';
      throw new Refusal(
        'FORBIDDEN',
        `The task ${quote(input.field)} may not call the ${which}. Its class gives it ${own}.`,
      );
    }
    const upstream = upstreams.get(input.upstream);
    if (!upstream) throw unknownUpstream(input.upstream);
    checkServesClass(upstream, access.spec);
    if (upstream.signingKey)
      throw new Refusal('FORBIDDEN', `The ${which} takes only webhooks, so no task may call it.`);
    return { access, task, upstream, counter: use.counter };
  }

  const check = defineOperation({
    ...unlisted,
    name: 'check_upstream',
    method: 'GET',
    input: v.strictObject(claim),
    leaseToken: { reach: 'rules' },
    answer(_stored, input, context) {
      grantOf(input, context);
      return admissionOf(context);
    },
  });

  const open = defineOperation({
    ...unlisted,
    name: 'call_upstream',
    method: 'POST',
    input: v.strictObject({ ...claim, method: v.string(), path: v.string() }),
    leaseToken: { reach: 'record' },
    keepsTrace: true,
    plan(input, context) {
      const { access, task, upstream, counter } = grantOf(input, context);
      const { method, path, id } = input;
      const event = JSON.stringify({ action: 'call', ...context.author, upstream: upstream.name, method, path });
      const slots: [string] = [`value:${counter}`];
      return { access, id, call: openUpstreamCall({ field: task.name, slots, reserve: reserveOf(upstream), event }) };
    },
    answer(stored, input, context) {
      if ('shortfall' in stored) throw explainShortfall(stored.shortfall, grantOf(input, context).counter);
      return { ...stored, admission: admissionOf(context) };
    },
  });

  const inputOf = ({ lease, upstream }: Applicant) => ({
    class: lease.className,
    id: lease.id,
    field: lease.field,
    upstream,
  });
  return {
    check: (applicant) => gateway.answer(check, inputOf(applicant), { token: applicant.token }) as Promise<Admission>,
    open: (applicant, method, path) =>
      gateway.answer(
        open,
        { ...inputOf(applicant), method, path },
        { token: applicant.token, traceparent: applicant.traceparent },
      ) as ReturnType<Permission['open']>,
  };
}

export function unknownUpstream(name: string): Refusal {
  return new Refusal('NOT_FOUND', `This gateway has no upstream ${quote(name)}. Ask its operator to declare it.`);
}

function admissionOf({ caller }: Context): Admission {
  return { rules: caller.rulesVersion, proof: caller.principal.proof };
}

function explainShortfall(shortfall: Shortfall, field: string): Refusal {
  const counter = `counter ${quote(field)}`;
  switch (shortfall) {
    case 'unlimited':
      return new Refusal(
        'FORBIDDEN',
        `The ${counter} has no maximum, so no call can be charged to it. Give it max or maxBy.`,
        { field },
      );
    case 'spent':
      return new Refusal(
        'LIMIT_REACHED',
        `The ${counter} has reached its maximum, so the call did not go out. Stop, or have the maximum raised.`,
        { field },
      );
    case 'reserved':
      return new Refusal('RATE_LIMITED', `Calls under way hold the rest of the ${counter}. Retry when one has ended.`, {
        field,
      });
  }
}
