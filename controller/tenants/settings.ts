import type { V1PodSpec } from '@kubernetes/client-node';

export type Placement = Pick<V1PodSpec, 'nodeSelector' | 'tolerations' | 'priorityClassName'>;

/** The controller's flags that concern tenants. */
export interface TenantSettings {
  /** This and the next four are an `ImageSource.setting`. */
  k3sImage: string;
  kubeApiserverImage: string;
  kubeControllerManagerImage: string;
  kubeSchedulerImage: string;
  kubeProxyImage: string;
  etcdImage: string;
  corednsImage: string;
  /** Of the pods of every control plane. */
  controlPlanePlacement?: Placement;
  /** Secrets of the controller's namespace. */
  controlPlanePullSecrets?: string[];
  /** The host's. */
  clusterDomain: string;
  /** Where control planes and tenants' DNS may send to port 53. */
  dnsEgress?: 'cluster' | 'anywhere';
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
