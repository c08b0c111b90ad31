import { isDeepStrictEqual } from 'node:util';
import { type NewCondition, withCondition } from '../../kube/objects/conditions.ts';
import type { TenantCluster, TenantClusterStatus, TenantDefaults } from '../../model/crds.ts';
import { TENANT_CLUSTERS } from '../../model/crds.ts';
import { modeInForce } from '../../model/modes.ts';
import type { Reconciler } from '../reconciler.ts';
import type { TenantResult } from '../result.ts';

/** Every tenant has these conditions. It gets others once they are found. */
const TYPES = [
  'Ready',
  'Synced',
  'ModeSupported',
  'IsolationEnforced',
  'SyncSupported',
  'AdmissionHardening',
  'ControllerRBACScoped',
  'NetworkEnforced',
];

const ROUTINE_REASONS = [
  ...['Serving', 'Starting', 'Updating', 'Deleting', 'Paused'],
  ...['FallingAsleep', 'Idle', 'Requested', 'Waking'],
];

export function nextStatus(
  { metadata, spec, status = {} }: TenantCluster,
  result: TenantResult,
  now?: Date,
): TenantClusterStatus {
  const { health, endpoints } = result;
  const found = [...(result.conditions ?? [])];
  if (health) {
    const { phase, reason, message } = health;
    found.push({ type: 'Ready', status: phase === 'Ready' ? 'True' : 'False', reason, message });
  }

  let conditions = status.conditions ?? [];
  for (const type of new Set([...TYPES, ...found.map((condition) => condition.type)])) {
    const unchecked: NewCondition = {
      type,
      status: 'Unknown',
      reason: 'NotChecked',
      message: 'See the Ready condition.',
    };
    const next = found.findLast((condition) => condition.type === type);
    if (next || !conditions.some((condition) => condition.type === type)) {
      conditions = withCondition(conditions, { ...(next ?? unchecked), observedGeneration: metadata.generation }, now);
    }
  }
  const phase = health?.phase ?? status.phase ?? 'Pending';
  const mode = modeInForce({ spec, status });
  return JSON.parse(
    JSON.stringify({
      ...status,
      ...endpoints,
      ...result.expiry,
      ...('rotation' in result && { rotation: result.rotation }),
      observedGeneration: metadata.generation,
      phase,
      mode,
      defaults: defaultsOf({ status }),
      conditions,
    }),
  );
}

/** Writes the status if it has changed, and an Event when the tenant turns Ready or meets a fault. */
export async function reportStatus(
  { host, recordEvent }: Reconciler,
  tenant: TenantCluster,
  result: TenantResult,
): Promise<void> {
  const status = nextStatus(tenant, result);
  if (isDeepStrictEqual(status, tenant.status)) return;
  const patch = [
    { op: 'test', path: '/metadata/uid', value: tenant.metadata.uid },
    { op: 'add', path: '/status', value: status },
  ];
  await host.patch(TENANT_CLUSTERS, tenant.metadata, patch, { type: 'json', subresource: 'status' });

  const { health } = result;
  if (!health || health.reason === readyReason(tenant)) return;
  const isRoutine = ROUTINE_REASONS.includes(health.reason);
  void recordEvent(tenant, { type: isRoutine ? 'Normal' : 'Warning', reason: health.reason, message: health.message });
}

export function readyReason({ status }: TenantCluster): string | undefined {
  return status?.conditions?.find(({ type }) => type === 'Ready')?.reason;
}

/** The endpoint is set when a tenant is first Ready, and stays. */
export function hasServed({ status }: Pick<TenantCluster, 'status'>): boolean {
  return status?.endpoint !== undefined;
}

const DEFAULTS: TenantDefaults = {
  cpu: '32',
  memory: '64Gi',
  storage: '500Gi',
  pods: 500,
  objects: 5000,
  maxDrainDelay: '1h',
};

/** A tenant keeps those that it first served with, or its lack of any, so that no upgrade caps what already runs. */
export function defaultsOf(tenant: Pick<TenantCluster, 'status'>): TenantDefaults | undefined {
  return tenant.status?.defaults ?? (hasServed(tenant) ? undefined : DEFAULTS);
}
