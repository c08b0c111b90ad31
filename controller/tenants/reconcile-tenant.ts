import { hasStatus } from '../kube/client/kube-error.ts';
import type { Result } from '../kube/loops/work-queue.ts';
import { combined } from '../kube/loops/work-queue.ts';
import type { NewCondition } from '../kube/objects/conditions.ts';
import type { Controls, IsolationProfile, TenantCluster } from '../model/crds.ts';
import { ISOLATION_PROFILES, TENANT_CLUSTERS } from '../model/crds.ts';
import { DELETION_PROTECTION, FINALIZER, isPaused, PAUSED, WORKLOADS_LABEL } from '../model/names.ts';
import { DNS_AVAILABLE } from '../model/synced-tenant.ts';
import { ensureBoundary } from './boundary/boundary.ts';
import { podHoldOf } from './boundary/network-check.ts';
import { policyInForce } from './boundary/own-policies.ts';
import { ensureControlPlane } from './control-plane/control-plane.ts';
import { foreignControlPlane } from './control-plane/namespace.ts';
import { allowScaleDown } from './control-plane/servers.ts';
import { expire } from './expiry.ts';
import { modeConditions, settleMode } from './modes/settle-mode.ts';
import { strandingConditions } from './modes/stranded-volumes.ts';
import { ForeignObject } from './owned-objects.ts';
import { controlsFor, type TenantGroup } from './profile.ts';
import { isProtected, markProtection } from './protection.ts';
import type { Reconciler } from './reconciler.ts';
import type { Health, Problem, TenantResult } from './result.ts';
import { isStalled, merged, stalled } from './result.ts';
import { serve } from './serve.ts';
import { keepIdentities } from './session/keep-identities.ts';
import { keepAsleep } from './sleep/fall-asleep.ts';
import { sleepIfIdle } from './sleep/idleness.ts';
import { sleepState } from './sleep/sleep-state.ts';
import { divertRequests } from './sleep/wake-on-request/divert.ts';
import { hasServed, reportStatus } from './status/status.ts';
import { tearDown } from './teardown.ts';
import { applyManifests } from './templates/manifests.ts';

const REFUSALS = [400, 403, 422];
const TEARDOWN_POLL_MS = 2000;
/** Nothing announces that a foreign object has gone. */
const STALLED_POLL_MS = 15_000;

/** Converges one tenant and reports on it. It throws only what may pass by itself, such as a lost connection. */
export async function reconcileTenant(
  reconciler: Reconciler,
  tenant: TenantCluster,
  group: TenantGroup,
): Promise<Result> {
  const result = await takeSteps(reconciler, tenant, group).catch(async (error) => {
    // A new leader must not wait for this fault to pass.
    if (needsIdentities(reconciler, tenant)) await keepIdentities(reconciler, tenant);
    throw error;
  });
  if (!group.tenants.includes(tenant)) return result;

  const { stall } = result;
  // Without a boundary or a control plane that can be vouched for, nothing more crosses to the host.
  if (stall) await reconciler.sessions.of(tenant.metadata).pause();
  const health = withHeldDeletion(tenant, stall ? stalledHealth(tenant, stall) : result.health);
  const conditions = [
    ...(await identityConditions(reconciler, tenant, result)),
    ...syncConditions(reconciler, tenant, health),
    ...admissionConditions(reconciler, group),
    ...reconciler.network.conditions(),
    ...modeConditions(reconciler, tenant, group, result),
    ...(await strandingConditions(reconciler, tenant)),
  ];
  await reportStatus(reconciler, tenant, merged(result, { health, conditions }));
  return combined(result, stall && { requeueAfterMs: STALLED_POLL_MS });
}

