// Where a tenant stands between awake and asleep. Each change is written to its status before it is acted on, so a
// controller that is killed at any step goes on from there.
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { kubeTime } from '../../kube/objects/conditions.ts';
import { type SleepStatus, TENANT_CLUSTERS, type TenantCluster } from '../../model/crds.ts';
import { WAKE } from '../../model/names.ts';

export function sleepState({ status }: TenantCluster): SleepStatus['state'] {
  return status?.sleep?.state ?? 'Awake';
}

export function isAsleepOrFalling(tenant: TenantCluster): boolean {
  return ['FallingAsleep', 'Asleep'].includes(sleepState(tenant));
}

export function withState(
  current: SleepStatus | undefined,
  state: SleepStatus['state'],
  cause: SleepStatus['cause'] = current?.cause,
): SleepStatus {
  const wakeAt = cause === 'Idle' && state !== 'Awake' ? current?.wakeAt : undefined;
  if (state === current?.state) return { ...current, cause, wakeAt };
  const slept = current?.state === 'Asleep' && { secondsAsleep: secondsAsleep(current, Date.now()) };
  return { ...current, ...slept, state, cause, wakeAt, since: kubeTime() };
}

/** With the present sleep. */
export function secondsAsleep(sleep: SleepStatus | undefined, now: number): number {
  const present = sleep?.state === 'Asleep' && sleep.since ? Math.floor((now - Date.parse(sleep.since)) / 1000) : 0;
  return (sleep?.secondsAsleep ?? 0) + Math.max(0, present);
}

/** What the spec, the wake annotation, ready work, a waiting request and the clock make of it. Undefined for a tenant that never had `spec.sleep`. */
export function nextSleep(tenant: TenantCluster, hasWork: boolean, hasRequest = false): SleepStatus | undefined {
  const { metadata, spec, status } = tenant;
  if (!spec.sleep && !status?.sleep) return undefined;
  const wakeRequest = metadata.annotations?.[WAKE] ?? status?.sleep?.wakeRequest;
  const current: SleepStatus = { state: 'Awake', ...status?.sleep, wakeRequest };

  if (spec.sleep?.asleep) {
    return withState(current, isAsleepOrFalling(tenant) ? current.state : 'FallingAsleep', 'Requested');
  }
  if (!isAsleepOrFalling(tenant)) return current;
  const mayStay = current.cause === 'Idle' && spec.sleep?.afterIdle && wakeRequest === status?.sleep?.wakeRequest;
  if (!mayStay || hasRequest) return withState(current, 'Waking', 'Requested');
  if (hasWork) return withState(current, 'Waking', 'Work');
  return Date.parse(current.wakeAt ?? '') <= Date.now() ? withState(current, 'Waking', 'Schedule') : current;
}

/** Writes it if it has changed, also to `tenant`. */
export async function recordSleep(host: KubeClient, tenant: TenantCluster, next: SleepStatus): Promise<void> {
  const sleep = JSON.parse(JSON.stringify(next));
  if (isDeepStrictEqual(sleep, tenant.status?.sleep)) return;
  const patch = { metadata: { uid: tenant.metadata.uid }, status: { sleep: { wakeAt: null, ...sleep } } };
  await host.patch(TENANT_CLUSTERS, tenant.metadata, patch, { subresource: 'status' });
  tenant.status = { ...tenant.status, sleep };
}
