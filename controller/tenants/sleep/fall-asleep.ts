import { messageOf } from '../../../shared/message-of.ts';
import { forgetTenantIdentities, IDENTITIES_PUBLISHED } from '../../identities/tenant-identities.ts';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { isPodReady } from '../../kube/objects/core-types.ts';
import { PODS, STATEFUL_SETS } from '../../kube/objects/resources.ts';
import { distributionOf, type TenantCluster } from '../../model/crds.ts';
import { controlPlaneNamespace, ETCD } from '../../model/names.ts';
import { podsOf, readServers } from '../control-plane/servers.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Health, TenantResult } from '../result.ts';
import { presentAddress } from '../session/keep-identities.ts';
import { hasServed } from '../status/status.ts';
import { isAsleepOrFalling, nextSleep, recordSleep, sleepState, withState } from './sleep-state.ts';
import { noteAccounts } from './wake-on-request/credentials.ts';

/** Nothing that the reconciler watches tells of a mirror's end. */
const POLL_MS = { usual: 500, overdue: 5000 };
const API_TIMEOUT_MS = 10_000;
/** Falling asleep takes less. A tenant whose API fails cannot hold it up for longer. */
const USUAL_MS = 60_000;

/** Decides whether the tenant is to sleep, and if so takes the next step there. Undefined if it is to serve. */
export async function keepAsleep(reconciler: Reconciler, tenant: TenantCluster): Promise<TenantResult | undefined> {
  const { host, work, sessions, shared } = reconciler;
  const next = nextSleep(tenant, work.hasReady(tenant), reconciler.requests.hasWaiting(tenant));
  if (next) await recordSleep(host, tenant, next);
  if (!isAsleepOrFalling(tenant)) return undefined;

  // Someone may have started a server by hand.
  const hasPods = reconciler.cache.list(PODS, controlPlaneNamespace(tenant.metadata)).length > 0;
  if (sleepState(tenant) === 'Asleep' && hasPods) await stopServers(reconciler, tenant);
  if (sleepState(tenant) === 'FallingAsleep') {
    const message = await fallAsleep(reconciler, tenant);
    if (message) {
      const requeueAfterMs = isOverdue(tenant) ? POLL_MS.overdue : POLL_MS.usual;
      return { health: { phase: 'Provisioning', reason: 'FallingAsleep', message }, requeueAfterMs };
    }
    await recordSleep(host, tenant, withState(tenant.status?.sleep, 'Asleep'));
  }

  await sessions.of(tenant.metadata).sleep();
  const wakeAt = tenant.status?.sleep?.wakeAt;
  const asleep = {
    health: sleepingHealth(tenant),
    requeueAfterMs: wakeAt ? Date.parse(wakeAt) - Date.now() : undefined,
  };
  if (!shared || !hasServed(tenant)) return asleep;
  const message = "The gateway refuses all of the tenant's tokens while it sleeps.";
  return { ...asleep, conditions: [{ type: IDENTITIES_PUBLISHED, status: 'True', reason: 'Sleeping', message }] };
}

/** Says what it waits for, if anything. Workloads go first: while they stop they may need their API and their tokens. */
async function fallAsleep(reconciler: Reconciler, tenant: TenantCluster): Promise<string | undefined> {
  const session = reconciler.sessions.of(tenant.metadata);
  const waitingFor = (pods: string[]) =>
    pods.length > 0 ? `Waiting for these pods to go: ${pods.slice(0, 10).join(', ')}.` : undefined;
  // Mirrors that an earlier tenant of this name left are not this one's to delete.
  const mirrors = hasServed(tenant) ? await session.stopPods(() => connectIfServing(reconciler, tenant)) : [];
  const names = mirrors.map(({ name }) => name);
  if (mirrors.some(({ isStuck }) => !isStuck)) return waitingFor(names);

  if (tenant.spec.sleep?.wakeOnRequest && session.state() !== 'sleeping') {
    // Again, for what has changed while its pods stopped.
    await connectIfServing(reconciler, tenant)
      .then((api) => api && noteAccounts(reconciler.host, api, tenant.metadata))
      .catch((error) => reconciler.log.warn("A tenant's accounts could not be noted", { error: messageOf(error) }));
  }
  await session.sleep();
  const servers = await stopServers(reconciler, tenant);
  try {
    // Last, so that a database which is away keeps no pod running.
    if (hasServed(tenant)) await forgetTenantIdentities(reconciler, session.tenant);
  } catch (error) {
    return `Its tokens cannot be revoked yet: ${messageOf(error)}`;
  }
  return waitingFor([...names, ...servers]);
}

function isOverdue({ status }: TenantCluster): boolean {
  return Date.now() - Date.parse(status?.sleep?.since ?? '') > USUAL_MS;
}

async function connectIfServing(reconciler: Reconciler, tenant: TenantCluster): Promise<KubeClient | undefined> {
  const metadata = { name: distributionOf(tenant), namespace: controlPlaneNamespace(tenant.metadata) };
  if (isOverdue(tenant) || !podsOf(reconciler, { metadata }).some(isPodReady)) return undefined;
  const { api } = reconciler.sessions.of(tenant.metadata).connect(await presentAddress(reconciler, tenant));
  return api.scoped({ signal: AbortSignal.timeout(API_TIMEOUT_MS) });
}

/** Gives the pods that have yet to go. An API server without its etcd takes long to stop, so etcd goes after it. */
async function stopServers(reconciler: Reconciler, tenant: TenantCluster): Promise<string[]> {
  for (const server of [distributionOf(tenant), ETCD] as const) {
    const set = await readServers(reconciler, tenant.metadata, server);
    if (!set) continue;
    if (set.spec.replicas > 0) await reconciler.host.patch(STATEFUL_SETS, set.metadata, { spec: { replicas: 0 } });
    const pods = podsOf(reconciler, set).map(({ metadata }) => metadata.name);
    if (pods.length > 0) return pods;
    // Its controller may be making a pod at this moment.
    if (set.spec.replicas > 0 || set.status?.observedGeneration !== set.metadata.generation) return [`${server}-0`];
  }
  return [];
}

function sleepingHealth({ metadata: { name, namespace }, spec, status }: TenantCluster): Health {
  const command = `\`slateplane tenant wake ${name} -n ${namespace}\``;
  if (status?.sleep?.cause !== 'Idle') {
    return { phase: 'Sleeping', reason: 'Requested', message: `sleep.asleep is true. ${command} wakes it.` };
  }
  const work = spec.sleep?.wakeOn?.length ? ', and so does a ready task of sleep.wakeOn' : '';
  const request = spec.sleep?.wakeOnRequest ? ' A request to its API wakes it too.' : '';
  const schedule = status.sleep.wakeAt ? ` It wakes at ${status.sleep.wakeAt} for a CronJob.` : '';
  return {
    phase: 'Sleeping',
    reason: 'Idle',
    message: `It fell asleep by itself. ${command} wakes it${work}.${request}${schedule}`,
  };
}
