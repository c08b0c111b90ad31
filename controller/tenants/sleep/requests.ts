// Sleep and waking, as asked for from outside the host cluster.
import { randomUUID } from 'node:crypto';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { hasStatus } from '../../kube/client/kube-error.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { TENANT_CLUSTERS, type TenantCluster } from '../../model/crds.ts';
import { isPaused, PAUSED, type TenantName, WAKE } from '../../model/names.ts';
import { getTenant } from '../reach-tenant.ts';
import { waitFor } from '../snapshots/wait-for.ts';
import { isAsleepOrFalling, sleepState } from './sleep-state.ts';

export interface Waiting {
  /** Undefined returns at once. */
  seconds: number | undefined;
  progress(line: string): void;
}

export async function putToSleep(host: KubeClient, tenant: TenantName, waiting: Waiting): Promise<void> {
  refusePaused(await getTenant(host, tenant));
  const asked = await host.patch<TenantCluster>(TENANT_CLUSTERS, tenant, { spec: { sleep: { asleep: true } } });
  if (!asked.spec.sleep) throw new Error("The cluster's CRDs are from before tenants could sleep. Upgrade the chart.");
  await awaitOutcome(host, asked, waiting, ({ status }) => status?.phase === 'Sleeping');
}

export async function wakeUp(host: KubeClient, tenant: TenantName, waiting: Waiting): Promise<void> {
  let found = await getTenant(host, tenant);
  refusePaused(found);
  if (found.spec.sleep) found = await askToWake(host, tenant, { sleep: { asleep: false } });
  await awaitOutcome(host, found, waiting, serves);
}

/** For someone who is about to use the tenant. One that was put to sleep by hand is not theirs to wake. */
export async function wakeIfIdle(host: KubeClient, tenant: TenantName, waiting: Waiting): Promise<void> {
  // The right to forward a port is enough for a tenant that is awake.
  const found = await getTenant(host, tenant).catch(undefinedIfForbidden);
  if (!found || found.spec.sleep?.asleep || (!found.spec.sleep?.afterIdle && sleepState(found) === 'Awake')) return;
  // One that is awake is asked too, so that it does not fall asleep the next moment.
  const asked = await askToWake(host, tenant).catch(undefinedIfForbidden);
  if (sleepState(asked ?? found) === 'Awake') return;
  if (!asked && isAsleepOrFalling(found)) {
    throw new Error(`Tenant ${keyOf(tenant)} is asleep, and waking it takes the right to patch its TenantCluster.`);
  }
  refusePaused(found);
  await awaitOutcome(host, asked ?? found, waiting, serves);
}

function askToWake(host: KubeClient, tenant: TenantName, spec?: object): Promise<TenantCluster> {
  return host.patch(TENANT_CLUSTERS, tenant, { metadata: { annotations: { [WAKE]: randomUUID() } }, spec });
}

function serves(tenant: TenantCluster): boolean {
  const { metadata, status } = tenant;
  const wasHeard =
    !status?.sleep || (metadata.annotations?.[WAKE] ?? status.sleep.wakeRequest) === status.sleep.wakeRequest;
  return wasHeard && sleepState(tenant) === 'Awake' && status?.phase === 'Ready';
}

function refusePaused({ metadata }: TenantCluster): void {
  if (!isPaused(metadata)) return;
  throw new Error(
    `Tenant ${keyOf(metadata)} is paused, so it neither sleeps nor wakes. Remove the annotation ${PAUSED}.`,
  );
}

function undefinedIfForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}

async function awaitOutcome(
  host: KubeClient,
  asked: TenantCluster,
  { seconds, progress }: Waiting,
  isThere: (tenant: TenantCluster) => boolean,
): Promise<void> {
  if (seconds === undefined) return;
  const name = keyOf(asked.metadata);
  let last = 'It has no new status: is the controller running?';
  async function check(): Promise<boolean> {
    const tenant = await getTenant(host, asked.metadata);
    if (Boolean(tenant.spec.sleep?.asleep) !== Boolean(asked.spec.sleep?.asleep)) {
      throw new Error(`Someone has changed sleep.asleep of tenant ${name} meanwhile.`);
    }
    const ready = tenant.status?.conditions?.find(({ type }) => type === 'Ready');
    if (!ready || ready.observedGeneration !== tenant.metadata.generation) return false;
    if (isThere(tenant)) return true;
    const line = `${ready.reason}: ${ready.message}`;
    if (line !== last && !['Serving', 'Idle'].includes(ready.reason)) progress(line);
    last = line;
    return false;
  }
  await waitFor(check, seconds, () => `Tenant ${name} is not there after ${seconds} s. The request stands. ${last}`);
}
