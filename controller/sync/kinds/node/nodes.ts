import { untilAborted } from '../../../kube/abort.ts';
import { kubeTime } from '../../../kube/conditions.ts';
import type { Node, Pod } from '../../../kube/core-types.ts';
import { startInformer } from '../../../kube/informer.ts';
import { isAlreadyExists } from '../../../kube/kube-error.ts';
import type { AnyObject, ObjectName } from '../../../kube/kube-object.ts';
import { NODES } from '../../../kube/resources.ts';
import { startWorkQueue } from '../../../kube/work-queue.ts';
import { controlPlaneNamespace, KUBELET_PORT, KUBELET_SERVICE } from '../../../model/names.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../../../model/reverse-mapping.ts';
import { withKeys } from '../../plan/crossing-metadata.ts';
import type { RunningSync, WatchedKind } from '../../plan/kind-rules.ts';

/** What workloads select on, and no more of the host than that. */
const SHOWN_LABELS =
  /^(kubernetes\.io\/(hostname|os|arch)|topology\.kubernetes\.io\/.+|node\.kubernetes\.io\/instance-type)$/;
/** The API server puts it on every new Node, and no controller in a tenant would take it off. */
const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
const IDLE_NODE_MS = 60_000;

/** Gives the tenant a Node of this name, which looks like the host's node `hostNodeName`. */
export async function ensureNode(sync: RunningSync, name: string, hostNodeName: string = name): Promise<void> {
  if (await sync.api.get(NODES, { name })) return;
  const hostNode = await sync.host.get<Node>(NODES, { name: hostNodeName });
  await sync.api.create(NODES, tenantNode(name, hostNode, sync)).catch((error) => {
    if (!isAlreadyExists(error)) throw error;
  });
}

/** Keeps a Node in the tenant for as long as a pod is bound to it. */
export async function keepNodes(sync: RunningSync, pods: WatchedKind<Pod>): Promise<void> {
  const { api, signal, log } = sync;
  const idleSince = new Map<string, number>();

  async function reconcile(name: string): Promise<void> {
    if (!(await nodes.listed)) return;
    const node = nodes.get({ name });
    const bound = pods.tenantObjects().filter(({ spec }) => spec.nodeName === name);
    if (bound.length > 0 || !node) idleSince.delete(name);
    if (!node) {
      // A pod that names its own node runs wherever the host put it, and still needs a Node of that name.
      const hostNodeName = bound.map(({ metadata }) => pods.mirror(metadata)?.spec.nodeName).find(Boolean);
      return hostNodeName ? ensureNode(sync, name, hostNodeName) : undefined;
    }
    const { labels, uid, resourceVersion } = node.metadata;
    if (labels?.[MANAGED_BY_LABEL] !== MANAGER) return;
    const taints = node.spec?.taints?.filter(({ key }) => key !== NOT_READY_TAINT);
    if (taints?.length !== node.spec?.taints?.length) {
      await api.patch(NODES, { name }, { metadata: { resourceVersion }, spec: { taints } });
    }
    if (bound.length === 0 && !idleSince.has(name)) idleSince.set(name, Date.now());
    if (Date.now() - (idleSince.get(name) ?? Infinity) >= IDLE_NODE_MS) await api.delete(NODES, { name }, { uid });
    else queue.addAfter(name, IDLE_NODE_MS);
  }

  const queue = startWorkQueue({ name: 'nodes', reconcile, signal, log });
  const nodes = startInformer<Node>(api, NODES, {
    signal,
    log,
    onChange: ({ object }) => queue.add(object.metadata.name),
  });
  const addMissingNodeOf = (at: ObjectName) => {
    const name = pods.tenantObject(at)?.spec.nodeName;
    if (name && !nodes.get({ name })) queue.add(name);
  };
  pods.onChange(addMissingNodeOf);
  for (const { metadata } of pods.tenantObjects()) addMissingNodeOf(metadata);
  await untilAborted(signal);
}

function tenantNode(name: string, hostNode: Node | undefined, { tenant }: RunningSync): AnyObject {
  const { capacity, allocatable, nodeInfo } = hostNode?.status ?? {};
  const { kubeletVersion, architecture, operatingSystem } = nodeInfo ?? {};
  const shown = withKeys(hostNode?.metadata.labels ?? {}, (key) => SHOWN_LABELS.test(key));
  const ready = { type: 'Ready', status: 'True', reason: 'RunsOnHost', message: "The host's node runs the pods." };
  return {
    metadata: { name, labels: { ...shown, [MANAGED_BY_LABEL]: MANAGER } },
    status: {
      capacity,
      allocatable,
      nodeInfo: { kubeletVersion, architecture, operatingSystem },
      conditions: [{ ...ready, lastHeartbeatTime: kubeTime(), lastTransitionTime: kubeTime() }],
      // A name and no address: only then does the API server say, in its TLS greeting, which tenant is calling.
      addresses: [{ type: 'Hostname', address: `${KUBELET_SERVICE}.${controlPlaneNamespace(tenant)}.svc` }],
      daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
    },
  };
}
