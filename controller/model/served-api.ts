// An API group that the controller serves in tenants, through their API servers' aggregation layer.
import type { V1APIResource, V1LabelSelector } from '@kubernetes/client-node';
import { controlPlaneNamespace, type TenantName } from './names.ts';
import type { SyncedTenant } from './synced-tenant.ts';

/** A `get` or a `list`. The tenant's API server has authenticated its user, and checked RBAC. */
export interface ApiRead {
  tenant: TenantName;
  /** Absent for all namespaces, and for a cluster-scoped resource. */
  namespace?: string;
  /** The plural. It may be one that `resources` does not list. */
  resource: string;
  labelSelector: V1LabelSelector;
}

/** What a list holds. One without `metadata.name` cannot be asked for by name. */
export interface ApiItem {
  metadata?: { name: string; namespace?: string };
}

export interface ServedApi {
  group: string;
  version: string;
  /** For discovery. The tenant's roles `view`, `edit` and `admin` may read them. */
  resources: V1APIResource[];
  /** Whether this tenant gets the API. */
  isOffered(tenant: SyncedTenant): boolean;
  /** Runs on any replica, leading or not. Undefined if there is no such resource. */
  list(read: ApiRead): Promise<{ kind: string; items: ApiItem[] } | undefined>;
}

/** Thrown by `list`, for a failure whose message the tenant's user may read. Other errors are only logged. */
export class ApiUnavailable extends Error {}

/**
 * The Service, in the tenant, that its APIServices name. An API server greets such a backend as `NAME.NAMESPACE.svc`,
 * so the name has to say which tenant is calling.
 */
export function servedApiService(tenant: TenantName): { name: string; namespace: string } {
  return { name: controlPlaneNamespace(tenant), namespace: 'kube-system' };
}