async function takeSteps(reconciler: Reconciler, tenant: TenantCluster, group: TenantGroup): Promise<TenantResult> {
  const foreign = foreignControlPlane(reconciler, tenant);
  if (foreign) return isLeaving(tenant) ? letGo(reconciler, tenant, group) : notEnclosed(foreign.stall);
  const { isDue, ...expiry } = await expire(reconciler, tenant);
  if (isDue) return expiry;
  const { finalizers = [] } = tenant.metadata;
  if (!finalizers.includes(FINALIZER)) await setFinalizers(reconciler, tenant, [...finalizers, FINALIZER]);
  const marked = await unlessRefused(tenant, () => markProtection(reconciler, tenant, group).then(() => ({})));
  const steps = isLeaving(tenant) ? leave : converge;
  const result = await steps(reconciler, tenant, group);
  // Also for one that is stalled, whose Services must not lead to a leader that has gone.
  const diverted = isLeaving(tenant) ? {} : await unlessRefused(tenant, () => divertRequests(reconciler, tenant));
  return merged(result, diverted, marked, expiry);
}

function leave(reconciler: Reconciler, tenant: TenantCluster, group: TenantGroup): Promise<TenantResult> {
  return unlessRefused(tenant, async () => {
    const remaining = await tearDown(reconciler, tenant, group);
    if (remaining.length > 0) {
      const message = `Waiting for these to go: ${remaining.slice(0, 10).join(', ')}.`;
      return { health: stalledHealth(tenant, { reason: 'Deleting', message }), requeueAfterMs: TEARDOWN_POLL_MS };
    }
    return letGo(reconciler, tenant, group);
  });
}

/** Takes the tenant out of its group too. */
async function letGo(reconciler: Reconciler, tenant: TenantCluster, group: TenantGroup): Promise<TenantResult> {
  const others = tenant.metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER) ?? [];
  await setFinalizers(reconciler, tenant, others);
  group.tenants = group.tenants.filter((other) => other !== tenant);
  return {};
}

async function converge(reconciler: Reconciler, tenant: TenantCluster, group: TenantGroup): Promise<TenantResult> {
  const { cache, installation } = reconciler;
  const controls = controlsFor(tenant, group, {
    controllerNamespace: installation.namespace,
    profile: cache.get<IsolationProfile>(ISOLATION_PROFILES, tenant.spec.isolationProfileRef),
  });
  if (isStalled(controls)) return notEnclosed(controls.stall);
  const enclosed = await enclose(reconciler, tenant, group, controls);
  if (enclosed.stall) return enclosed;
  return merged(enclosed, await run(reconciler, tenant, controls));
}

/** Settles the mode, and puts the boundary in place. Whatever the host refuses of that stalls the tenant. */
async function enclose(
  reconciler: Reconciler,
  tenant: TenantCluster,
  group: TenantGroup,
  controls: Controls,
): Promise<TenantResult> {
  const result = await unlessRefused(tenant, async () => {
    const mode = await settleMode(reconciler, tenant, group);
    return mode.stall ? mode : { ...mode, conditions: [await ensureBoundary(reconciler, tenant, group, controls)] };
  });
  const problem = result.stall ?? result.health;
  return problem ? merged(result, notEnclosed(problem)) : result;
}

function notEnclosed({ reason, message }: Problem): TenantResult {
  return { ...stalled(reason, message), conditions: [{ type: 'IsolationEnforced', status: 'False', reason, message }] };
}

async function run(reconciler: Reconciler, tenant: TenantCluster, controls: Controls): Promise<TenantResult> {
  const { metadata, spec } = tenant;
  const policy = await policyInForce(reconciler, tenant);
  if (!policy) {
    return stalled(
      'SyncPolicyNotFound',
      `There is no SyncPolicy "${spec.syncPolicyRef.name}". Create it, or name another.`,
    );
  }
  if (isPaused(metadata)) {
    const message = `The control plane is left alone, and nothing is synced, until the annotation ${PAUSED} is removed.`;
    return stalled('Paused', message);
  }
  const result = await unlessRefused(tenant, async () => {
    const asleep = await keepAsleep(reconciler, tenant);
    if (asleep) return asleep;
    const plane = await ensureControlPlane(reconciler, tenant);
    if (isStalled(plane)) return plane;
    const podHold = podHoldOf(tenant, controls, reconciler.network.conditions());
    const serving = await serve(reconciler, tenant, { controls, policy, podHold }, plane);
    const served = merged(serving, await applyManifests(reconciler, tenant, plane, serving));
    const upkeep = await unlessRefused(tenant, async () => {
      await allowScaleDown(reconciler, tenant);
      // Its pods could not start again.
      return podHold ? {} : sleepIfIdle(reconciler, tenant, plane, served);
    });
    return merged(served, upkeep);
  });
  return merged(result, { conditions: reconciler.work.conditions(tenant) });
}

