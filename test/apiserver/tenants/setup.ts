import { join } from 'node:path';
import { canRunCluster, startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';

/** An API server with what infra/ installs. It has no node, so the tests play the kubelet. */
export default async function setup(project) {
  if (!canRunCluster('api')) return;
  const cluster = await startCluster('api', 'tenants');
  await cluster.kubectl('apply', '-k', join(projectRoot, 'infra'));
  await cluster.apply({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'slateplane.test/none',
    allowVolumeExpansion: true,
  });
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all', '--timeout=120s');
  project.provide('tenantsCluster', {
    dir: cluster.dir,
    controllerKubeconfig: await cluster.kubeconfigFor('slateplane-system', 'slateplane-controller'),
  });
  return cluster.stop;
}
