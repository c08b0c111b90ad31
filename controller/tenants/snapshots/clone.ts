// A clone is a new tenant, and so has keys and identities of its own, into which a snapshot is restored.

import type { V1PodSpec } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { isAlreadyExists } from '../../kube/client/kube-error.ts';
import type { Claim } from '../../kube/objects/core-types.ts';
import { type KubeObject, keyOf } from '../../kube/objects/kube-object.ts';
import { CLAIMS, clusterResource, NAMESPACES, STORAGE_CLASSES } from '../../kube/objects/resources.ts';
import { TENANT_CLUSTERS, type TenantCluster, type TenantClusterSpec } from '../../model/crds.ts';
import { hostName } from '../../model/host-name.ts';
import type { TenantName } from '../../model/names.ts';
import { reverseMapping } from '../../model/reverse-mapping.ts';
import { getTenant } from '../reach-tenant.ts';
import { fieldsOf, onlyFields, specOf } from '../templates/fields.ts';
import { ownSpec } from '../templates/fill-in.ts';
import type { Progress } from './capture.ts';
import { CLAIM, groupKindOf, type TenantObject } from './contents.ts';
import type { RestoreReport } from './restore-objects.ts';
import { awaitReason, restoreSnapshot, takeSnapshot } from './snapshots.ts';

/** On a clone until it is whole: its source's uid. Only such a tenant is ever overwritten. */
const CLONING = 'tenantplane.io/cloning-from';
const CLONED_GATE = { name: 'tenantplane.io/cloned' };
const CSI_DRIVERS = clusterResource('storage.k8s.io/v1', 'CSIDriver', 'csidrivers');

export interface CloneRequest {
  source: TenantName;
  copy: TenantName;
  emptyVolumes?: boolean;
}

export interface CloneReport extends RestoreReport {
  /** One line for each claim: whether it is filled, or why not. */
  claims: string[];
  /** One line for each CronJob, Job and one-off pod that runs in the source and not in the clone, with how to start it. */
  suspended: string[];
}

export async function cloneTenant(host: KubeClient, request: CloneRequest, progress: Progress): Promise<CloneReport> {
  const { source, copy } = request;
  const original = await getTenant(host, source);
  const existing = await host.get<TenantCluster>(TENANT_CLUSTERS, copy);
  if (existing && existing.metadata.annotations?.[CLONING] !== original.metadata.uid) {
    throw new Error(`There is a tenant ${keyOf(copy)} already. Choose another name.`);
  }
  if (original.spec.mode === 'dedicated' && copy.namespace === source.namespace) {
    throw new Error('A namespace can have only one dedicated tenant. Give the clone another with --to-namespace.');
  }
  const snapshot = await takeSnapshot(host, source, progress);
  if (!existing) await createCopy(host, original, copy);
  progress(`Waiting for the control plane of ${keyOf(copy)}`);
  await awaitReason(host, copy, ['Serving', 'Paused']);

  const claims: string[] = [];
  for (const claim of snapshot.objects.filter((object) => groupKindOf(object) === CLAIM)) {
    const obstacle = await cloneClaim(host, request, claim);
    claims.push(
      `Claim ${keyOf(claim.metadata)} ${obstacle ? `starts empty: ${obstacle}` : "is filled from the source's"}.`,
    );
  }
  const { objects, suspended } = withBatchWorkSuspended(snapshot.objects);
  const report = await restoreSnapshot(host, copy, { ...snapshot, objects }, progress);
  // Only now, or the copy could fall asleep while it is being filled.
  const spec = { sleep: copiedSpec(original).sleep };
  await host.patch(TENANT_CLUSTERS, copy, { metadata: { annotations: { [CLONING]: null } }, spec });
  return { ...report, claims, suspended };
}

