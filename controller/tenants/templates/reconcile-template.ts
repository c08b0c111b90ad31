// Brings the tenants of one template to its spec. Only this writes their specs, so the turns need no lock.
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { hasStatus, isConflict, isNotFound } from '../../kube/client/kube-error.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import { withCondition } from '../../kube/objects/conditions.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import type { TenantCluster, TenantTemplate } from '../../model/crds.ts';
import { awaitsTemplate, TENANT_CLUSTERS, TENANT_TEMPLATES } from '../../model/crds.ts';
import { lifetimeMs } from '../expiry.ts';
import { isProtected } from '../protection.ts';
import type { Problem } from '../result.ts';
import { type Fields, fieldsOf, isOpen, specOf } from './fields.ts';
import { closedFields, fillIn, revisionOf } from './fill-in.ts';
import {
  canTry,
  failureOf,
  goneFailure,
  hasRoom,
  holdsBackNeighbour,
  inTurn,
  rolledOut,
  SETTLE_MS,
  updatedOf,
  verdictOn,
} from './rollout.ts';
import { openFieldsOf, TEMPLATE_OPEN, TEMPLATE_STATE, type TemplateState, templateStateOf } from './template-state.ts';

/** Nothing announces that the host would now take what it refused. */
const REFUSED_POLL_MS = 30_000;

export interface TemplatePass {
  host: KubeClient;
  template: TenantTemplate;
  /** Those of the TenantCluster's CRD. */
  defaults: Fields;
}

interface Change {
  fields: Fields;
  open: string[];
  state: TemplateState;
}

/** `tenants` must be fresh, and is kept up with each write. */
export async function reconcileTemplate(pass: TemplatePass, tenants: TenantCluster[]): Promise<Result> {
  const revision = revisionOf(pass.template);
  const isHalted = goneFailure(pass.template, tenants) !== undefined;
  const refusals = new Map<string, string>();

  async function attempt(tenant: TenantCluster, change: Change | Problem): Promise<void> {
    const problem = 'reason' in change ? change : await write(pass.host, tenant, change);
    if (!problem) return;
    refusals.set(keyOf(tenant.metadata), `Tenant ${keyOf(tenant.metadata)}: ${problem.message}`);
    if (awaitsTemplate(tenant)) await reportWaiting(pass.host, tenant, problem);
  }
  // One that is on trial takes the next edit at once, which may be its cure.
  const mustWait = (tenant: TenantCluster) => {
    const state = templateStateOf(tenant);
    return !awaitsTemplate(tenant) && state !== undefined && state.revision !== revision && !state.trialSince;
  };

  try {
    for (const tenant of tenants.filter((one) => !mustWait(one))) await attempt(tenant, nextChange(pass, tenant));
    for (const tenant of inTurn(tenants.filter(mustWait))) {
      const hasTurn = hasRoom(tenants, revision, Date.now()) || holdsBackNeighbour(tenant, tenants, revision);
      if (hasTurn && !isHalted) await attempt(tenant, nextChange(pass, tenant));
    }
    for (const tenant of tenants.filter((one) => !awaitsTemplate(one) && templateStateOf(one)?.revision !== revision)) {
      for (const urgentChange of [fewerOpenFields, longerLife]) {
        const change = urgentChange(pass, tenant);
        if (change) await attempt(tenant, change);
      }
    }
  } catch (error) {
    // That tenant's change brings another pass.
    if (isConflict(error) || isNotFound(error)) return {};
    throw error;
  }

  await reportTemplate(pass, tenants, [...refusals.values()]);
  if (tenants.some((tenant) => verdictOn(tenant, Date.now()) === 'passed')) return { requeueAfterMs: 0 };
  if (tenants.some((tenant) => verdictOn(tenant, Date.now()) === 'running')) return { requeueAfterMs: SETTLE_MS / 2 };
  return refusals.size > 0 ? { requeueAfterMs: REFUSED_POLL_MS } : {};
}

function nextChange({ template, defaults }: TemplatePass, tenant: TenantCluster): Change | Problem {
  const { open, manifests = [] } = template.spec;
  const closed = awaitsTemplate(tenant) ? closedFields(tenant, template, defaults) : [];
  if (closed.length > 0) {
    const message = `The template sets ${closed.join(', ')}. It leaves open: ${open.join(', ') || 'nothing'}.`;
    return { reason: 'FieldNotOpen', message };
  }
  const { fields, supplied } = fillIn(tenant, template, defaults);
  const taken = { template: template.metadata.name, revision: revisionOf(template), supplied };
  const before = templateStateOf(tenant);
  if (awaitsTemplate(tenant) || !before) {
    const manifestsFor = awaitsTemplate(tenant) && manifests.length > 0 ? tenant.metadata.uid : undefined;
    return { fields, open, state: { ...taken, manifestsFor } };
  }
  const verdict = verdictOn(tenant, Date.now());
  if (verdict === 'passed' || verdict === 'skipped') {
    const state = { ...before, trialSince: undefined, hasPassed: verdict === 'passed' };
    return { fields: fieldsOf(tenant.spec), open: openFieldsOf(tenant), state };
  }
  if (before.revision !== taken.revision) {
    const isTried = before.trialSince || (canTry(tenant) && !isDeepStrictEqual(fields, fieldsOf(tenant.spec)));
    const trialSince = isTried ? new Date().toISOString() : undefined;
    return { fields, open, state: { ...taken, manifestsFor: before.manifestsFor, trialSince } };
  }
  return { fields, open, state: { ...before, supplied } };
}

