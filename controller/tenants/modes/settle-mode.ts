// Decides when a tenant enters the mode of its spec. `status.mode` records that, and all else follows from it.

import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { Claim, Node } from '../../kube/objects/core-types.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { CLAIMS, NODES } from '../../kube/objects/resources.ts';
import { isClaimReachable } from '../../kube/objects/volume-reach.ts';
import { TENANT_CLUSTERS, type TenantCluster } from '../../model/crds.ts';
import { hostPlacementOf, modeInForce, PODS_PLACED, taintedFor } from '../../model/modes.ts';
import { controlPlaneNamespace, isPaused, PAUSED } from '../../model/names.ts';
import { mapsBackTo, tenantSelector } from '../../model/reverse-mapping.ts';
import type { TenantGroup } from '../profile.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Problem, Stalled, TenantResult } from '../result.ts';
import { stalled } from '../result.ts';
import { hasServed } from '../status/status.ts';
import { MODES, type Situation } from './modes.ts';

/** The tenant's claims are not watched here. */
const HELD_POLL_MS = 5000;
const NAMED_CLAIMS = 10;
const PROFILE_CONDITIONS = ['IsolationEnforced', 'NetworkEnforced', 'AdmissionHardening'];

/** Gives what a move is waiting for, if there is a move. While it is held, the tenant serves on in its old mode. */
export async function settleMode(
  reconciler: Reconciler,
  tenant: TenantCluster,
  group: TenantGroup,
): Promise<TenantResult> {
  const [from, to] = [modeInForce(tenant), tenant.spec.mode];
  if (from === to) return {};
  const situation = situationOf(reconciler, tenant, group);
  const refusal = MODES[to].refusal(situation);
  if (!hasServed(tenant)) return refusal ? { stall: refusal } : ((await recordMode(reconciler, tenant)) ?? {});

  const obstacles = refusal ? [refusal] : await obstaclesTo(reconciler, situation);
  const [hold] = obstacles;
  if (hold) {
    const message = `The move to ${to} is held, and the tenant stays ${from}. ${obstacles.map((one) => one.message).join(' ')}`;
    return { move: { reason: hold.reason, message }, requeueAfterMs: HELD_POLL_MS };
  }
  const unrecorded = await recordMode(reconciler, tenant);
  if (unrecorded) return unrecorded;
  const message = `The move from ${from} to ${to} has begun.`;
  void reconciler.recordEvent(tenant, { type: 'Normal', reason: 'ModeChanged', message });
  return { move: { reason: 'Moving', message } };
}

/** ModeSupported, and those of the other conditions that the mode overrules. */
export function modeConditions(
  reconciler: Reconciler,
  tenant: TenantCluster,
  group: TenantGroup,
  { move }: TenantResult,
): NewCondition[] {
  const type = 'ModeSupported';
  const mode = MODES[tenant.spec.mode];
  const situation = situationOf(reconciler, tenant, group);
  const placed: NewCondition[] = move ? [{ type: PODS_PLACED, status: 'False', ...move }] : [];
  if (modeInForce(tenant) !== tenant.spec.mode) {
    const obstacle = move ?? mode.refusal(situation);
    if (obstacle) return [{ type, status: 'False', ...obstacle }, ...placed];
    return [{ type, status: 'Unknown', reason: 'NotChecked', message: 'See the Ready condition.' }];
  }
  const lack = mode.lack(situation);
  const { beyondProfile } = mode;
  return [
    { type, status: lack ? 'False' : 'True', ...(lack ?? mode.describe(situation)) },
    ...placed,
    ...(beyondProfile ? PROFILE_CONDITIONS.map((type) => ({ type, status: 'False' as const, ...beyondProfile })) : []),
  ];
}

function situationOf({ cache }: Reconciler, tenant: TenantCluster, { tenants }: TenantGroup): Situation {
  const { allows } = hostPlacementOf({ mode: tenant.spec.mode, namespace: tenant.metadata.namespace });
  return {
    tenant,
    neighbours: tenants.filter((other) => other !== tenant),
    nodes: cache.list<Node>(NODES).filter(allows),
  };
}

/** All of them, and the one that costs data to clear last: it is not worth clearing while another holds. */
async function obstaclesTo(reconciler: Reconciler, situation: Situation): Promise<Problem[]> {
  const { tenant, nodes } = situation;
  // Until there are nodes, nobody can say which volumes they reach.
  const isOpenQuestion = nodes.length === 0 && tenant.spec.mode !== 'private';
  return [
    tenant.spec.mode === 'dedicated' ? await strandedControlPlane(reconciler, situation) : undefined,
    standstill(tenant),
    MODES[tenant.spec.mode].lack(situation),
    isOpenQuestion ? undefined : await strandedClaims(reconciler, situation),
  ].filter((obstacle) => obstacle !== undefined);
}

/** A move needs the sync. */
function standstill({ metadata, status }: TenantCluster): Problem | undefined {
  if (status?.sleep && status.sleep.state !== 'Awake')
    return { reason: 'Asleep', message: 'It goes on when the tenant wakes.' };
  if (!isPaused(metadata)) return undefined;
  return { reason: 'Paused', message: `It goes on when the annotation ${PAUSED} is removed.` };
}

async function strandedClaims({ host }: Reconciler, { tenant, nodes }: Situation): Promise<Problem | undefined> {
  const { name, namespace } = tenant.metadata;
  const stranded: string[] = [];
  for (const claim of await host.list<Claim>(CLAIMS, { namespace, labelSelector: tenantSelector(name) })) {
    if (await isClaimReachable(host, claim, nodes)) continue;
    stranded.push(keyOf(mapsBackTo(claim.metadata, name, CLAIMS.kind) ?? claim.metadata));
    if (stranded.length === NAMED_CLAIMS) break;
  }
  if (stranded.length === 0) return undefined;
  const message =
    `The volumes of these claims cannot follow: ${stranded.join(', ')}. ` +
    'Copy the data and delete the claims, or set the mode back.';
  return { reason: 'VolumeCannotFollow', message };
}

/** A control plane stays on the common nodes. With its data on one that is given away, it could not start again. */
async function strandedControlPlane(
  { host, cache }: Reconciler,
  { tenant, nodes }: Situation,
): Promise<Problem | undefined> {
  const namespace = controlPlaneNamespace(tenant.metadata);
  const common = cache.list<Node>(NODES).filter((node) => taintedFor(node) === undefined && !nodes.includes(node));
  for (const claim of await host.list<Claim>(CLAIMS, { namespace })) {
    if (!claim.spec.volumeName || (await isClaimReachable(host, claim, common))) continue;
    if (!(await isClaimReachable(host, claim, nodes))) continue;
    const message =
      `The control plane's claim ${keyOf(claim.metadata)} can be reached only from a dedicated node, where its pod ` +
      'could not start again. Take the taint off that node, and dedicate another.';
    return { reason: 'ControlPlaneOnDedicatedNode', message };
  }
  return undefined;
}

/** Before anything is done in the new mode. The CRD refuses `private` here unless the spec still asks for it. */
async function recordMode({ host }: Reconciler, tenant: TenantCluster): Promise<Stalled | undefined> {
  const { metadata, spec } = tenant;
  const patch = { metadata: { uid: metadata.uid }, status: { mode: spec.mode } };
  const { status } = await host.patch<TenantCluster>(TENANT_CLUSTERS, metadata, patch, { subresource: 'status' });
  if (status?.mode !== spec.mode) {
    return stalled('CrdOutdated', "The TenantCluster CRD has no status.mode. Apply this release's CRDs.");
  }
  tenant.status = status;
}
