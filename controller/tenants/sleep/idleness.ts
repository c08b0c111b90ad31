import { messageOf } from '../../../shared/message-of.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import type { TenantCluster } from '../../model/crds.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import type { Reconciler } from '../reconciler.ts';
import type { TenantResult } from '../result.ts';
import { isRotating } from '../rotation/request.ts';
import { apiAddress } from '../session/keep-identities.ts';
import { afterIdleMs, markedActiveUntil } from './activity-mark.ts';
import { activityWebhook } from './activity-webhook.ts';
import { judgeSleep } from './interruptions.ts';
import { recordSleep, withState } from './sleep-state.ts';
import { noteAccounts } from './wake-on-request/credentials.ts';

const RETRY_MS = 5000;
/** Nothing announces that what a sleep would interrupt has ended. */
const OBSTACLE_POLL_MS = 60_000;
const API_TIMEOUT_MS = 10_000;

/** Has a tenant that serves fall asleep if it has been idle, and otherwise looks again when it could be. */
export async function sleepIfIdle(
  reconciler: Reconciler,
  tenant: TenantCluster,
  plane: ControlPlane,
  { health, conditions }: TenantResult,
): Promise<TenantResult> {
  const { host, sessions, work, log } = reconciler;
  const { metadata, status } = tenant;
  if (!status?.sleep || health?.phase !== 'Ready') return {};
  const periodMs = afterIdleMs(tenant);
  const webhook = periodMs === undefined ? undefined : activityWebhook(metadata, plane.pki);
  const activity = sessions.of(metadata).watchActivity(webhook);
  if (periodMs === undefined) return {};
  // Asleep, it could not refuse the old credentials when their time is up.
  if (isRotating(conditions))
    return { health: { ...health, message: `${health.message} It stays awake: its keys are being rotated.` } };

  // An edit of the spec, a request to wake, and the end of a pause or a fault each start the time again.
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  activity.noteIfChanged(JSON.stringify([metadata.generation, status.sleep, ready?.status, ready?.lastTransitionTime]));
  const leftAfter = (lastActive: number) => lastActive + periodMs - Date.now();
  let leftMs = leftAfter(activity.lastActive());
  let wakeAt: string | undefined;
  try {
    if (leftMs <= 0) leftMs = leftAfter(await markedActiveUntil(host, metadata));
    if (leftMs <= 0) leftMs = leftAfter(await work.lastActive(tenant, periodMs));
    if (leftMs <= 0) {
      const api = sessions
        .of(metadata)
        .connect(apiAddress(plane))
        .api.scoped({ signal: AbortSignal.timeout(API_TIMEOUT_MS) });
      const verdict = await judgeSleep(host, api, tenant);
      if (verdict.obstacle !== undefined) {
        const message = `${health.message} It stays awake: ${verdict.obstacle}`;
        return { health: { ...health, message }, requeueAfterMs: Math.min(periodMs, OBSTACLE_POLL_MS) };
      }
      leftMs = leftAfter(verdict.lastPodEnded);
      wakeAt = verdict.wakeAt;
      if (leftMs <= 0 && tenant.spec.sleep?.wakeOnRequest) await noteAccounts(host, api, metadata);
    }
  } catch (error) {
    log.warn('A tenant stays awake, since it may not be idle', { tenant: keyOf(metadata), error: messageOf(error) });
    leftMs = RETRY_MS;
  }
  if (leftMs > 0) return { requeueAfterMs: leftMs };
  await recordSleep(host, tenant, { ...withState(status.sleep, 'FallingAsleep', 'Idle'), wakeAt });
  return {};
}
