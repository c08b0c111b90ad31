import type { KubeClient } from '../../../../controller/kube/client/kube-client.ts';
import type { AnyObject } from '../../../../controller/kube/objects/kube-object.ts';
import type {
  Controls,
  IsolationProfileSpec,
  SyncDirection,
  SyncPolicySpec,
} from '../../../../controller/model/crds.ts';
import { effectiveControls } from '../../../../controller/model/effective-controls.ts';
import type { SyncedTenant, TenantIdentity } from '../../../../controller/model/synced-tenant.ts';
import type { SyncExtensions } from '../../../../controller/sync/engine/run-sync.ts';
import { EXTENSIONS } from '../../../../controller/sync/kinds/index.ts';
import { findKindRules } from '../../../../controller/sync/plan/refused-kinds.ts';

export interface Settings extends Partial<SyncPolicySpec> {
  apiFairness?: Controls['apiFairness'];
  controls?: IsolationProfileSpec['controls'];
  podHold?: string;
}

export function entry({ apiVersion, kind }: { apiVersion: string; kind: string }, direction: SyncDirection = 'toHost') {
  return { apiVersion, kind, direction };
}

export function syncedTenant(identity: TenantIdentity, api: KubeClient, settings: Settings): SyncedTenant {
  const { apiFairness = 'none', controls, podHold, ...policy } = settings;
  return {
    ...identity,
    api,
    mode: 'shared',
    podHold,
    controls: effectiveControls({ level: 'baseline', controls: { apiFairness, ...controls } }),
    policy: {
      conflictPolicy: 'manual',
      driftDetection: { enabled: false, interval: '30s' },
      explain: { recordDecisions: true, retain: 100 },
      resources: [entry({ apiVersion: 'v1', kind: 'ConfigMap' })],
      ...policy,
    },
    networkLimits: { ingress: [{}], egress: [{}] },
    controllerNamespace: 'system',
    serviceCIDR: '10.96.0.0/16',
    hostServiceCIDRs: [],
    apiService: { ip: '10.96.0.2', port: 443 },
    authorities: { serverCA: { cert: '' }, clientCA: { cert: '' } },
    signingKeySet: 'unnamed',
  };
}

const KINDS = [
  ...['ConfigMap', 'Secret', 'Service', 'Pod', 'PersistentVolumeClaim'].map((kind) => ({ apiVersion: 'v1', kind })),
  ...['Widget', 'Gadget', 'Gizmo', 'Service'].map((kind) => ({ apiVersion: 'example.com/v1', kind })),
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
  ...['Ingress', 'NetworkPolicy'].map((kind) => ({ apiVersion: 'networking.k8s.io/v1', kind })),
];

/** The product's rules, blind to the namespaces of other tests, so that all can share one tenant API server. */
export function extensionsFor(namespace: string): SyncExtensions {
  const includes = ({ metadata }: AnyObject) => {
    const isOwn = metadata.namespace?.endsWith(namespace) && metadata.name !== 'kube-root-ca.crt';
    return isOwn ? undefined : false;
  };
  const kinds = KINDS.map((type) => ({ ...type, ...findKindRules(EXTENSIONS.kinds, type), includes }));
  return { ...EXTENSIONS, kinds, backgroundTasks: [] };
}
