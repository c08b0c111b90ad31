// Keeps one StatefulSet of a control plane, with its volumes and disruption budget.

import { messageOf } from '../../../shared/message-of.ts';
import { undefinedIfNotFound } from '../../kube/client/kube-client.ts';
import { hasStatus } from '../../kube/client/kube-error.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import {
  type Claim,
  type ClaimTemplate,
  isPodReady,
  type Pod,
  type StatefulSet,
} from '../../kube/objects/core-types.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { isLess } from '../../kube/objects/quantity.ts';
import { CLAIMS, DISRUPTION_BUDGETS, PODS, STATEFUL_SETS, STORAGE_CLASSES } from '../../kube/objects/resources.ts';
import type { TenantCluster } from '../../model/crds.ts';
import { COMPONENT_LABEL, controlPlaneMetadata, controlPlaneNamespace, type TenantName } from '../../model/names.ts';
import { digest } from '../digest.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Problem, Stalled } from '../result.ts';
import { stalled } from '../result.ts';
import { faultOf } from '../status/diagnose.ts';
import { mayKeepImage } from './images.ts';
import { isRolling, PACED, risksQuorum } from './rollout.ts';
import { disruptionBudget, type Server } from './stateful-set.ts';

const DISPOSABLE_VOLUMES = 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes';
const TEMPLATE = 'tenantplane.io/template-digest';
const ASKED = 'tenantplane.io/asked-digest';
const TURN_POLL_MS = 2000;

export interface ServerPlan {
  manifest: StatefulSet;
  live: StatefulSet | undefined;
  /** What the tenant asked for. A new template with the same inputs is the controller's doing, and waits its turn. */
  inputs: unknown;
  /** The Kubernetes version that the tenant runs. */
  version: string;
  /** Variables that a running server may go without, until it restarts or the inputs change. */
  patientVariables?: string[];
  /** What an earlier release made. Servers that run it go on, until something else restarts them. */
  former?: StatefulSet;
}

export interface Servers extends Result {
  set: StatefulSet;
  /** A new template waits for its turn. */
  isQueued: boolean;
}

export function readServers(
  { objects }: Reconciler,
  tenant: TenantName,
  server: Server,
): Promise<StatefulSet | undefined> {
  return objects.read<StatefulSet>(STATEFUL_SETS, controlPlaneMetadata(tenant, server, server));
}

export async function ensureServers(
  reconciler: Reconciler,
  tenant: TenantCluster,
  plan: ServerPlan,
): Promise<Servers | Stalled> {
  const { objects, pacer } = reconciler;
  const { live } = plan;
  const before = live?.metadata.annotations ?? {};
  const inputs = digest(plan.inputs);
  const isAsked = (before[ASKED] ?? inputs) !== inputs;
  const former = isAsked || !live?.spec.replicas ? undefined : plan.former;
  const manifest =
    asItRuns(reconciler, isAsked ? { ...plan, patientVariables: [] } : plan) ??
    (former && asItRuns(reconciler, { ...plan, manifest: former })) ??
    plan.manifest;
  const template = digest(manifest.spec.template);
  let isPaced = before[PACED] === template;
  if (live && before[TEMPLATE] !== template && !isAsked) {
    // One that is not whole does not wait for a turn, since the change may be its cure.
    const isWhole = !isRolling(live) && live.status?.readyReplicas === live.spec.replicas && live.spec.replicas > 0;
    if (isWhole ? !pacer.takeTurn(live, template) : risksQuorum(live)) {
      return { set: live, isQueued: true, requeueAfterMs: TURN_POLL_MS };
    }
    isPaced = isWhole || (isRolling(live) && PACED in before);
  }
  const unprovided = !live && manifest.spec.volumeClaimTemplates && checkStorageClass(reconciler, tenant);
  if (unprovided) return unprovided;

  const annotations = {
    ...manifest.metadata.annotations,
    [TEMPLATE]: template,
    [ASKED]: inputs,
    ...(isPaced && { [PACED]: template }),
  };
  // Claim templates cannot change. The claims themselves are grown.
  const claims = live ? live.spec.volumeClaimTemplates?.map(asTemplate) : manifest.spec.volumeClaimTemplates;
  const set = await objects.ensure<StatefulSet>(STATEFUL_SETS, {
    metadata: { ...manifest.metadata, annotations },
    spec: { ...manifest.spec, volumeClaimTemplates: claims },
  } as StatefulSet);

  // A budget for a single pod would either block every drain or allow all.
  const budget = disruptionBudget(tenant, manifest.metadata.name as Server);
  if (set.spec.replicas > 1) await objects.ensure(DISRUPTION_BUDGETS, budget);
  else await objects.remove(DISRUPTION_BUDGETS, budget.metadata);
  await replaceStuckPods(reconciler, set);
  return { set, isQueued: false };
}

