import type { SendOptions } from '../call-options.ts';
import { type Invoke, type OperationName, ROUTES } from '../generated/routes.ts';
import { currentTraceparent } from '../tracing.ts';
import { checkedName, type Premises, toPremises, toWrites } from '../values/encode.ts';
import { toJson } from '../values/json.ts';
import { toTerms } from '../values/where.ts';
import { checkOptions } from './check-options.ts';
import { createCoalescer } from './coalesce.ts';
import { type Call, httpRequestOf } from './http-request.ts';
import { idempotencyKey, send } from './send.ts';
import type { Settings } from './settings.ts';

/** These need no stored reply. A renewal's would be out of date, and the others are made once for their name. */
const SAFE_TO_REPEAT = new Set<OperationName>(['renew', 'save_step', 'create_children']);

/** Makes the function through which every operation is called: on one class, or with no class on the gateway. */
export function createInvoker(settings: Settings, className?: string): Invoke {
  const ordinary = createCoalescer(settings, className, false);
  const urgent = createCoalescer(settings, className, true);

  return async <Answer>(operation: OperationName, given: object, options: SendOptions) => {
    checkOptions(options, operation);
    const call = callOf(operation, given, options);
    const isRenewal = operation === 'renew';
    const key =
      ROUTES[operation].method === 'GET' || SAFE_TO_REPEAT.has(operation) ? undefined : idempotencyKey(options);
    const envelope = { idempotency_key: key, traceparent: traceparentFor(operation, options) };
    if (settings.batching && mayShareRequest(call, options)) {
      return (options.isUrgent ? urgent : ordinary)(call, envelope, options) as Promise<Answer>;
    }
    const request = httpRequestOf(call, className, envelope);
    return send<Answer>(settings, request, isRenewal ? { ...options, isUrgent: true } : options);
  };
}

/** A pool claims from wherever its last job ended, and that is no part of that job. */
function traceparentFor(operation: OperationName, { traceparent }: SendOptions): string | undefined {
  return operation === 'claim_next' || traceparent === null ? undefined : (traceparent ?? currentTraceparent());
}

/** Options that the operation does not take are left out, since programs hand on objects of their own. */
function callOf(operation: OperationName, given: object, options: object): Call {
  const { path, options: names } = ROUTES[operation];
  const call: Call = { operation, ...given };
  for (const name of Object.keys(given)) {
    // A name is refused alike in a path and in a batch.
    if (name === 'id' || path.includes(`{${name}}`)) call[name] = checkedName(call[name]);
  }
  for (const name of names) call[name] = (options as Call)[name];
  return toJson(inLongForm(call)) as Call;
}

/** A call with the short forms of its writes, premises and `where` spelled out. */
export function inLongForm(given: Call): Call {
  const call = { ...given };
  // A batch may name an operation that does not exist, which is for the gateway to refuse.
  const route: { method: string; evidenceIsForWrites?: true } | undefined = ROUTES[call.operation];
  if (call.premises !== undefined) call.premises = toPremises(call.premises as Premises);
  if (call.where !== undefined) call.where = toTerms(call.where, route?.method === 'GET' ? 'list' : 'change');
  if (call.writes !== undefined) call.writes = toWrites(call.writes, call.evidence as string | undefined);
  if (Array.isArray(call.children)) call.children = call.children.map(inLongForm);
  if (route?.evidenceIsForWrites) call.evidence = undefined;
  return call;
}

/** Changes to one record may, unless a slow neighbour would do them harm. */
function mayShareRequest({ operation, id, wait }: Call, { signal, isAlone, isUrgent }: SendOptions): boolean {
  const { method } = ROUTES[operation];
  if (method === 'GET' || method === 'DELETE' || id === undefined || wait || isAlone) return false;
  if (operation === 'create_children') return false;
  if (operation === 'renew') return isUrgent === true;
  // Only by closing its own request can a caller who leaves keep the gateway from leasing it the task.
  return !(operation === 'claim' && signal);
}
