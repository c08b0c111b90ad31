import { join } from 'node:path';
import { helmPath } from '../../../infra/helm.ts';
import { installChart, startPostgres } from '../../../infra/trial/steps.ts';
import { loadStandIns, STAND_IN_IMAGES } from '../stand-ins/load-stand-ins.ts';
import { loadPostgres } from '../stand-ins/postgres/load-postgres.ts';
import { type Cluster, secondNode } from './cluster.ts';
import { awaitRollout, databasePassword, systemNamespace } from './installed-cluster.ts';
import { loadProductImage } from './product-image.ts';
import { toolsDir } from './tools.ts';

/** What the test cluster adds to a trial's `helm upgrade`. Tests and `deploy` edit the release's objects by hand. */
export function helmArgs() {
  const images = Object.entries({ coredns: 'localhost/coredns:rig', ...STAND_IN_IMAGES });
  const env = images.map(([name, value]) => ({ name: `SLATEPLANE_${name.toUpperCase()}_IMAGE`, value }));
  // A leader then outlasts a stall of the machine.
  env.push({ name: 'SLATEPLANE_LEASE_SECONDS', value: '30' });
  return ['--force-conflicts', `--set-json=controller.env=${JSON.stringify(env)}`];
}

const targetOf = ({ kubeconfig }: Cluster) => ({
  kubeconfig,
  kubectl: join(toolsDir, 'bin/kubectl'),
  helm: helmPath(),
});

export async function startDatabase(cluster: Cluster) {
  await loadPostgres(cluster);
  // Its volume then keeps it on the node that is never stopped.
  await cluster.kubectl('cordon', secondNode);
  await startPostgres(targetOf(cluster), databasePassword).finally(() => cluster.kubectl('uncordon', secondNode));
}

/** Brings a test cluster to what the chart, dist/cli and the stand-ins hold now. What has not changed keeps running. */
export async function install(cluster: Cluster) {
  const [image] = await Promise.all([loadProductImage(cluster), loadStandIns(cluster), startDatabase(cluster)]);
  await installChart(targetOf(cluster), image, helmArgs());
  await awaitRollout(cluster, 'controller');
}

/** Gives the controller's pods what dist/cli holds now, and leaves all else as it is. */
export async function deployController(cluster: Cluster) {
  const { repository, tag } = await loadProductImage(cluster);
  const deployment = ['deployment/slateplane-controller', '-n', systemNamespace];
  await cluster.kubectl('set', 'image', ...deployment, `controller=${repository}:${tag}`);
  await awaitRollout(cluster, 'controller');
}