/** The manifest with the image and the variables that run now, if those will do and nothing else calls for a restart. */
function asItRuns(
  reconciler: Reconciler,
  { manifest, live, version, patientVariables = [] }: ServerPlan,
): StatefulSet | undefined {
  const [running, wanted] = [live, manifest].map((set) => set?.spec.template.spec.containers[0]);
  if (!live || !running?.image || !wanted?.image) return undefined;
  if (podsOf(reconciler, live).some((pod) => faultOf(pod)?.reason === 'ImagePullFailed')) return undefined;
  const canWait = (name: string) => patientVariables.includes(name) && !running.env?.some((had) => had.name === name);
  const kept = structuredClone(manifest);
  const { initContainers = [], containers } = kept.spec.template.spec;
  for (const container of [...initContainers, ...containers]) {
    if (container.image === wanted.image && mayKeepImage(running.image, wanted.image, version))
      container.image = running.image;
    container.env &&= container.env.filter(({ name }) => !canWait(name));
  }
  return digest(kept.spec.template) === live.metadata.annotations?.[TEMPLATE] ? kept : undefined;
}

/** Gives the host's refusal, if any. The tenant keeps serving on the volumes that it has. */
export async function growClaims(
  { host, cache }: Reconciler,
  tenant: TenantCluster,
  namespace: string,
): Promise<Problem | undefined> {
  const { size } = tenant.spec.controlPlane.storage;
  for (const { metadata, spec, status } of cache.list<Claim>(CLAIMS, namespace)) {
    if (status?.phase !== 'Bound' || !isLess(spec.resources?.requests?.storage ?? size, size)) continue;
    try {
      await host.patch(CLAIMS, metadata, { spec: { resources: { requests: { storage: size } } } });
    } catch (error) {
      if (!hasStatus(error, 403, 422)) throw error;
      return {
        reason: 'VolumeGrowthRefused',
        message: `Claim ${namespace}/${metadata.name} cannot grow to ${size}: ${messageOf(error)}`,
      };
    }
  }
}

export function podsOf({ cache }: Pick<Reconciler, 'cache'>, { metadata }: KubeObject): Pod[] {
  return cache
    .list<Pod>(PODS, metadata.namespace)
    .filter((pod) => pod.metadata.labels?.[COMPONENT_LABEL] === metadata.name);
}

/** Checked before the StatefulSet is made, since its class cannot be corrected afterwards. */
function checkStorageClass({ cache }: Reconciler, { spec }: TenantCluster): Stalled | undefined {
  const { className } = spec.controlPlane.storage;
  const isDefault = ({ metadata: { annotations } }: KubeObject) =>
    ['storageclass', 'storageclass.beta'].some(
      (group) => annotations?.[`${group}.kubernetes.io/is-default-class`] === 'true',
    );
  if (className ? cache.get(STORAGE_CLASSES, { name: className }) : cache.list(STORAGE_CLASSES).some(isDefault)) return;
  const lacking = className ? `StorageClass "${className}"` : 'default StorageClass';
  return stalled(
    'StorageClassNotFound',
    `There is no ${lacking}. Create it, or name another in controlPlane.storage.className.`,
  );
}

/** An ordered StatefulSet waits for ever on a pod that is not ready, even once its template has been put right. */
async function replaceStuckPods(reconciler: Reconciler, set: StatefulSet): Promise<void> {
  if (set.spec.podManagementPolicy === 'Parallel' || set.status?.observedGeneration !== set.metadata.generation) return;
  // A pod may be seen before the status of the change that made it.
  const stale = (from: StatefulSet | undefined) =>
    podsOf(reconciler, set).filter(
      (pod) =>
        from?.status?.observedGeneration === from?.metadata.generation &&
        pod.metadata.labels?.['controller-revision-hash'] !== from?.status?.updateRevision &&
        !pod.metadata.deletionTimestamp &&
        !isPodReady(pod),
    );
  if (stale(set).length === 0) return;
  for (const { metadata } of stale(await reconciler.host.get<StatefulSet>(STATEFUL_SETS, set.metadata))) {
    await reconciler.host.delete(PODS, metadata, { uid: metadata.uid });
  }
}

function asTemplate({ metadata: { name, labels }, spec }: ClaimTemplate): ClaimTemplate {
  const { accessModes, storageClassName, resources } = spec;
  return {
    metadata: { name, labels },
    spec: { accessModes, storageClassName, resources: { requests: resources?.requests } },
  };
}

/**
 * The cluster autoscaler keeps a node for any pod with an emptyDir, and those of a control plane hold nothing that lasts.
 * The pods are annotated, and not their template, since a new template would restart every tenant.
 */
export async function allowScaleDown({ cache, host }: Reconciler, tenant: TenantCluster): Promise<void> {
  for (const { metadata, spec } of cache.list<Pod>(PODS, controlPlaneNamespace(tenant.metadata))) {
    const scratch = spec.volumes?.flatMap(({ name, emptyDir }) => (emptyDir ? name : [])).join(',');
    if (!scratch || metadata.deletionTimestamp || metadata.annotations?.[DISPOSABLE_VOLUMES] === scratch) continue;
    const patch = { metadata: { annotations: { [DISPOSABLE_VOLUMES]: scratch } } };
    await host.patch(PODS, metadata, patch).catch(undefinedIfNotFound);
  }
}
