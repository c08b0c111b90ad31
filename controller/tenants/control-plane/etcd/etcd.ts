// Keeps a tenant's etcd, and replaces a member that has lost its data.

import type { Claim, StatefulSet } from '../../../kube/objects/core-types.ts';
import type { Quantity } from '../../../kube/objects/quantity.ts';
import { isLess } from '../../../kube/objects/quantity.ts';
import { CLAIMS, NETWORK_POLICIES, SERVICES, STATEFUL_SETS } from '../../../kube/objects/resources.ts';
import type { SecretData } from '../../../kube/objects/secret-data.ts';
import { distributionOf, type TenantCluster } from '../../../model/crds.ts';
import { keySetsAnnotation } from '../../../model/key-sets.ts';
import { controlPlaneNamespace } from '../../../model/names.ts';
import { etcdPolicy } from '../../boundary/network-policies.ts';
import type { Reconciler } from '../../reconciler.ts';
import type { Stalled } from '../../result.ts';
import { isStalled } from '../../result.ts';
import { ensureServers, readServers, type Servers } from '../servers.ts';
import { etcdService } from '../services.ts';
import { findLostMember, replaceMember } from './lost-member.ts';
import { etcdQuotaBytes, etcdStatefulSet, QUOTA_VARIABLE } from './manifests.ts';

export interface EtcdPlan {
  size: number;
  limits: Record<string, string>;
  /** The Kubernetes version that the tenant runs. */
  version: string;
  certificates: SecretData;
  keySets: string[];
}

export async function ensureEtcd(
  reconciler: Reconciler,
  tenant: TenantCluster,
  plan: EtcdPlan,
): Promise<Servers | Stalled> {
  const { objects, installation } = reconciler;
  const { metadata } = tenant;
  const { size, limits, version, certificates, keySets } = plan;
  await objects.ensure(NETWORK_POLICIES, etcdPolicy(metadata, distributionOf(tenant), installation));
  await objects.ensure(SERVICES, etcdService(metadata));
  const live = await readServers(reconciler, metadata, 'etcd');

  // While a member joins, the template is a joiner's, and OnDelete keeps it from restarting the members that serve.
  const lost = live && (await findLostMember(reconciler, live));
  const wasJoining = live?.spec.updateStrategy?.type === 'OnDelete';
  const isJoining = lost !== undefined || (wasJoining && live.status?.readyReplicas !== size);
  if (live && isJoining && !wasJoining) await setUpdateStrategy(reconciler, live, 'OnDelete');
  const quotaBytes = etcdQuotaBytes(smallestVolume(reconciler, tenant));
  const manifest = etcdStatefulSet(tenant, { size, isJoining, limits, quotaBytes, keySets }, installation);
  const inputs = [limits, quotaBytes, isJoining, ...Object.values(keySetsAnnotation(keySets))];
  const servers = await ensureServers(reconciler, tenant, {
    manifest,
    live,
    inputs,
    version,
    patientVariables: [QUOTA_VARIABLE],
  });
  if (isStalled(servers)) return servers;
  if (wasJoining && !isJoining) await setUpdateStrategy(reconciler, live, 'RollingUpdate');

  // A pod that is deleted sooner would come back from the former template.
  const isTemplateInUse = servers.set.status?.observedGeneration === servers.set.metadata.generation;
  if (!lost || !isTemplateInUse || servers.isQueued) return servers;
  return { ...servers, ...(await replaceMember(reconciler, tenant, lost, certificates)) };
}

async function setUpdateStrategy({ host }: Reconciler, { metadata }: StatefulSet, type: string): Promise<void> {
  await host.patch(STATEFUL_SETS, metadata, { spec: { updateStrategy: { type, rollingUpdate: null } } });
}

/** By the claims, since the host may have refused to grow them. */
function smallestVolume({ cache }: Reconciler, { metadata, spec }: TenantCluster): Quantity {
  return cache
    .list<Claim>(CLAIMS, controlPlaneNamespace(metadata))
    .flatMap((claim) => claim.spec.resources?.requests?.storage ?? [])
    .reduce((least, size) => (isLess(size, least) ? size : least), spec.controlPlane.storage.size);
}
