import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { loadStandIns, STAND_IN_IMAGES } from '../stand-ins/load-stand-ins.ts';
import type { Cluster } from './cluster.ts';
import { awaitRollout, databaseUrlInside, systemNamespace } from './installed-cluster.ts';
import { loadProductImage } from './product-image.ts';
import { projectRoot } from './tools.ts';

function deploymentPatch(component: string, operations: object[]) {
  return { target: { kind: 'Deployment', name: `slateplane-${component}` }, patch: JSON.stringify(operations) };
}

/** The overlay that a user writes over infra/: an image, the gateway and worker, and some settings. */
function writeOverlay(dir: string, image: { name: string; tag: string }) {
  const useStandIns = Object.entries({ coredns: 'localhost/coredns:rig', ...STAND_IN_IMAGES }).map(([name, value]) => ({
    op: 'add',
    path: '/spec/template/spec/containers/0/env/-',
    value: { name: `SLATEPLANE_${name.toUpperCase()}_IMAGE`, value },
  }));
  const replaceAllAtOnce = { rollingUpdate: { maxSurge: '100%', maxUnavailable: '100%' } };
  const kustomization = {
    resources: ['infra', 'infra/manifests/gateway', 'infra/manifests/worker'].map((path) =>
      relative(dir, join(projectRoot, path)),
    ),
    images: [{ name: 'slateplane', newName: image.name, newTag: image.tag }],
    replicas: [{ name: 'slateplane-gateway', count: 1 }],
    patches: [
      deploymentPatch('controller', [{ op: 'add', path: '/spec/strategy', value: replaceAllAtOnce }, ...useStandIns]),
    ],
  };
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'kustomization.yaml'), JSON.stringify(kustomization));
}

export function applyDatabaseSecret(cluster: Cluster) {
  return cluster.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'slateplane-database', namespace: systemNamespace },
    data: { url: btoa(databaseUrlInside) },
  });
}

/** Brings a test cluster to what infra/, dist/cli and the stand-ins hold now. What has not changed keeps running. */
export async function install(cluster: Cluster) {
  const [image] = await Promise.all([
    loadProductImage(cluster),
    loadStandIns(cluster),
    cluster.rig(['postgres']),
    cluster.kubectl('apply', '-f', join(projectRoot, 'infra/namespace.yaml')),
  ]);
  await applyDatabaseSecret(cluster);
  const overlay = join(cluster.dir, 'cluster/overlay');
  writeOverlay(overlay, image);
  await cluster.kubectl('apply', '-k', overlay);
  await awaitRollout(cluster, 'controller');
}

/** Gives the controller's pods what dist/cli holds now, and leaves all else as it is. */
export async function deployController(cluster: Cluster) {
  const { name, tag } = await loadProductImage(cluster);
  const deployment = ['deployment/slateplane-controller', '-n', systemNamespace];
  await cluster.kubectl('set', 'image', ...deployment, `controller=${name}:${tag}`);
  await awaitRollout(cluster, 'controller');
}
