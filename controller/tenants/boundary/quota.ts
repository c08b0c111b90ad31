import type { AnyObject } from '../../kube/objects/kube-object.ts';
import { isLess, type Quantity, sumQuantities } from '../../kube/objects/quantity.ts';
import type { Caps, TenantCluster } from '../../model/crds.ts';
import { DEFAULT_LIMITS, DEFAULT_REQUESTS, DNS_PRIORITY_CLASS, DNS_RESOURCES } from '../../model/effective-controls.ts';
import { sharedMetadata } from '../../model/names.ts';
import { defaultsOf } from '../status/status.ts';

const NAME = 'tenantplane';
/** One that serves, and its replacement. */
const RESERVED_DNS_PODS = 2;

type CapNames = Partial<Record<keyof Caps, string[]>>;

/** What a quota calls each cap. */
const OF_PODS: CapNames = {
  cpu: ['requests.cpu', 'limits.cpu'],
  memory: ['requests.memory', 'limits.memory'],
  pods: ['pods'],
};
const OF_OBJECTS: CapNames = {
  storage: ['requests.storage'],
  objects: ['services', 'persistentvolumeclaims', 'configmaps', 'secrets'],
};

/** Makes one cap of those of a namespace's tenants. */
export type Pooling = (caps: Quantity[]) => string;

/** Where a team makes its own tenants, one more must not bring more quota. */
export const largestCap: Pooling = (caps) => sumQuantities([caps.reduce((a, b) => (isLess(a, b) ? b : a))]);

export function resourceQuota(namespace: string, tenants: TenantCluster[], pool: Pooling = sumQuantities): AnyObject {
  const spec = { hard: sharedCaps(tenants, OF_PODS, pool), scopeSelector: byDnsClass('NotIn') };
  return { metadata: sharedMetadata(namespace, NAME), spec };
}

/** A quota with a scope can count only pods. */
export function objectQuota(namespace: string, tenants: TenantCluster[], pool: Pooling = sumQuantities): AnyObject {
  return {
    metadata: sharedMetadata(namespace, `${NAME}-objects`),
    spec: { hard: sharedCaps(tenants, OF_OBJECTS, pool) },
  };
}

/**
 * A quota cannot select by label, so the tenants of a namespace pool their caps. A newcomer's defaults alone
 * put no cap on a neighbour that has none.
 */
function sharedCaps(tenants: TenantCluster[], names: CapNames, pool: Pooling): Record<string, string> {
  return Object.fromEntries(
    (Object.entries(names) as [keyof Caps, string[]][]).flatMap(([cap, keys]) => {
      const shares = tenants.flatMap((tenant) => tenant.spec.resources?.[cap] ?? defaultsOf(tenant)?.[cap] ?? []);
      const isStated = tenants.some(({ spec }) => spec.resources?.[cap] !== undefined);
      const isCapped = isStated || (shares.length > 0 && shares.length === tenants.length);
      return isCapped ? keys.map((key) => [key, pool(shares)]) : [];
    }),
  );
}

/** Room for the tenants' DNS that no other pod can take. */
export function dnsQuota(namespace: string, tenants: TenantCluster[]): AnyObject {
  const pods = tenants.length * RESERVED_DNS_PODS;
  const times = (amount: string) => sumQuantities(Array(pods).fill(amount));
  const hard = { 'limits.cpu': times(DNS_RESOURCES.limits.cpu), 'limits.memory': times(DNS_RESOURCES.limits.memory) };
  return { metadata: sharedMetadata(namespace, `${NAME}-dns`), spec: { hard, scopeSelector: byDnsClass('In') } };
}

function byDnsClass(operator: 'In' | 'NotIn'): object {
  return { matchExpressions: [{ scopeName: 'PriorityClass', operator, values: [DNS_PRIORITY_CLASS] }] };
}

export function limitRange(namespace: string): AnyObject {
  return {
    metadata: sharedMetadata(namespace, NAME),
    spec: { limits: [{ type: 'Container', default: DEFAULT_LIMITS, defaultRequest: DEFAULT_REQUESTS }] },
  };
}