/** Where a write that cannot be made becomes a result. */
async function unlessRefused(tenant: TenantCluster, steps: () => Promise<TenantResult>): Promise<TenantResult> {
  try {
    return await steps();
  } catch (error) {
    if (error instanceof ForeignObject) return stalled('ForeignObject', error.message);
    if (!hasStatus(error, ...REFUSALS)) throw error;
    const message = `The host refused the controller: ${error.message}`;
    return { health: stalledHealth(tenant, { reason: 'HostRefused', message }), failure: error.message };
  }
}

function stalledHealth(tenant: TenantCluster, problem: Problem): Health {
  const phase = hasServed(tenant) ? 'Degraded' : 'Pending';
  return { phase: sleepState(tenant) === 'Asleep' ? 'Sleeping' : phase, ...problem };
}

function withHeldDeletion(tenant: TenantCluster, health: Health | undefined): Health | undefined {
  if (!health || !tenant.metadata.deletionTimestamp || isLeaving(tenant)) return health;
  const message = `${health.message} Its deletion is held back until the annotation ${DELETION_PROTECTION} is removed.`;
  return { ...health, reason: health.phase === 'Ready' ? 'DeletionProtected' : health.reason, message };
}

async function identityConditions(
  reconciler: Reconciler,
  tenant: TenantCluster,
  { endpoints }: TenantResult,
): Promise<NewCondition[]> {
  if (!needsIdentities(reconciler, tenant)) return [];
  const unconnected = endpoints ? undefined : await keepIdentities(reconciler, tenant);
  return [unconnected ?? reconciler.sessions.of(tenant.metadata).identitiesCondition() ?? []].flat();
}

function isLeaving(tenant: TenantCluster): boolean {
  return tenant.metadata.deletionTimestamp !== undefined && !isProtected(tenant);
}

function needsIdentities({ shared, sessions }: Reconciler, tenant: TenantCluster): boolean {
  if (shared === undefined || !hasServed(tenant) || isLeaving(tenant)) return false;
  // Pods that are stopping for a sleep may still give back their claims.
  if (sleepState(tenant) === 'FallingAsleep') return sessions.of(tenant.metadata).state() !== 'sleeping';
  return sleepState(tenant) === 'Awake';
}

function syncConditions(
  { sessions }: Reconciler,
  { metadata, status }: TenantCluster,
  health: Health | undefined,
): NewCondition[] {
  const running = sessions.of(metadata).syncConditions();
  // Without a verdict on its health the tenant has only just been taken over from another leader.
  if (!running && !health) return [];
  const idle = { reason: 'NotRunning', message: 'The sync does not run. See the Ready condition.' };
  const conditions: NewCondition[] = running ?? [
    { type: 'Synced', status: 'False', ...idle },
    { type: 'SyncSupported', status: 'Unknown', ...idle },
  ];
  const isDns = ({ type }: { type: string }) => type === DNS_AVAILABLE;
  if (conditions.some(isDns) || !status?.conditions?.some(isDns)) return conditions;
  const message = "The sync is not watching the tenant's pods.";
  return [...conditions, { type: DNS_AVAILABLE, status: 'Unknown', reason: 'NotChecked', message }];
}

function admissionConditions({ admission }: Reconciler, { namespace }: TenantGroup): NewCondition[] {
  const message = `Namespace ${namespace.name} is not under a profile, so the policy does not apply to it.`;
  return admission
    .conditions()
    .map((condition) =>
      condition.type === 'AdmissionHardening' && condition.status === 'True' && !namespace.labels?.[WORKLOADS_LABEL]
        ? { ...condition, status: 'False', reason: 'NamespaceNotCovered', message }
        : condition,
    );
}

async function setFinalizers({ host }: Reconciler, { metadata }: TenantCluster, finalizers: string[]): Promise<void> {
  await host.patch(TENANT_CLUSTERS, metadata, { metadata: { resourceVersion: metadata.resourceVersion, finalizers } });
}
