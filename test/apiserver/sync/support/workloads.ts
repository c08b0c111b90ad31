// Workloads between two API servers that have no kubelet: the tests put pods on nodes and report them ready.
import { expect } from 'vitest';
import {
  DISRUPTION_BUDGETS,
  NODES,
  namespacedResource,
  PODS,
  SERVICES,
} from '../../../../controller/kube/resources.ts';
import { createWatchHealth } from '../../../../controller/runtime/watch-health.ts';
import { watchHostNodes } from '../../../../controller/sync/kinds/node/host-nodes.ts';
import { runWorkloads } from '../../../../controller/sync/kinds/run-workloads.ts';
import { eventually } from '../../../support/eventually.ts';
import { entry } from './synced-tenant.ts';
import { createWorld } from './world.ts';

export const DEPLOYMENTS = namespacedResource('apps/v1', 'Deployment', 'deployments');
export const podSpec = (fields = {}) => ({ containers: [{ name: 'app', image: 'app' }], ...fields });

const READY = { phase: 'Running', startTime: '2026-01-01T00:00:00Z', conditions: [{ type: 'Ready', status: 'True' }] };

/** The background tasks, as the controller runs them. */
export function workloads(sync) {
  const hostNodes = watchHostNodes({ ...sync, health: createWatchHealth() });
  const settings = { corednsImage: 'coredns', controllerNamespace: 'system', clusterDomain: 'cluster.local' };
  return runWorkloads(sync, { ...settings, hostNodes });
}

/** A world with a host node of its own. */
export async function createWorkloadWorld(context) {
  const world = await createWorld(context);
  const { host, tenant, identity, namespace } = world;
  const node = `node-${namespace}`;
  await host.client.create(NODES, { metadata: { name: node } });
  world.useHost(host.client, { backgroundTasks: [workloads] });

  async function startMirror(name: string) {
    const { metadata } = await host.has(name, {}, PODS);
    const binding = { metadata: { name: metadata.name }, target: { name: node } };
    await host.client.post(PODS, metadata, 'binding', binding);
    await host.patch(name, { status: READY }, PODS, 'status');
    await tenant.has(name, { status: { phase: 'Running' } }, PODS);
  }

  return {
    ...world,
    node,
    startMirror,
    run: (settings = {}) =>
      world.run({ resources: [PODS, SERVICES, DISRUPTION_BUDGETS].map((type) => entry(type)), ...settings }),
    createPod: (name: string, spec = {}, metadata = {}) =>
      eventually(() => tenant.create(name, { metadata, spec: podSpec(spec) }, PODS)),
    /** Gives the names of its pods, once they are ready. */
    async startDeployment(name: string, replicas: number, spec = {}) {
      const template = { metadata: { labels: { app: name } }, spec: podSpec(spec) };
      await tenant.create(
        name,
        { spec: { replicas, selector: { matchLabels: { app: name } }, template } },
        DEPLOYMENTS,
      );
      const pods = await eventually(async () => {
        const listed = await tenant.client.list(PODS, { namespace, labelSelector: `app=${name}` });
        expect(listed).toHaveLength(replicas);
        return listed.map(({ metadata }) => metadata.name);
      });
      for (const pod of pods) await startMirror(pod);
      return pods;
    },
    evict(name: string, deleteOptions = {}) {
      const metadata = { namespace: identity.namespace, name: world.hostNameOf(name) };
      return host.client.post(PODS, metadata, 'eviction', {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata,
        deleteOptions,
      });
    },
  };
}
