// While a tenant with `wakeOnRequest` has no server, one more EndpointSlice leads its API's Services to the leader.
import { isIPv6 } from 'node:net';
import type { AnyObject } from '../../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, ENDPOINT_SLICES } from '../../../kube/objects/resources.ts';
import type { TenantCluster } from '../../../model/crds.ts';
import * as names from '../../../model/names.ts';
import type { Reconciler } from '../../reconciler.ts';
import type { TenantResult } from '../../result.ts';
import { hasServed } from '../../status/status.ts';
import { sleepState } from '../sleep-state.ts';
import { accountsMetadata } from './credentials.ts';

const SERVICES = [names.API_SERVICE, names.EXTERNAL_API_SERVICE];
const SERVICE_NAME = 'kubernetes.io/service-name';
const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';
/** Nothing that the reconciler watches tells of an endpoint. */
const POLL_MS = 250;

export async function divertRequests(reconciler: Reconciler, tenant: TenantCluster): Promise<TenantResult> {
  const { objects, requests } = reconciler;
  const { metadata, spec, status } = tenant;
  if (!status?.sleep || !hasServed(tenant)) return {};
  const listener =
    spec.sleep?.wakeOnRequest && (await lacksServer(reconciler, tenant)) && (await requests.listen(tenant));
  if (listener) {
    requests.diverted.set(metadata.uid, true);
    const exposed = spec.controlPlane.expose?.loadBalancer ? SERVICES : [names.API_SERVICE];
    for (const service of exposed) await objects.ensure(ENDPOINT_SLICES, slice(metadata, service, listener));
    return requests.hasReadyServer(tenant) ? { requeueAfterMs: POLL_MS } : {};
  }
  // A new leader does not know what the last one left.
  if (requests.diverted.get(metadata.uid) === false) return {};
  const thorough = { thorough: true };
  for (const service of SERVICES) await objects.remove(ENDPOINT_SLICES, sliceMetadata(metadata, service), thorough);
  await objects.remove(CONFIG_MAPS, accountsMetadata(metadata), thorough);
  requests.diverted.set(metadata.uid, false);
  return {};
}

/** The diversion ends only once the Service has a server of its own, so that no connection is refused in between. */
async function lacksServer({ host, sessions, requests }: Reconciler, tenant: TenantCluster): Promise<boolean> {
  const { metadata } = tenant;
  const state = sleepState(tenant);
  if (state === 'Asleep') return true;
  if (state === 'FallingAsleep') return sessions.of(metadata).state() === 'sleeping';
  if (state === 'Awake' && !requests.diverted.get(metadata.uid)) return false;
  if (!requests.hasReadyServer(tenant)) return true;
  const own = await host.list<{ endpoints?: { conditions?: { ready?: boolean } }[] }>(ENDPOINT_SLICES, {
    namespace: names.controlPlaneNamespace(metadata),
    labelSelector: `${SERVICE_NAME}=${names.API_SERVICE},${MANAGED_BY}!=tenantplane.io`,
  });
  return !own.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready));
}

function sliceMetadata(tenant: names.TenantName, service: string): AnyObject['metadata'] {
  const metadata = names.controlPlaneMetadata(tenant, `${service}-asleep`, 'control-plane');
  return { ...metadata, labels: { ...metadata.labels, [SERVICE_NAME]: service, [MANAGED_BY]: 'tenantplane.io' } };
}

function slice(
  tenant: names.TenantName,
  service: string,
  { address, port }: { address: string; port: number },
): AnyObject {
  return {
    metadata: sliceMetadata(tenant, service),
    addressType: isIPv6(address) ? 'IPv6' : 'IPv4',
    endpoints: [{ addresses: [address], conditions: { ready: true } }],
    ports: [{ name: 'https', port }],
  };
}
