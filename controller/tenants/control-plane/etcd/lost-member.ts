// A member that has forgotten its votes may not come back as itself: it is removed, and added under a new id.
// Each step is decided from what etcd and the host show, so an interrupted replacement goes on at the next pass.

import { messageOf } from '../../../../shared/message-of.ts';
import { directConnection } from '../../../kube/client/connection.ts';
import { createKubeClient } from '../../../kube/client/kube-client.ts';
import type { Result } from '../../../kube/loops/work-queue.ts';
import { isPodReady, type Pod, type StatefulSet } from '../../../kube/objects/core-types.ts';
import { CLAIMS, PODS, resourcePath } from '../../../kube/objects/resources.ts';
import type { SecretData } from '../../../kube/objects/secret-data.ts';
import type { TenantCluster } from '../../../model/crds.ts';
import { httpsUrl } from '../../../model/names.ts';
import { pairOf } from '../../pki/pki.ts';
import type { Reconciler } from '../../reconciler.ts';
import { podsOf } from '../servers.ts';
import { DATA_VOLUME } from '../stateful-set.ts';
import { ETCD_CLIENT_PORT, hostOf, peerUrl } from './manifests.ts';

const RETRY_MS = 3000;

/** `empty`: its volume holds nothing. `orphaned`: it holds the log of a member that the others do not know as such. */
export type Loss = 'empty' | 'orphaned';

export interface LostMember {
  pod: Pod;
  loss: Loss;
  /** One of the others, which all serve. */
  witness: Pod;
}

interface Member {
  ID: string;
  /** Absent until it has started. */
  name?: string;
  peerURLs: string[];
}

/** etcd tells these apart from other crashes only in its log. */
export function lossIn(log: string): Loss | undefined {
  if (/tocommit\(\d+\) is out of range|has been permanently removed from the cluster/.test(log)) return 'orphaned';
  return /has already been bootstrapped/.test(log) ? 'empty' : undefined;
}

/** Only while every other member serves, since they then hold all that was ever committed. */
export async function findLostMember(reconciler: Reconciler, set: StatefulSet): Promise<LostMember | undefined> {
  const pods = podsOf(reconciler, set);
  const serving = pods.filter(isPodReady);
  const [witness] = serving;
  const cached = pods.find((pod) => !isPodReady(pod));
  if (!witness || !cached || serving.length !== set.spec.replicas - 1) return undefined;

  const pod = await reconciler.host.get<Pod>(PODS, cached.metadata);
  const { state, lastState } = pod?.status?.containerStatuses?.[0] ?? {};
  const hasEnded = state?.terminated ?? (state?.waiting && lastState?.terminated);
  if (!pod || pod.metadata.deletionTimestamp || !hasEnded) return undefined;
  const path = `${resourcePath(PODS, pod.metadata)}/log`;
  // A node that does not answer for its logs is no reason to hold up the rest of the tenant.
  const log = await reconciler.host.text({ path, query: { tailLines: '200' }, timeoutMs: 5000 }).catch(() => '');
  const loss = lossIn(log);
  return loss && { pod, loss, witness };
}

export async function replaceMember(
  reconciler: Reconciler,
  tenant: TenantCluster,
  lost: LostMember,
  certificates: SecretData,
): Promise<Result | undefined> {
  const { host, recordEvent } = reconciler;
  const { name, namespace, uid } = lost.pod.metadata;
  try {
    await renewMembership(tenant, lost, certificates);
  } catch (error) {
    const message = `etcd member ${name} has lost its data, and is not replaced yet: ${messageOf(error)}`;
    void recordEvent(tenant, { type: 'Warning', reason: 'EtcdMemberLost', message });
    return { requeueAfterMs: RETRY_MS };
  }
  if (lost.loss === 'orphaned') await host.delete(CLAIMS, { namespace, name: `${DATA_VOLUME}-${name}` });
  await host.delete(PODS, lost.pod.metadata, { uid });
  const message = `etcd member ${name} had lost its data. It joins again, and copies the others'.`;
  void recordEvent(tenant, { type: 'Warning', reason: 'EtcdMemberReplaced', message });
}

/** Through etcd's JSON gateway. */
async function renewMembership(
  { metadata }: TenantCluster,
  { pod, witness }: LostMember,
  certificates: SecretData,
): Promise<void> {
  const etcd = createKubeClient(
    directConnection({
      server: httpsUrl(witness.status?.podIP ?? '', ETCD_CLIENT_PORT),
      servername: hostOf(metadata, witness.metadata.name),
      ca: pairOf(certificates, 'etcd-server-ca').cert,
      ...pairOf(certificates, 'etcd-client'),
    }),
  );
  const call = (action: string, body: object) =>
    etcd.json<{ members: Member[] }>({ method: 'POST', path: `/v3/cluster/member/${action}`, body, timeoutMs: 10_000 });
  try {
    const url = peerUrl(metadata, pod.metadata.name);
    const member = (await call('list', {})).members.find(({ peerURLs }) => peerURLs.includes(url));
    if (member && !member.name) return;
    if (member) await call('remove', { ID: member.ID });
    await call('add', { peerURLs: [url] });
  } finally {
    etcd.close();
  }
}
