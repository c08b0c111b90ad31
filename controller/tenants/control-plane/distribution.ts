// What differs between the programs that can serve a tenant's API.
import type { Credentials } from '../../kube/client/credentials.ts';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import type { StatefulSet } from '../../kube/objects/core-types.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import type { SecretData } from '../../kube/objects/secret-data.ts';
import type { AuditLevel, TenantCluster } from '../../model/crds.ts';
import { ENCRYPTION_FILE } from '../pki/encryption.ts';
import type { KeyPlan } from '../pki/keys.ts';
import type { TenantSettings } from '../settings.ts';
import { auditPolicyFile } from './audit-policy.ts';

export interface ApiServerPlan {
  /** Such as `v1.34`. */
  version: string;
  serviceCIDR: string;
  limits: Record<string, string>;
  /** Names and addresses for the API's certificate. */
  hosts: string[];
  /** Present if machines join this API. The control plane then does the jobs that are otherwise the host's. */
  privateNodes?: { podCIDR: string };
  /** Empty for sqlite. */
  etcdEndpoints: string[];
  /** The servers have not started yet, and neither has their etcd. */
  awaitsEtcd: boolean;
  /** Changes when the tenant's certificates are renewed. */
  certificatesDigest: string;
  /** The ids of the key sets that it accepts, first the one that it uses. */
  keySets: string[];
  /** Absent for the servers of release 0.2, which neither audit nor encrypt, and accept one key set. */
  security?: Security;
}

export interface Security {
  audit: AuditLevel;
}

export interface RunningServers {
  /** As the controller. */
  api: KubeClient;
  callAs(credentials: Credentials, call: (api: KubeClient) => Promise<unknown>): Promise<void>;
  signal: AbortSignal;
}

export interface Distribution {
  /** What it needs in the tenant's Secrets, besides what every tenant has. */
  keys(hosts: string[], hasPrivateNodes: boolean): KeyPlan;
  /** Its servers, named as the distribution is. The API server is the first container, on SERVER_PORT. */
  statefulSet(tenant: TenantCluster, plan: ApiServerPlan, settings: TenantSettings): StatefulSet;
  /** Whether it makes this object in the tenant for itself, beyond what any API server does. */
  isOwnObject(object: KubeObject): boolean;
  /** Has the servers start with these keys next time, where it is not enough that they are in the Secret. */
  handOverKeys?(pki: SecretData, servers: RunningServers): Promise<void>;
}

/** Those of the certificates Secret that `securityFlags` names. */
export function securityFiles({ audit }: Security): string[] {
  return audit === 'None' ? [ENCRYPTION_FILE] : [ENCRYPTION_FILE, auditPolicyFile(audit)];
}

/** Flags of kube-apiserver, without their dashes. */
export function securityFlags({ audit }: Security, folder: string): string[] {
  const auditFlags =
    audit === 'None' ? [] : [`audit-policy-file=${folder}/${auditPolicyFile(audit)}`, 'audit-log-path=-'];
  return [`encryption-provider-config=${folder}/${ENCRYPTION_FILE}`, ...auditFlags];
}

/** The host does these controllers' jobs, and the sync reports their results. */
export const HOST_CONTROLLERS: string[] = [
  'nodeipam',
  'nodelifecycle',
  'persistentvolume-binder',
  'attachdetach',
  'persistentvolume-expander',
  'ttl',
];

/** The value of a controller manager's `--controllers`. */
export function allControllersBut(names: string[]): string {
  return ['*', ...names.map((name) => `-${name}`)].join(',');
}

/** Flags of kube-apiserver, without their dashes, that the sync and the kubelet endpoint rely on. */
export const SHARED_MODE_FLAGS: string[] = [
  'endpoint-reconciler-type=none',
  // Only a host name is sent as SNI, which is how the kubelet endpoint tells tenants apart.
  'kubelet-preferred-address-types=Hostname',
];
