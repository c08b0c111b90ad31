// Whose turn it is to take a template's edit. One tenant tries it alone, and then a few at a time.
import type { NewCondition } from '../../kube/objects/conditions.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import type { TemplateFailure, TenantCluster, TenantTemplate } from '../../model/crds.ts';
import { isPaused, PAUSED } from '../../model/names.ts';
import { hasServed } from '../status/status.ts';
import { revisionOf } from './fill-in.ts';
import { templateStateOf } from './template-state.ts';

/** On a template: the tenant, which has gone, whose failure no longer halts it. */
const GO_ON_WITHOUT = 'tenantplane.io/go-on-without';
const AT_ONCE = 3;
/** A fault may show only after the first Ready. */
export const SETTLE_MS = 5000;

export type Verdict = 'running' | 'failed' | 'passed' | 'skipped';

/** Undefined for a tenant that is not on trial. */
export function verdictOn(tenant: TenantCluster, now: number): Verdict | undefined {
  const since = templateStateOf(tenant)?.trialSince;
  if (since === undefined) return undefined;
  if (isPaused(tenant.metadata)) return 'skipped';
  const ready = readyOf(tenant);
  if (!ready || ready.observedGeneration !== tenant.metadata.generation) return 'running';
  if (tenant.status?.phase === 'Provisioning') return 'running';
  if (!isWell(tenant)) return 'failed';
  return now - Math.max(Date.parse(since), Date.parse(ready.lastTransitionTime)) >= SETTLE_MS ? 'passed' : 'running';
}

/** One that was unwell before the edit says nothing about it. */
export function canTry(tenant: TenantCluster): boolean {
  return isWell(tenant) || (tenant.status?.phase === 'Provisioning' && hasServed(tenant));
}

/** Those that are awake come first, since a sleeping tenant shows a fault of its control plane only when it wakes. */
export function inTurn(tenants: TenantCluster[]): TenantCluster[] {
  const rank = (tenant: TenantCluster) => (tenant.status?.phase === 'Ready' ? 0 : canTry(tenant) ? 1 : 2);
  return tenants.toSorted((a, b) => rank(a) - rank(b) || (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));
}

export function hasRoom(tenants: TenantCluster[], revision: string, now: number): boolean {
  const verdicts = tenants.flatMap((tenant) => verdictOn(tenant, now) ?? []);
  const isProven = tenants.map(templateStateOf).some((state) => state?.revision === revision && state.hasPassed);
  return !verdicts.includes('failed') && verdicts.length < (isProven ? AT_ONCE : 1);
}

/** Tenants expire and are deleted all the time. That must not send an edit which broke one on to the next. */
export function goneFailure(template: TenantTemplate, tenants: TenantCluster[]): TemplateFailure | undefined {
  const failure = template.status?.haltedBy;
  if (failure?.revision !== revisionOf(template) || tenants.some(({ metadata }) => metadata.uid === failure.uid))
    return;
  return template.metadata.annotations?.[GO_ON_WITHOUT] === failure.tenant ? undefined : failure;
}

/** What halts the present edit, for the template's status to remember. */
export function failureOf(
  template: TenantTemplate,
  tenants: TenantCluster[],
  now: number,
): TemplateFailure | undefined {
  const failed = tenants.find((tenant) => verdictOn(tenant, now) === 'failed')?.metadata;
  return (
    goneFailure(template, tenants) ??
    (failed && { revision: revisionOf(template), tenant: keyOf(failed), uid: failed.uid })
  );
}

/** The tenants of a namespace can change their profile only together. */
export function holdsBackNeighbour({ metadata }: TenantCluster, tenants: TenantCluster[], revision: string): boolean {
  return updatedOf(tenants, revision).some(
    (other) => other.metadata.namespace === metadata.namespace && readyOf(other)?.reason === 'ProfileConflict',
  );
}

export function updatedOf(tenants: TenantCluster[], revision: string): TenantCluster[] {
  return tenants.filter((tenant) => templateStateOf(tenant)?.revision === revision);
}

/** `refusals` has a sentence for each tenant that could not be given the edit. */
export function rolledOut(
  template: TenantTemplate,
  tenants: TenantCluster[],
  refusals: string[],
  now: number,
): NewCondition {
  const not = (reason: string, message: string): NewCondition => ({
    type: 'RolledOut',
    status: 'False',
    reason,
    message,
  });
  const failed = tenants.find((tenant) => verdictOn(tenant, now) === 'failed');
  if (failed) {
    const advice = `Correct the template. To go on without that tenant, annotate it ${PAUSED}=true for a moment.`;
    return not(
      'Halted',
      `Tenant ${keyOf(failed.metadata)} is unwell since the edit: ${readyOf(failed)?.message} ${advice}`,
    );
  }
  const gone = goneFailure(template, tenants)?.tenant;
  if (gone) {
    const advice = `Correct the template. To go on with the edit, annotate the template ${GO_ON_WITHOUT}=${gone}.`;
    return not('Halted', `Tenant ${gone} was unwell since the edit, and has gone. ${advice}`);
  }
  const trying = tenants.filter((tenant) => verdictOn(tenant, now)).map(({ metadata }) => keyOf(metadata));
  if (trying.length > 0) return not('Progressing', `Waiting for these to serve with the edit: ${trying.join(', ')}.`);
  if (refusals.length > 0) return not('Refused', refusals.slice(0, 10).join(' '));
  const message = `${updatedOf(tenants, revisionOf(template)).length} of ${tenants.length} tenants have the present spec.`;
  return { type: 'RolledOut', status: 'True', reason: 'Complete', message };
}

function isWell(tenant: TenantCluster): boolean {
  const isAsleep = tenant.status?.phase === 'Sleeping' && ['Idle', 'Requested'].includes(readyOf(tenant)?.reason ?? '');
  return tenant.status?.phase === 'Ready' || isAsleep;
}

function readyOf({ status }: TenantCluster) {
  return status?.conditions?.find(({ type }) => type === 'Ready');
}
