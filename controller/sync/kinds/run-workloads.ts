import { untilAborted } from '../../kube/abort.ts';
import type { Pod } from '../../kube/core-types.ts';
import { startWorkQueue } from '../../kube/work-queue.ts';
import type { RunningSync, WatchedKind } from '../plan/kind-rules.ts';
import { showStorageClasses } from './claim/storage-classes.ts';
import { ensureDns } from './dns/ensure-dns.ts';
import { relayHostEvents } from './event/relay.ts';
import { keepNodes } from './node/nodes.ts';
import { keepCredentials } from './pod/credentials.ts';
import { collectServiceLinks } from './service/service-links.ts';

const TASK_INTERVAL_MS = 60_000;

export interface WorkloadSettings {
  corednsImage: string;
  /** Where the in-cluster gateway runs. */
  controllerNamespace: string;
}

/** All that a tenant's workloads need besides their mirrors. Runs until the sync stops. */
export async function runWorkloads(sync: RunningSync, settings: WorkloadSettings): Promise<void> {
  const watched = new Map<string, WatchedKind>();
  for (const { apiVersion, kind } of sync.kinds) {
    const caches = sync.watched(apiVersion, kind);
    if (caches) watched.set(kind, caches);
  }
  const pods = sync.watched<Pod>('v1', 'Pod');
  const periodicTasks = {
    ...(pods && {
      dns: () => ensureDns(sync, settings.corednsImage, settings.controllerNamespace),
      'service links': () => collectServiceLinks(sync),
    }),
    ...(sync.watched('v1', 'PersistentVolumeClaim') && { 'storage classes': () => showStorageClasses(sync) }),
  };
  await Promise.all([
    repeat(periodicTasks, sync),
    relayHostEvents(sync, watched),
    pods && keepCredentials(sync, pods),
    pods && keepNodes(sync, pods),
  ]);
}

/** Each task has its own backoff, so one that fails holds up no other. */
async function repeat(periodicTasks: Record<string, () => Promise<void>>, { signal, log }: RunningSync): Promise<void> {
  const queue = startWorkQueue({
    name: 'workload-chores',
    signal,
    log,
    backoff: { firstMs: 200, maxMs: TASK_INTERVAL_MS },
    async reconcile(name) {
      await periodicTasks[name]?.();
      queue.addAfter(name, TASK_INTERVAL_MS);
    },
  });
  for (const name of Object.keys(periodicTasks)) queue.add(name);
  await untilAborted(signal);
}
