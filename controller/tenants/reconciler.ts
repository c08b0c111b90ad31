import type { TenantCluster, TenantTemplate } from '../model/crds.ts';
import type { ControllerContext } from '../runtime/controller-context.ts';
import type { AdmissionChecks } from './boundary/admission-checks.ts';
import type { NetworkCheck } from './boundary/network-check.ts';
import type { RestartPacer } from './control-plane/rollout.ts';
import type { HostCache } from './host-cache.ts';
import type { OwnedObjects } from './owned-objects.ts';
import type { TenantSessions } from './session/session.ts';
import type { Installation } from './settings.ts';
import type { WorkWatch } from './sleep/work-watch.ts';

/** Takes the requests to the APIs of sleeping tenants. */
export interface RequestWatch {
  /** Where the tenant's are taken. Undefined if the controller does not run in a pod. */
  listen(tenant: TenantCluster): Promise<{ address: string; port: number } | undefined>;
  /** By uid, whether a tenant's Services lead there, as far as this leader knows. */
  diverted: Map<string, boolean>;
  hasWaiting(tenant: TenantCluster): boolean;
  hasReadyServer(tenant: TenantCluster): boolean;
  /** Call it for each tenant that changes or goes. */
  noteTenant(tenant: TenantCluster): void;
}

/** What the steps of a tenant's reconcile work with, for one term as leader. */
export interface Reconciler extends Pick<ControllerContext, 'host' | 'connect' | 'recordEvent' | 'log' | 'shared'> {
  installation: Installation;
  cache: HostCache;
  objects: OwnedObjects;
  sessions: TenantSessions;
  admission: AdmissionChecks;
  network: NetworkCheck;
  pacer: RestartPacer;
  work: WorkWatch;
  requests: RequestWatch;
  templateNamed(name: string): TenantTemplate | undefined;
  /** The host's Service ranges, or none if they cannot be told. It may probe in `namespace`. */
  hostServiceCIDRs(namespace: string): Promise<string[]>;
}
