import type { KubeClient } from '../kube/client/kube-client.ts';
import type { MemoryBudget } from '../kube/loops/memory-budget.ts';
import type { NewCondition } from '../kube/objects/conditions.ts';
import type { Controls, ModeName, SyncPolicySpec } from './crds.ts';
import type { PrivateNodes } from './modes.ts';
import type { NetworkRules } from './network-rules.ts';

/** Which TenantCluster. Its namespace is where the mirrors land. */
export interface TenantIdentity {
  name: string;
  namespace: string;
  uid: string;
}

/** What the sync must know of a tenant whose API is up. All but `api` is plain data, compared by value. */
export interface SyncedTenant extends TenantIdentity {
  /** An admin of the tenant's API. The caller owns and closes it; handing over another client restarts the sync. */
  api: KubeClient;
  /** The mode in force. */
  mode: ModeName;
  /** Present in mode `private`. */
  privateNodes?: PrivateNodes;
  controls: Controls;
  policy: SyncPolicySpec;
  /** `sleep.wakeOn` names a task. */
  wakesOnWork?: boolean;
  /** Why no new pod may start, if none may. */
  podHold?: string;
  /** All that the profile leaves open to the tenant's pods. */
  networkLimits: NetworkRules;
  /** Where the egress proxy runs. */
  controllerNamespace: string;
  /** The range that the tenant's API gives Service addresses from. */
  serviceCIDR: string;
  /** The host's ranges. Empty if they are not known. */
  hostServiceCIDRs: string[];
  /** Where the tenant's pods reach its API: the cluster IP and port of its Service on the host. */
  apiService: { ip: string; port: number };
  /** PEM, of two authorities each during a rotation. Its API serves under `serverCA`, and calls kubelets under `clientCA`. */
  authorities: { serverCA: { cert: string }; clientCA: { cert: string } };
  /** The key set that signs its tokens. Those of another are renewed. */
  signingKeySet: string;
}

export interface RemainingPod {
  /** On the host. */
  name: string;
  /** Its grace period ended a while ago. */
  isStuck: boolean;
}

/** The sync of one tenant, as its session sees it. */
export interface TenantSync {
  /** Starts the sync, or restarts it if the description differs from the last. Returns at once. */
  run(tenant: SyncedTenant): void;
  /** `Synced`, `SyncSupported` and those of background tasks, or undefined while the sync does not run. */
  conditions(): NewCondition[] | undefined;
  /** Stops the sync and leaves the mirrors. */
  stop(): Promise<void>;
  /**
   * Stops the sync and deletes the mirrors of pods, for a sleep. Call again until it gives none.
   * It calls `connect` only if a pod has finished, to tell the tenant.
   */
  stopPods(connect: () => Promise<KubeClient | undefined>): Promise<RemainingPod[]>;
  /** After a sleep, and before the sync runs again: has the pods that lost their mirrors get new ones. */
  resumePods(api: KubeClient): Promise<void>;
  /**
   * Stops the sync and deletes all that it made on the host, without the tenant's API.
   * Gives what is still terminating, as `Kind/name`: call again until that is empty.
   */
  tearDown(): Promise<string[]>;
}

/** What a session gives its sync. */
export interface SyncOwner {
  tenant: TenantIdentity;
  budget: MemoryBudget;
  /** Called when the sync's conditions have changed. */
  onChange(): void;
}

export type CreateSync = (owner: SyncOwner) => TenantSync;

/** The condition that the sync reports of a tenant whose pods it runs. */
export const DNS_AVAILABLE = 'DNSAvailable';
