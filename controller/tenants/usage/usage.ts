// What each tenant asks of the host, for showing its cost.
import type { KubeClient } from '../../kube/client/kube-client.ts';
import type { Claim, Container, Pod } from '../../kube/objects/core-types.ts';
import { keyOf, type ObjectMeta } from '../../kube/objects/kube-object.ts';
import { parseQuantity, type Quantity } from '../../kube/objects/quantity.ts';
import { CLAIMS, PODS } from '../../kube/objects/resources.ts';
import type { TenantCluster } from '../../model/crds.ts';
import { controlPlaneNamespace, TENANT_NAMESPACE_LABEL } from '../../model/names.ts';
import { MANAGED_BY_LABEL, MANAGER, TENANT_LABEL } from '../../model/reverse-mapping.ts';
import { secondsAsleep } from '../sleep/sleep-state.ts';

/** Cores and bytes. */
export type Requests = Record<'cpu' | 'memory' | 'storage', number>;

export const NO_REQUESTS: Readonly<Requests> = { cpu: 0, memory: 0, storage: 0 };

export function secondsAwake({ metadata, status }: TenantCluster, now: number): number {
  const age = Math.floor((now - Date.parse(metadata.creationTimestamp ?? '')) / 1000);
  return Math.max(0, age - secondsAsleep(status?.sleep, now));
}

/** By `keyOf` a tenant, the sum over its workloads and its control plane, in one namespace of the host or in all. */
export async function readRequests(host: KubeClient, namespace?: string): Promise<Map<string, Requests>> {
  const totals = new Map<string, Requests>();
  function add(metadata: ObjectMeta, resource: keyof Requests, amount: number): void {
    const key = ownerOf(metadata);
    const total = totals.get(key) ?? { ...NO_REQUESTS };
    total[resource] += amount;
    totals.set(key, total);
  }
  const selection = { namespace, labelSelector: `${MANAGED_BY_LABEL}=${MANAGER},${TENANT_LABEL}` };
  const fieldSelector = 'status.phase!=Succeeded,status.phase!=Failed';
  for await (const { items } of host.pages<Pod>(PODS, { ...selection, fieldSelector })) {
    for (const pod of items) {
      for (const resource of ['cpu', 'memory'] as const) add(pod.metadata, resource, podRequest(pod, resource));
    }
  }
  for await (const { items } of host.pages<Claim>(CLAIMS, selection)) {
    for (const { metadata, spec } of items) add(metadata, 'storage', amountOf(spec.resources?.requests?.storage));
  }
  return totals;
}

function ownerOf({ namespace, labels = {} }: ObjectMeta): string {
  const tenant = { name: labels[TENANT_LABEL] ?? '', namespace: labels[TENANT_NAMESPACE_LABEL] ?? '' };
  return keyOf(controlPlaneNamespace(tenant) === namespace ? tenant : { name: tenant.name, namespace });
}

/** As the scheduler counts it: an init container runs beside only the sidecars before it. */
export function podRequest({ spec }: Pick<Pod, 'spec'>, resource: 'cpu' | 'memory'): number {
  const of = ({ resources }: Pick<Container, 'resources'>) => amountOf(resources?.requests?.[resource]);
  let [sidecars, starting] = [0, 0];
  for (const container of spec.initContainers ?? []) {
    starting = Math.max(starting, sidecars + of(container));
    if (container.restartPolicy === 'Always') sidecars += of(container);
  }
  const running = spec.containers.reduce((sum, container) => sum + of(container), sidecars);
  return (of(spec) || Math.max(starting, running)) + amountOf(spec.overhead?.[resource]);
}

function amountOf(quantity: Quantity = 0): number {
  return Number(parseQuantity(quantity) ?? 0n) / 1e9;
}