/** The clone has its source's credentials, so each would do the source's work a second time. */
export function withBatchWorkSuspended(all: TenantObject[]): { objects: TenantObject[]; suspended: string[] } {
  const suspended: string[] = [];
  const objects = all.map((object) => {
    const suspension = suspensionOf(object);
    if (!suspension) return object;
    const name = `${object.kind} ${keyOf(object.metadata)}`;
    suspended.push(`${name} starts suspended, since it has the source's credentials. ${suspension.undo} to run it.`);
    return { ...object, spec: { ...(object.spec as object), ...suspension.spec } };
  });
  return { objects, suspended };
}

/** Undefined for an object that starts no batch work. */
function suspensionOf(object: TenantObject): { spec: object; undo: string } | undefined {
  const kind = groupKindOf(object);
  if (kind === 'CronJob.batch' || kind === 'Job.batch') {
    if ((object.spec as { suspend?: boolean }).suspend) return undefined;
    return { spec: { suspend: true }, undo: 'Set spec.suspend to false' };
  }
  if (kind !== 'Pod') return undefined;
  const { restartPolicy = 'Always', schedulingGates = [] } = object.spec as V1PodSpec;
  if (restartPolicy === 'Always' || schedulingGates.some(({ name }) => name === CLONED_GATE.name)) return undefined;
  return {
    spec: { schedulingGates: [...schedulingGates, CLONED_GATE] },
    undo: `Take ${CLONED_GATE.name} out of spec.schedulingGates`,
  };
}

/** The copy of a tenant that has a template gives only what that leaves open. */
export function copiedSpec(original: TenantCluster): Partial<TenantClusterSpec> {
  const fields = fieldsOf(original.spec.templateRef ? ownSpec(original) : original.spec);
  // These two lead to the source's address.
  return specOf(onlyFields(fields, (path) => !/^controlPlane\.(expose|extraTLSSANs)\b/.test(path)));
}

async function createCopy(host: KubeClient, original: TenantCluster, copy: TenantName): Promise<void> {
  if (!(await host.get(NAMESPACES, { name: copy.namespace }))) {
    await host.create(NAMESPACES, { metadata: { name: copy.namespace } });
  }
  const annotations = { [CLONING]: original.metadata.uid };
  await host.create(TENANT_CLUSTERS, {
    metadata: { ...copy, annotations },
    spec: { ...copiedSpec(original), sleep: undefined },
  });
}

/** Makes the mirror of the copy's claim ahead of the sync, which takes it as its own. Gives the obstacle, if any. */
async function cloneClaim(
  host: KubeClient,
  { source, copy, emptyVolumes }: CloneRequest,
  { metadata: { name, namespace = '' } }: TenantObject,
): Promise<string | undefined> {
  if (emptyVolumes) return 'that was asked for';
  if (source.namespace !== copy.namespace) return 'the host clones a volume only within one namespace';
  const sourceName = hostName({ tenant: source.name, namespace, name }, CLAIM);
  const filled = await host.get<Claim>(CLAIMS, { namespace: source.namespace, name: sourceName });
  if (filled?.status?.phase !== 'Bound') return "the source's has no volume";
  const { accessModes, resources, storageClassName, volumeMode } = filled.spec;
  const storageClass =
    storageClassName &&
    (await host.get<KubeObject & { provisioner: string }>(STORAGE_CLASSES, { name: storageClassName }));
  // Any other provisioner would ignore the source without a word.
  const drivers = await host.list(CSI_DRIVERS);
  if (!storageClass || !drivers.some(({ metadata }) => metadata.name === storageClass.provisioner)) {
    return `its class "${storageClassName ?? ''}" has no CSI driver, and so cannot clone`;
  }

  const own = { tenant: copy.name, namespace, name };
  const metadata = { name: hostName(own, CLAIM), namespace: copy.namespace, ...reverseMapping(own, CLAIM) };
  const spec = { accessModes, resources, storageClassName, volumeMode, dataSource: { kind: CLAIM, name: sourceName } };
  await host.create(CLAIMS, { metadata, spec }).catch((error) => {
    if (!isAlreadyExists(error)) throw error;
  });
  return undefined;
}
