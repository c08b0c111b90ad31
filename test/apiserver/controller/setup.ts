import { join } from 'node:path';
import { canRunCluster, startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';

/** An API server with the shipped CRDs and RBAC. It has no node, so the tests run the controller themselves. */
export default async function setup(project) {
  if (!canRunCluster('api')) return;
  const cluster = await startCluster('api', 'controller');
  await cluster.kubectl('apply', '-k', join(projectRoot, 'infra'));
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all', '--timeout=120s');
  project.provide('controllerCluster', {
    dir: cluster.dir,
    kubeconfig: await cluster.kubeconfigFor('slateplane-system', 'slateplane-controller'),
  });
  return cluster.stop;
}
