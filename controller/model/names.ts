import type { ObjectMeta } from '../kube/objects/kube-object.ts';
import type { DistributionName } from './crds.ts';
import { hostName } from './host-name.ts';
import { MANAGED_BY_LABEL, MANAGER, tenantLabels } from './reverse-mapping.ts';

export interface TenantName {
  name: string;
  namespace: string;
}

/** On every object that the tenant reconciler makes, and on no mirror. */
export const COMPONENT_LABEL = 'tenantplane.io/component';
export const TENANT_NAMESPACE_LABEL = 'tenantplane.io/tenant-namespace';
/** On a control-plane namespace: which TenantCluster of that name its data belongs to. */
export const TENANT_UID_LABEL = 'tenantplane.io/tenant-uid';
/** On a namespace that holds tenants' workloads. The admission policies select by it. */
export const WORKLOADS_LABEL = 'tenantplane.io/workloads';
export const PROFILE_PIN_LABEL = 'tenantplane.io/isolation-profile';
/** On a namespace that admits only the tenants of one TenantTemplate. */
export const TEMPLATE_PIN_LABEL = 'tenantplane.io/template';
export const DELETION_PROTECTION = 'tenantplane.io/deletion-protection';
/** On both namespaces of a tenant with that annotation. An admission policy reads it. */
export const PROTECTED_LABEL = 'tenantplane.io/protected';
export const PAUSED = 'tenantplane.io/paused';
export const isPaused = ({ annotations }: Pick<ObjectMeta, 'annotations'>): boolean => annotations?.[PAUSED] === 'true';
/** A new value wakes a tenant that fell asleep by itself, and starts the idle time of one that is awake again. */
export const WAKE = 'tenantplane.io/wake';
/** A new value rotates the tenant's keys, with the overlap that the second gives. */
export const ROTATE = 'tenantplane.io/rotate';
export const ROTATE_OVERLAP = 'tenantplane.io/rotate-overlap';
export const FINALIZER = 'tenantplane.io/teardown';

/** Who the controller is to a tenant's API. */
export const CONTROLLER_USER = 'slateplane';

export type Component = DistributionName | 'control-plane' | 'etcd' | 'isolation' | 'kubeconfig';

// Names within a control-plane namespace.
export const ETCD = 'etcd';
export const API_SERVICE = 'api';
export const EXTERNAL_API_SERVICE = 'api-external';
export const KUBELET_SERVICE = 'kubelet';
export const PKI_SECRET = 'pki';
export const CERTIFICATES_SECRET = 'certificates';

/** Of an API server's pod. */
export const SERVER_PORT = 6443;
export const API_PORT = 443;
export const KUBELET_PORT = 10250;
export const TENANT_DNS_PORT = 1053;

/** The Service in the controller's namespace. */
export const EGRESS_PROXY = 'slateplane-egress-proxy';
export const EGRESS_PROXY_PORT = 3128;

export function controlPlaneNamespace({ name, namespace }: TenantName): string {
  return hostName({ name: 'cp', namespace: name, tenant: namespace });
}

export function kubeconfigSecretName(tenantName: string): string {
  return `${tenantName}-control-plane-kubeconfig`;
}

export function apiHostname(tenant: TenantName, clusterDomain: string): string {
  return `${API_SERVICE}.${controlPlaneNamespace(tenant)}.svc.${clusterDomain}`;
}

export function httpsUrl(host: string, port: number = API_PORT): string {
  return `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function ownerLabels(tenant: TenantName, component: Component): Record<string, string> {
  return { ...tenantLabels(tenant.name), [TENANT_NAMESPACE_LABEL]: tenant.namespace, [COMPONENT_LABEL]: component };
}

/** For an object in the tenant's control-plane namespace. */
export function controlPlaneMetadata(tenant: TenantName, name: string, component: Component): ObjectMeta {
  return { name, namespace: controlPlaneNamespace(tenant), labels: ownerLabels(tenant, component) };
}

/** For an object that all tenants of a namespace share. */
export function sharedMetadata(namespace: string, name: string): ObjectMeta {
  const labels = { [MANAGED_BY_LABEL]: MANAGER, [TENANT_NAMESPACE_LABEL]: namespace, [COMPONENT_LABEL]: 'isolation' };
  return { name, namespace, labels };
}
