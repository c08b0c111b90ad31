import type { TenantObjectName } from './host-name.ts';

export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const MANAGER = 'tenantplane';
export const TENANT_LABEL = 'tenantplane.io/tenant';
export const KIND_LABEL = 'tenantplane.io/kind';
/** Both a label, sanitized, and an annotation, verbatim. */
export const VIRTUAL_NAMESPACE = 'tenantplane.io/virtual-namespace';
export const VIRTUAL_NAME = 'tenantplane.io/virtual-name';
/** Tells a tenant's object from an earlier one of the same name. */
export const VIRTUAL_UID = 'tenantplane.io/virtual-uid';
export const IMPORT = 'tenantplane.io/import';
/** On an object that the sync keeps in a tenant, such as its DNS: the hash of what was applied. */
export const APPLIED = 'tenantplane.io/applied';

export interface ObjectLabels {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** The labels and annotations that lead from a host object back to the tenant's. */
export function reverseMapping(object: TenantObjectName, kind: string): Required<ObjectLabels> {
  return {
    labels: { ...namespaceLabels(object.tenant, object.namespace), [KIND_LABEL]: labelValue(kind) },
    annotations: { [VIRTUAL_NAMESPACE]: object.namespace, [VIRTUAL_NAME]: object.name },
  };
}

/** Selects everything on the host that came from one tenant. */
export function tenantLabels(tenant: string): Record<string, string> {
  return { [MANAGED_BY_LABEL]: MANAGER, [TENANT_LABEL]: labelValue(tenant) };
}

export function tenantSelector(tenant: string): string {
  return Object.entries(tenantLabels(tenant))
    .map(([key, value]) => `${key}=${value}`)
    .join();
}

/** Selects everything on the host that came from one namespace of one tenant. */
export function namespaceLabels(tenant: string, namespace: string): Record<string, string> {
  return { ...tenantLabels(tenant), [VIRTUAL_NAMESPACE]: labelValue(namespace) };
}

/** The object of this tenant and kind that a host object maps back to. Without one, the host object is foreign. */
export function mapsBackTo(metadata: ObjectLabels, tenant: string, kind: string): TenantObjectName | undefined {
  const { labels = {}, annotations = {} } = metadata;
  const namespace = annotations[VIRTUAL_NAMESPACE];
  const name = annotations[VIRTUAL_NAME];
  const isOurs =
    labels[MANAGED_BY_LABEL] === MANAGER &&
    labels[TENANT_LABEL] === labelValue(tenant) &&
    labels[KIND_LABEL]?.toLowerCase() === labelValue(kind).toLowerCase();
  return isOurs && namespace && name ? { tenant, namespace, name } : undefined;
}

/** An admin asks for an import with a label or with an annotation. */
export function isImported({ labels, annotations }: ObjectLabels): boolean {
  return labels?.[IMPORT] === 'true' || annotations?.[IMPORT] === 'true';
}

/** Keys that only the controller and the host's admins may set on a host object. */
export function isReservedKey(key: string): boolean {
  return key === MANAGED_BY_LABEL || /^([^/]+\.)?tenantplane\.io\//.test(key);
}

function labelValue(text: string): string {
  return text
    .replace(/[^\w.-]/g, '-')
    .slice(0, 63)
    .replace(/^[^a-z0-9]+|[^a-z0-9]+$/gi, '');
}
