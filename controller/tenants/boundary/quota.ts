import type { AnyObject } from '../../kube/kube-object.ts';
import { sumQuantities } from '../../kube/quantity.ts';
import type { TenantCluster } from '../../model/crds.ts';
import { DEFAULT_LIMITS, DEFAULT_REQUESTS } from '../../model/effective-controls.ts';
import { sharedMetadata } from '../../model/names.ts';

const NAME = 'tenantplane';

/** A quota cannot select pods by label, so the tenants of a namespace share one. One that states nothing adds nothing. */
export function resourceQuota(namespace: string, tenants: TenantCluster[]): AnyObject {
  const hard: Record<string, string> = {};
  for (const name of ['cpu', 'memory'] as const) {
    const shares = tenants.flatMap(({ spec }) => spec.resources?.[name] ?? []);
    if (shares.length === 0) continue;
    for (const side of ['requests', 'limits']) hard[`${side}.${name}`] = sumQuantities(shares);
  }
  return { metadata: sharedMetadata(namespace, NAME), spec: { hard } };
}

export function limitRange(namespace: string): AnyObject {
  return {
    metadata: sharedMetadata(namespace, NAME),
    spec: { limits: [{ type: 'Container', default: DEFAULT_LIMITS, defaultRequest: DEFAULT_REQUESTS }] },
  };
}
