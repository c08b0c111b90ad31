// These tests add a node of their own, so that what other suites have left running is not in the way of a plain drain.
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { firstNode, secondNode } from '../../support/cluster/cluster.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, type Tenant } from '../../support/tenants.ts';
import { podSpec, workload } from '../workloads/support/manifests.ts';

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
    await tenant.kubectl('rollout', 'status', '-n', 'kube-system', 'deployment/coredns', '--timeout=240s');
    await host.startNode(NODE);
  });
  afterAll(async () => {
    await host.stopNode(NODE);
    await host.kubectl('delete', 'node', NODE);
    await tenant.remove();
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
