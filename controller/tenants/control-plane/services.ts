import type { AnyObject } from '../../kube/objects/kube-object.ts';
import { distributionOf, type TenantCluster } from '../../model/crds.ts';
import * as names from '../../model/names.ts';
import type { Installation } from '../settings.ts';
import { ETCD_CLIENT_PORT, ETCD_PEER_PORT } from './etcd/manifests.ts';
import { selectorOf } from './stateful-set.ts';

export function apiService(tenant: TenantCluster, clusterIP?: string): AnyObject {
  return {
    metadata: names.controlPlaneMetadata(tenant.metadata, names.API_SERVICE, distributionOf(tenant)),
    spec: { ...apiSpec(tenant), clusterIP },
  };
}

/** A Service of its own, so that turning it on or off never moves the address that pods use. */
export function externalApiService(tenant: TenantCluster): AnyObject {
  const metadata = names.controlPlaneMetadata(tenant.metadata, names.EXTERNAL_API_SERVICE, distributionOf(tenant));
  return {
    metadata: { ...metadata, annotations: tenant.spec.controlPlane.expose?.annotations },
    spec: { ...apiSpec(tenant), type: 'LoadBalancer' },
  };
}

export function kubeletService(tenant: names.TenantName, { namespace, clusterDomain }: Installation): AnyObject {
  return {
    metadata: names.controlPlaneMetadata(tenant, names.KUBELET_SERVICE, 'control-plane'),
    spec: { type: 'ExternalName', externalName: `slateplane-kubelet.${namespace}.svc.${clusterDomain}` },
  };
}

export function etcdService(tenant: names.TenantName): AnyObject {
  return {
    metadata: names.controlPlaneMetadata(tenant, names.ETCD, 'etcd'),
    spec: {
      clusterIP: 'None',
      // Members must find each other before any of them is ready.
      publishNotReadyAddresses: true,
      selector: selectorOf('etcd'),
      ports: [
        { name: 'client', port: ETCD_CLIENT_PORT },
        { name: 'peer', port: ETCD_PEER_PORT },
      ],
    },
  };
}

function apiSpec(tenant: TenantCluster): object {
  return {
    selector: selectorOf(distributionOf(tenant)),
    ports: [{ name: 'https', port: names.API_PORT, targetPort: names.SERVER_PORT }],
    // With one server there is nowhere else to send a request, and waiting for its next probe only delays it.
    // With wakeOnRequest the controller holds requests until then.
    publishNotReadyAddresses:
      (tenant.spec.controlPlane.replicas === 1 && !tenant.spec.sleep?.wakeOnRequest) || undefined,
  };
}
