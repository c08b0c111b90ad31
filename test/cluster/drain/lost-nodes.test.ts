// These tests add a node of their own, so that what other suites have left running is not in the way of a plain drain.
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { startInformer } from '../../../controller/kube/loops/informer.ts';
import { PODS } from '../../../controller/kube/objects/resources.ts';
import { createLogger } from '../../../shared/log.ts';
import { firstNode, secondNode } from '../../support/cluster/cluster.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { pod, podSpec, service, workload } from '../workloads/support/manifests.ts';
import { clientOf, SERVER, withoutFailedRequests } from '../workloads/support/steady-requests.ts';

const NODE = 'rig-node-3';
const NAMESPACE = 'team-drain';
const dir = inject('installedClusterDir');
const soon = (check) => eventually(check, { timeout: 240_000, interval: 1000 });
const isReady = (one) => !one.metadata.deletionTimestamp && conditionOf(one, 'Ready')?.status === 'True';

describe.skipIf(!dir)("a node with a tenant's pods", () => {
  const host = dir && openInstalledCluster(dir);
  let tenant: Tenant;

  const apply = (...objects) => tenant.apply(objects, '--server-side', '--validate=false');
  async function nodesOfReadyPods(app: string): Promise<string[]> {
    const { items } = await tenant.get('pods', '-l', `app=${app}`);
    return items.filter(isReady).map(({ spec }) => spec.nodeName);
  }

  /** The pods get there by the cordons alone, so nothing ties them to it. */
  async function deployOnOwnNode(name: string, replicas: number, spec: object) {
    await host.kubectl('uncordon', NODE);
    await host.kubectl('cordon', firstNode, secondNode);
    try {
      await apply(workload('Deployment', name, spec, { replicas }));
      await soon(async () => expect(await nodesOfReadyPods(name)).toEqual(Array(replicas).fill(NODE)));
    } finally {
      await host.kubectl('uncordon', firstNode, secondNode);
    }
  }

  beforeAll(async () => {
    const kinds = [
      { apiVersion: 'v1', kind: 'Pod' },
      { apiVersion: 'v1', kind: 'Service' },
      { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
    ];
    const resources = kinds.map((kind) => ({ ...kind, direction: 'toHost' }));
    tenant = await createTenant(host, {
      namespace: NAMESPACE,
      policy: { resources },
    });
    await soon(() => apply(clientOf('http://web')));
    await soon(async () => expect(await nodesOfReadyPods('client')).toHaveLength(1));
    await soon(() => tenant.kubectl('rollout', 'status', '-n', 'kube-system', 'deployment/coredns', '--timeout=60s'));
    await host.startNode(NODE);
  });
  afterAll(async () => {
    await host.stopNode(NODE);
    await host.kubectl('delete', 'node', NODE);
    await tenant.remove();
  });

  test('is emptied by a plain kubectl drain, within the budget and with no failed request', async () => {
    const spec = { selector: { matchLabels: { app: 'web' } }, maxUnavailable: 1 };
    await apply(service('web'), {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'web' },
      spec,
    });
    await deployOnOwnNode('web', 2, SERVER);

    const client = createKubeClient(await loadConnection(host.kubeconfig));
    const readyCounts: number[] = [];
    const mirrors = startInformer(client, PODS, {
      namespace: NAMESPACE,
      labelSelector: 'app=web',
      signal: new AbortController().signal,
      log: createLogger({ level: 'silent' }),
      onChange: () => readyCounts.push(mirrors.list().filter(isReady).length),
    });
    onTestFinished(() => {
      mirrors.stop();
      client.close();
    });
    await mirrors.listed;
    await withoutFailedRequests(
      () => tenant.kubectl('logs', 'client'),
      async () => {
        await host.kubectl('drain', NODE, '--timeout=240s');
        await soon(async () => expect((await nodesOfReadyPods('web')).filter((node) => node !== NODE)).toHaveLength(2));
      },
    );
    expect(Math.min(...readyCounts)).toBe(1);
    await tenant.kubectl('delete', 'pod/client', 'deployment/web', '--wait=false');
  });

  test('has room for the DNS although the quota is full, and a DNS pod that lost its label can be deleted', async () => {
    const dns = (...args) => tenant.kubectl('-n', 'kube-system', ...args);
    const reaches = (status) =>
      soon(async () => expect(conditionOf(await tenant.object(), 'DNSAvailable').status).toBe(status));
    await reaches('True');
    await dns('label', 'pods', '-l', 'k8s-app=kube-dns', 'k8s-app-', 'stray=true');
    await dns('scale', 'deployment/coredns', '--replicas=0');
    await dns('delete', 'pods', '-l', 'stray=true', '--timeout=240s');
    await reaches('False');

    const resources = { requests: { cpu: '10m' }, limits: { cpu: '4' } };
    await apply(pod('greedy', { resources }));
    await soon(async () => expect(await nodesOfReadyPods('greedy')).toHaveLength(1));
    await dns('scale', 'deployment/coredns', '--replicas=1');
    await reaches('True');
    await tenant.kubectl('delete', 'pod/greedy');
  });

  test('has them replaced elsewhere when it dies', async () => {
    // In place of the five minutes that a pod waits by default.
    const tolerations = [
      { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 1 },
    ];
    await deployOnOwnNode('worker', 1, podSpec({}, { tolerations }));
    await host.stopNode(NODE);
    await soon(async () => expect(await nodesOfReadyPods('worker')).toEqual([expect.not.stringMatching(NODE)]));
  });
});
