import type { AnyObject } from '../../kube/kube-object.ts';
import { NAMESPACES } from '../../kube/resources.ts';
import type { TenantCluster } from '../../model/crds.ts';
import * as names from '../../model/names.ts';
import { controlPlaneNamespaceManifest } from '../boundary/namespaces.ts';
import { grantRights } from '../boundary/rights.ts';
import type { Reconciler } from '../reconciler.ts';
import { StalledError } from '../stalled-error.ts';
import { etcdSizeFor } from './etcd/manifests.ts';

const SERVICE_CIDR = 'tenantplane.io/service-cidr';
const ETCD_SIZE = 'tenantplane.io/etcd-size';

/** What a datastore was born with is kept on its namespace, which lasts as long as the data. */
export interface InitialSettings {
  serviceCIDR: string;
  /** 0 for sqlite. */
  etcdSize: number;
  hostServiceCIDRs: string[];
}

export async function ensureNamespace(reconciler: Reconciler, tenant: TenantCluster): Promise<InitialSettings> {
  const { objects } = reconciler;
  const { metadata, spec } = tenant;
  const wanted = controlPlaneNamespaceManifest(tenant).metadata;
  const live = (await objects.read<AnyObject>(NAMESPACES, wanted))?.metadata;
  if (live?.deletionTimestamp) {
    throw new StalledError(
      'NamespaceTerminating',
      `Namespace ${live.name} is being deleted. The tenant starts empty once it has gone.`,
    );
  }
  if (live && (live.labels?.[names.TENANT_UID_LABEL] ?? metadata.uid) !== metadata.uid) {
    const type = live.annotations?.[ETCD_SIZE] ? 'etcd' : 'sqlite';
    // Once labelled, the data goes with this tenant, whose datastore cannot be corrected.
    const step =
      type === spec.controlPlane.datastore.type
        ? `label it ${names.TENANT_UID_LABEL}=${metadata.uid}`
        : `create this tenant again with datastore.type ${type}`;
    throw new StalledError(
      'LeftoverControlPlane',
      `Namespace ${live.name} holds the data of an earlier tenant of this name. Delete it to start empty, ` +
        `or ${step} to serve that data.`,
    );
  }

  const hostServiceCIDRs = await reconciler.hostServiceCIDRs(metadata.namespace);
  const serviceCIDR = live?.annotations?.[SERVICE_CIDR] ?? spec.networking.serviceCIDR ?? hostServiceCIDRs[0];
  if (!serviceCIDR) {
    const message =
      "The host does not reveal its Service range. Give it in the controller's --service-cidr, or in networking.serviceCIDR.";
    throw new StalledError('ServiceRangeUnknown', message);
  }
  const { datastore, replicas } = spec.controlPlane;
  const etcdSize = datastore.type === 'etcd' ? Number(live?.annotations?.[ETCD_SIZE] ?? etcdSizeFor(replicas)) : 0;
  const annotations = { [SERVICE_CIDR]: serviceCIDR, ...(etcdSize > 0 && { [ETCD_SIZE]: String(etcdSize) }) };
  await objects.ensure(NAMESPACES, { metadata: { ...wanted, annotations } });
  await grantRights(reconciler, wanted.name, metadata.namespace);
  return { serviceCIDR, hostServiceCIDRs, etcdSize };
}
