import { getServers } from 'node:dns';
import { isIP } from 'node:net';
import { Gauge } from 'prom-client';
import { messageOf } from '../../shared/message-of.ts';
import { registry } from '../../shared/metrics.ts';
import { IDENTITIES_PUBLISHED } from '../identities/tenant-identities.ts';
import { untilAborted } from '../kube/loops/abort.ts';
import type { Result } from '../kube/loops/work-queue.ts';
import { combined, startWorkQueue } from '../kube/loops/work-queue.ts';
import type { StatefulSet } from '../kube/objects/core-types.ts';
import type { AnyObject } from '../kube/objects/kube-object.ts';
import { NAMESPACES, STATEFUL_SETS } from '../kube/objects/resources.ts';
import type { TenantCluster } from '../model/crds.ts';
import { awaitsTemplate, TENANT_CLUSTERS } from '../model/crds.ts';
import { FINALIZER, TENANT_NAMESPACE_LABEL } from '../model/names.ts';
import { TENANT_LABEL } from '../model/reverse-mapping.ts';
import type { CreateSync } from '../model/synced-tenant.ts';
import type { ControllerContext } from '../runtime/controller-context.ts';
import { startAdmissionChecks } from './boundary/admission-checks.ts';
import { startNetworkCheck } from './boundary/network-check.ts';
import { createRestartPacer } from './control-plane/rollout.ts';
import { serviceRangeFinder } from './control-plane/service-ranges.ts';
import { type HostCache, startHostCache } from './host-cache.ts';
import { createOwnedObjects } from './owned-objects.ts';
import { reconcileTenant } from './reconcile-tenant.ts';
import type { Reconciler } from './reconciler.ts';
import { createSessions } from './session/session.ts';
import type { TenantSettings } from './settings.ts';
import { startRequestWatch } from './sleep/wake-on-request/request-watch.ts';
import { startWorkWatch } from './sleep/work-watch.ts';
import { startTemplates } from './templates/run-templates.ts';
import { serveUsageMetrics } from './usage/usage-metrics.ts';

/** Certificates age without any event. */
const RESYNC_MS = 600_000;

new Gauge({
  name: 'slateplane_tenants',
  help: 'TenantClusters by phase, on the leader.',
  labelNames: ['phase'],
  registers: [registry],
  collect() {
    this.reset();
    for (const { status } of served?.list<TenantCluster>(TENANT_CLUSTERS) ?? [])
      this.labels(status?.phase ?? 'Pending').inc();
  },
});
new Gauge({
  name: 'slateplane_tenants_identities_stale',
  help: 'TenantClusters whose IdentitiesPublished condition is False, on the leader.',
  registers: [registry],
  collect() {
    const conditions = served?.list<TenantCluster>(TENANT_CLUSTERS).flatMap(({ status }) => status?.conditions ?? []);
    this.set(conditions?.filter(({ type, status }) => type === IDENTITIES_PUBLISHED && status === 'False').length ?? 0);
  },
});
let served: HostCache | undefined;

/** Keeps all tenants until the term ends. The queue's key is a namespace, because its tenants share a boundary. */
export async function runTenants(
  context: ControllerContext,
  settings: TenantSettings,
  createSync: CreateSync,
): Promise<void> {
  const { host, signal, log, recordEvent } = context;
  // Set once the caches are full. All tenants are queued then, so earlier changes need no attention.
  let reconciler: Reconciler | undefined;
  const queue = startWorkQueue({
    name: 'tenants',
    reconcile: async (namespace) => reconciler && reconcileNamespace(reconciler, namespace),
    backoff: { firstMs: 200, maxMs: 30_000 },
    signal,
    log,
  });
  function wake(namespace?: string): void {
    if (!reconciler) return;
    const concerned = reconciler.sessions.list(namespace).map(({ tenant }) => tenant);
    for (const { metadata } of cache.list<TenantCluster>(TENANT_CLUSTERS, namespace)) concerned.push(metadata);
    for (const tenant of concerned) queue.add(tenant.namespace);
  }

  const templates = startTemplates(context);
  const cache = startHostCache(context, wake, (tenant) => {
    templates.noteTenant(tenant);
    reconciler?.requests.noteTenant(tenant);
  });
  const admission = await startAdmissionChecks(context, wake);
  if (!(await cache.listed)) return;
  const resolvers = getServers().filter((server) => isIP(server) && !/^(127\.|::1$)|%/.test(server));
  reconciler = {
    host,
    log,
    recordEvent,
    connect: context.connect,
    shared: context.shared,
    cache,
    admission,
    templateNamed: templates.get,
    network: startNetworkCheck(context, wake),
    installation: { ...settings, namespace: context.namespace, resolvers },
    objects: createOwnedObjects(host, cache),
    sessions: createSessions(context, { createSync, budgetMib: settings.syncCacheMib }, wake),
    pacer: createRestartPacer(settings.restartConcurrency, () => keptStatefulSets(cache)),
    work: startWorkWatch(context, () => cache.list(TENANT_CLUSTERS), queue.add),
    requests: startRequestWatch(context, {
      cache,
      address: process.env.POD_IP,
      clusterDomain: settings.clusterDomain,
      wake,
    }),
    hostServiceCIDRs: serviceRangeFinder(host, settings.serviceCidr),
  };
  wake();
  served = cache;
  serveUsageMetrics(context, () => cache.list(TENANT_CLUSTERS));
  await untilAborted(signal);
  if (served === cache) served = undefined;
  await Promise.all([queue.stop(), templates.stop()]);
}

/** Without those of tenants that have gone, whose restart nobody would ever finish. */
function keptStatefulSets(cache: HostCache): StatefulSet[] {
  return cache
    .list<StatefulSet>(STATEFUL_SETS)
    .filter(({ metadata: { labels = {} } }) =>
      cache.get(TENANT_CLUSTERS, { name: labels[TENANT_LABEL] ?? '', namespace: labels[TENANT_NAMESPACE_LABEL] }),
    );
}

async function reconcileNamespace(reconciler: Reconciler, name: string): Promise<Result> {
  const { host, sessions } = reconciler;
  // Read afresh: a stale status would be written twice, and a stale neighbour would keep the boundary up for ever.
  const [namespace, listed] = await Promise.all([
    host.get<AnyObject>(NAMESPACES, { name }),
    host.list<TenantCluster>(TENANT_CLUSTERS, { namespace: name }),
  ]);
  // One that only others' finalizers hold counts as gone: nothing would be done when it goes.
  const tenants = listed
    .filter(({ metadata }) => !metadata.deletionTimestamp || metadata.finalizers?.includes(FINALIZER))
    .filter((tenant) => !awaitsTemplate(tenant));
  // One whose finalizer was taken off by hand has gone without a teardown.
  for (const session of sessions.list(name)) {
    if (!tenants.some(({ metadata }) => metadata.uid === session.tenant.uid)) await session.stop();
  }
  if (!namespace || tenants.length === 0) return {};
  const group = { namespace: namespace.metadata, tenants };
  const results: Result[] = [];
  for (const tenant of tenants) {
    results.push(await reconcileTenant(reconciler, tenant, group).catch((error) => ({ failure: messageOf(error) })));
  }
  return combined({ requeueAfterMs: RESYNC_MS }, ...results);
}
