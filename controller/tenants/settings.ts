/** The controller's flags that concern tenants. */
export interface TenantSettings {
  /** See `k3sImageFor`. */
  k3sImage: string;
  etcdImage: string;
  corednsImage: string;
  /** The host's. */
  clusterDomain: string;
  /** The host's Service range, for a host that does not reveal it. */
  serviceCidr?: string;
  /** How many control planes may restart at once for a change that their own spec did not ask for. */
  restartConcurrency: number;
  /** Each tenant's memory budget. */
  syncCacheMib?: number;
}

/** What the manifests need to know of this installation. */
export interface Installation extends TenantSettings {
  /** The controller's own. */
  namespace: string;
  /** The addresses of the host's DNS, as its pods see it. */
  resolvers: string[];
}