/** A field that the template has closed is closed at once, although the tenant's spec must wait or is refused. */
function fewerOpenFields({ template }: TemplatePass, tenant: TenantCluster): Change | undefined {
  const [state, before, after] = [templateStateOf(tenant), openFieldsOf(tenant), template.spec.open];
  const open = [...new Set([...before, ...after])].filter((path) => isOpen(path, before) && isOpen(path, after));
  return state && { fields: fieldsOf(tenant.spec), open, state };
}

/** A longer life does not wait for its turn, which might come too late. */
function longerLife({ template, defaults }: TemplatePass, tenant: TenantCluster): Change | undefined {
  const state = templateStateOf(tenant);
  const expiresAfter = fillIn(tenant, template, defaults).fields.expiresAfter as string | undefined;
  if (!state || lifetimeMs({ expiresAfter }) <= lifetimeMs(tenant.spec)) return undefined;
  const fields = { ...fieldsOf(tenant.spec), expiresAfter };
  return { fields, open: openFieldsOf(tenant), state: { ...state, supplied: { ...state.supplied, expiresAfter } } };
}

/** Writes what has changed, also to `tenant`. Gives the host's refusal, if any. */
async function write(host: KubeClient, tenant: TenantCluster, change: Change): Promise<Problem | undefined> {
  const { metadata } = tenant;
  const state = JSON.stringify(change.state);
  const isCurrent =
    isDeepStrictEqual(change.fields, fieldsOf(tenant.spec)) &&
    isDeepStrictEqual(change.open, openFieldsOf(tenant)) &&
    isDeepStrictEqual(JSON.parse(state), templateStateOf(tenant));
  if (isCurrent) return undefined;
  const annotations = { ...metadata.annotations, [TEMPLATE_STATE]: state, [TEMPLATE_OPEN]: change.open.join() };
  const patch = [
    { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
    { op: 'add', path: '/metadata/annotations', value: annotations },
    { op: 'replace', path: '/spec', value: specOf(change.fields) },
  ];
  try {
    Object.assign(tenant, await host.patch<TenantCluster>(TENANT_CLUSTERS, metadata, patch, { type: 'json' }));
    return undefined;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    return { reason: 'TemplateRefused', message: `The host refuses the template's spec for it: ${error.message}` };
  }
}

/** The status of a tenant that has no spec yet. That of any other is its own reconciler's. */
export async function reportWaiting(host: KubeClient, tenant: TenantCluster, problem: Problem): Promise<void> {
  const { generation: observedGeneration, resourceVersion } = tenant.metadata;
  const ready = { type: 'Ready', status: 'False' as const, ...problem, observedGeneration };
  const status = { observedGeneration, phase: 'Pending', conditions: withCondition(tenant.status?.conditions, ready) };
  if (isDeepStrictEqual(status, tenant.status)) return;
  await host.patch(
    TENANT_CLUSTERS,
    tenant.metadata,
    { metadata: { resourceVersion }, status },
    { subresource: 'status' },
  );
}

async function reportTemplate(pass: TemplatePass, tenants: TenantCluster[], refusals: string[]): Promise<void> {
  const { host, template, defaults } = pass;
  const revision = revisionOf(template);
  const followsExpiry = (tenant: TenantCluster) =>
    !isOpen('expiresAfter', template.spec.open) ||
    tenant.spec.expiresAfter === undefined ||
    'expiresAfter' in fillIn(tenant, template, defaults).supplied;
  const [oldestCreation] = tenants
    .filter((tenant) => !awaitsTemplate(tenant) && !isProtected(tenant) && followsExpiry(tenant))
    .flatMap(({ metadata }) => metadata.creationTimestamp ?? [])
    .sort();
  const condition = rolledOut(template, tenants, refusals, Date.now());
  const haltedBy = failureOf(template, tenants, Date.now());
  const status = {
    tenants: tenants.length,
    updated: updatedOf(tenants, revision).length,
    ...(oldestCreation && { oldestCreation }),
    ...(haltedBy && { haltedBy }),
    conditions: withCondition(template.status?.conditions, {
      ...condition,
      observedGeneration: template.metadata.generation,
    }),
  };
  if (isDeepStrictEqual(status, template.status)) return;
  const patch = [{ op: 'add', path: '/status', value: status }];
  await host.patch(TENANT_TEMPLATES, template.metadata, patch, { type: 'json', subresource: 'status' });
}
