import type { Pod } from '../../kube/core-types.ts';
import type { RunningSync } from '../plan/kind-rules.ts';
import { showStorageClasses } from './claim/storage-classes.ts';
import { limitDrainDelay } from './disruption-budget/drain-limit.ts';
import type { DnsSettings } from './dns/ensure-dns.ts';
import { keepDns } from './dns/ensure-dns.ts';
import { relayHostEvents } from './event/relay.ts';
import type { HostNodes } from './node/host-nodes.ts';
import { keepNodes } from './node/nodes.ts';
import { keepCredentials } from './pod/credentials.ts';
import { repeat } from './repeat.ts';
import { collectServiceLinks } from './service/service-links.ts';

export interface WorkloadSettings extends DnsSettings {
  hostNodes: HostNodes;
}

/** All that a tenant's workloads need besides their mirrors. Runs until the sync stops. */
export async function runWorkloads(sync: RunningSync, settings: WorkloadSettings): Promise<void> {
  const pods = sync.watched<Pod>('v1', 'Pod');
  if (pods) repeat('service-links', sync, () => collectServiceLinks(sync));
  if (sync.watched('v1', 'PersistentVolumeClaim')) repeat('storage-classes', sync, () => showStorageClasses(sync));
  await Promise.all([
    relayHostEvents(sync),
    limitDrainDelay(sync, settings.hostNodes),
    pods && keepDns(sync, settings),
    pods && keepCredentials(sync, pods),
    pods && keepNodes(sync, pods),
  ]);
}
