import { join } from 'node:path';
import { helmPath } from '../../../infra/helm.ts';
import type { Cluster } from '../../support/cluster/cluster.ts';
import { awaitRollout, systemNamespace } from '../../support/cluster/installed-cluster.ts';
import { loadProductImage } from '../../support/cluster/product-image.ts';
import { runProgram } from '../../support/cluster/run-program.ts';

/** Installs a build's chart or upgrades to it, as its manual says. The controller is left to its default images. */
export async function installBuild(cluster: Cluster, build: string) {
  const image = await loadProductImage(cluster, build);
  const values = { image, controller: { replicas: 1 }, gateway: { enabled: true, replicas: 1 } };
  const release = ['slateplane', join(build, 'infra/chart'), '--namespace', systemNamespace];
  const args = ['upgrade', '--install', ...release, '--kubeconfig', cluster.kubeconfig, '--values', '-'];
  await runProgram(helmPath(), args, { input: JSON.stringify(values) });
  await awaitRollout(cluster, 'controller');
  await awaitRollout(cluster, 'gateway');
}
