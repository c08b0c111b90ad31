import { parseDuration } from '../../shared/duration.ts';
import { kubeTime } from '../kube/objects/conditions.ts';
import { TENANT_CLUSTERS, type TenantCluster } from '../model/crds.ts';
import { DELETION_PROTECTION } from '../model/names.ts';
import { isProtected } from './protection.ts';
import type { Reconciler } from './reconciler.ts';
import type { TenantResult } from './result.ts';
import { hasServed } from './status/status.ts';

const EXPIRED = 'Expired';

export function lifetimeMs({ expiresAfter = '' }: { expiresAfter?: string }): number {
  const parsed = parseDuration(expiresAfter);
  return parsed.ok ? Math.ceil(parsed.seconds) * 1000 : Infinity;
}

/** When the tenant expires, and whether to delete it now. */
export function judgeExpiry(tenant: TenantCluster, now: number): TenantResult & { isDue: boolean } {
  const { metadata, spec, status } = tenant;
  const wanted = Date.parse(metadata.creationTimestamp ?? '') + lifetimeMs(spec);
  const announced = Date.parse(status?.expiresAt ?? '') || Infinity;
  // Admission refuses such an edit, but a host may have none.
  const isSudden = wanted <= now && wanted < announced && hasServed(tenant) && !isProtected(tenant);
  const at = isSudden ? announced : wanted;
  const isOver = at <= now;

  const condition = (holds: 'True' | 'False', reason: string, message: string) => [
    { type: EXPIRED, status: holds, reason, message },
  ];
  function conditions(): TenantResult['conditions'] {
    if (isOver && isProtected(tenant))
      return condition('True', 'DeletionProtected', `Only the annotation ${DELETION_PROTECTION} keeps it.`);
    if (isOver) return condition('True', 'Deleting', 'Its expiresAfter has passed.');
    if (isSudden)
      return condition(
        'False',
        'EditIgnored',
        'expiresAfter was changed to a time that has passed. Give a longer one.',
      );
    const wasReported = status?.conditions?.some(({ type }) => type === EXPIRED);
    return wasReported ? condition('False', 'NotYet', 'It has time left.') : [];
  }
  return {
    isDue: isOver && !isProtected(tenant) && !metadata.deletionTimestamp,
    expiry: { expiresAt: Number.isFinite(at) ? kubeTime(new Date(at)) : undefined },
    conditions: conditions(),
    requeueAfterMs: Number.isFinite(at) && !isOver ? at - now : undefined,
  };
}

/** Deletes a tenant whose time is up, be it paused, asleep or broken. */
export async function expire(
  { host, recordEvent }: Reconciler,
  tenant: TenantCluster,
): Promise<TenantResult & { isDue: boolean }> {
  const result = judgeExpiry(tenant, Date.now());
  if (!result.isDue) return result;
  // The version keeps it for an edit that has just protected it.
  const { uid, resourceVersion } = tenant.metadata;
  await host.delete(TENANT_CLUSTERS, tenant.metadata, { uid, resourceVersion });
  const message = `It was deleted ${tenant.spec.expiresAfter} after its creation.`;
  void recordEvent(tenant, { type: 'Normal', reason: EXPIRED, message });
  return result;
}
