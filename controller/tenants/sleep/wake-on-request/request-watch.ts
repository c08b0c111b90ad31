// The leader's listeners, one for each tenant with `wakeOnRequest` that has slept.
import { linkedAbortController, pause } from '../../../kube/loops/abort.ts';
import { isPodReady, type Pod, type Service } from '../../../kube/objects/core-types.ts';
import { keyOf } from '../../../kube/objects/kube-object.ts';
import { PODS, SERVICES } from '../../../kube/objects/resources.ts';
import { CallError } from '../../../kubelet/relay.ts';
import { distributionOf, TENANT_CLUSTERS, type TenantCluster } from '../../../model/crds.ts';
import * as names from '../../../model/names.ts';
import type { ControllerContext } from '../../../runtime/controller-context.ts';
import { apiHostsOf, balancerAddressesOf } from '../../control-plane/api-addresses.ts';
import type { HostCache } from '../../host-cache.ts';
import type { RequestWatch } from '../../reconciler.ts';
import { isAsleepOrFalling } from '../sleep-state.ts';
import { readCredentials, type User } from './credentials.ts';
import { listenForRequests } from './listener.ts';

const POLL_MS = 100;
const PATIENCE_MS = 300_000;

export interface RequestWatchOptions {
  cache: HostCache;
  /** Of the controller's pod. */
  address: string | undefined;
  clusterDomain: string;
  /** Asks for a reconcile. */
  wake(namespace: string): void;
}

export function startRequestWatch(
  { host, signal, log }: ControllerContext,
  { cache, address, clusterDomain, wake }: RequestWatchOptions,
): RequestWatch {
  /** Both by uid. */
  const listeners = new Map<string, { port: number; stopper: AbortController }>();
  const waiting = new Map<string, number>();
  const diverted = new Map<string, boolean>();

  function latest({ metadata }: TenantCluster): TenantCluster | undefined {
    const found = cache.get<TenantCluster>(TENANT_CLUSTERS, metadata);
    return found?.metadata.uid === metadata.uid ? found : undefined;
  }

  function readyServer(tenant: TenantCluster): string | undefined {
    if (isAsleepOrFalling(tenant)) return undefined;
    return cache
      .list<Pod>(PODS, names.controlPlaneNamespace(tenant.metadata))
      .filter(({ metadata }) => metadata.labels?.[names.COMPONENT_LABEL] === distributionOf(tenant))
      .find(isPodReady)?.status?.podIP;
  }

  async function awaitServer(asked: TenantCluster, user: User | undefined, isGone: () => boolean) {
    const { uid, namespace } = asked.metadata;
    const deadline = performance.now() + PATIENCE_MS;
    for (let isFirst = true; ; isFirst = false) {
      const tenant = latest(asked);
      if (!tenant || isGone() || signal.aborted) throw new CallError(503, 'The tenant has gone.');
      const server = readyServer(tenant);
      if (server) return { host: server, port: names.SERVER_PORT };
      const obstacle = user?.name === names.CONTROLLER_USER ? 'No server is up.' : obstacleTo(tenant);
      if (obstacle) throw new CallError(503, obstacle);
      if (performance.now() > deadline)
        throw new CallError(504, `The tenant is not awake yet. See the status of ${keyOf(asked.metadata)}.`);

      waiting.set(uid, (waiting.get(uid) ?? 0) + 1);
      if (isFirst) wake(namespace);
      await pause(POLL_MS, signal);
      waiting.set(uid, (waiting.get(uid) ?? 1) - 1);
    }
  }

  function apiHosts(tenant: TenantCluster): [string, ...string[]] {
    const service = (name: string) =>
      cache.get<Service>(SERVICES, { namespace: names.controlPlaneNamespace(tenant.metadata), name });
    const apiIP = service(names.API_SERVICE)?.spec.clusterIP ?? '127.0.0.1';
    return apiHostsOf(tenant, {
      clusterDomain,
      apiIP,
      addresses: balancerAddressesOf(service(names.EXTERNAL_API_SERVICE)),
    });
  }

  return {
    diverted,
    hasWaiting: ({ metadata }) => Boolean(waiting.get(metadata.uid)),
    hasReadyServer: (tenant) => readyServer(tenant) !== undefined,
    async listen(tenant) {
      const { metadata } = tenant;
      if (!address) return undefined;
      let listener = listeners.get(metadata.uid);
      if (!listener) {
        const stopper = linkedAbortController(signal);
        const port = await listenForRequests({
          host: address,
          signal: stopper.signal,
          log: log.child({ tenant: keyOf(metadata) }),
          apiHosts: () => apiHosts(latest(tenant) ?? tenant),
          readCredentials: () => readCredentials(host, metadata),
          awaitServer: (user, isGone) => awaitServer(tenant, user, isGone),
        });
        listener = { port, stopper };
        listeners.set(metadata.uid, listener);
      }
      return { address, port: listener.port };
    },
    noteTenant(tenant) {
      const { uid } = tenant.metadata;
      if (latest(tenant)) return;
      listeners.get(uid)?.stopper.abort();
      for (const map of [listeners, waiting, diverted]) map.delete(uid);
    },
  };
}

function obstacleTo({ metadata, spec }: TenantCluster): string | undefined {
  const command = `slateplane tenant wake ${metadata.name} -n ${metadata.namespace}`;
  if (names.isPaused(metadata)) return 'The tenant is paused, so it does not wake.';
  if (spec.sleep?.asleep) return `The tenant's sleep.asleep is true, so a request does not wake it. Run: ${command}`;
  return spec.sleep?.wakeOnRequest ? undefined : `The tenant is asleep. Run: ${command}`;
}
