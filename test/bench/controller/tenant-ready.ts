// From `kubectl apply` to a Ready tenant with today's defaults, against the last release. Each has a cluster of its own.
import { join } from 'node:path';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { PODS } from '../../../controller/kube/objects/resources.ts';
import { controlPlaneNamespace } from '../../../controller/model/names.ts';
import { getTenant } from '../../../controller/tenants/reach-tenant.ts';
import { waitFor } from '../../../controller/tenants/snapshots/wait-for.ts';
import { installBuild } from '../../cluster/release-pods/install-build.ts';
import { startDatabase } from '../../support/cluster/install.ts';
import { buildProduct } from '../../support/cluster/product-image.ts';
import { startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { releasedBuild } from '../../support/releases.ts';
import { loadUnderDefaultNames } from '../../support/stand-ins/load-stand-ins.ts';
import { tenantManifests } from '../../support/tenants.ts';
import { report, rounded, sideBySide } from '../support/figures.ts';

const ROUNDS = Number(process.env.ROUNDS ?? 7);

async function installed(name: string, build: string) {
  const cluster = await startCluster('node', name);
  await Promise.all([startDatabase(cluster), loadUnderDefaultNames(cluster)]);
  await installBuild(cluster, build);
  const host = createKubeClient(await loadConnection(cluster.kubeconfig));
  const example = join(build, 'infra/examples/tenant.yaml');
  let made = 0;

  async function secondsToReady() {
    const tenant = { name: 'dev', namespace: `ready-${process.pid}-${made++}` };
    await cluster.apply(tenantManifests({ ...tenant, example, spec: { kubernetesVersion: 'v1.33' } }));
    const applied = performance.now();
    const isReady = async () => (await getTenant(host, tenant)).status?.phase === 'Ready';
    await waitFor(isReady, 600, () => `The tenant in ${tenant.namespace} is not Ready.`);
    const seconds = (performance.now() - applied) / 1000;
    await cluster.kubectl('delete', 'tenantcluster', tenant.name, '-n', tenant.namespace, '--wait=false');
    const namespace = controlPlaneNamespace(tenant);
    const hasStopped = async () => (await host.list(PODS, { namespace })).length === 0;
    await waitFor(hasStopped, 600, () => `The pods in ${namespace} do not stop.`);
    console.error(`${name}: ${rounded(seconds)} s`);
    return seconds;
  }
  return { secondsToReady, stop: () => cluster.stop().finally(host.close) };
}

const [release] = await Promise.all([releasedBuild(), buildProduct()]);
const [today, released] = await Promise.all([installed('today', projectRoot), installed('released', release)]);
const ratio = await sideBySide(today.secondsToReady, released.secondsToReady, ROUNDS);
await Promise.all([today.stop(), released.stop()]);
report({
  measure: 'From `kubectl apply` to a Ready tenant, against the last release',
  ...ratio('s'),
  target: { atMost: 1.1 },
});
