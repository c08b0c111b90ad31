import { cp, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { k3sImageFor } from '../../../controller/tenants/control-plane/images.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { toolsDir } from '../cluster/tools.ts';

/** Values for the controller's --k3s-image and --etcd-image. */
export const STAND_IN_IMAGES = { k3s: 'localhost/k3s', etcd: 'localhost/etcd:rig' };

/** Both run the same programs. The images of older versions are absent, and so cannot be pulled. */
const VERSIONS = ['v1.33', 'v1.32'];

/** Loads the stand-ins for k3s and etcd into a one-node cluster. */
export async function loadStandIns(cluster: Cluster) {
  const tree = await mkdtemp(join(cluster.dir, 'k3s-image-'));
  await mkdir(join(tree, 'bin'));
  await cp(join(import.meta.dirname, 'k3s'), join(tree, 'stand-in'), { recursive: true });
  await writeFile(join(tree, 'stand-in/package.json'), '{"type":"module"}');
  await writeFile(join(tree, 'bin/k3s'), '#!/bin/sh\nexec node /stand-in/main.ts "$@"\n', { mode: 0o755 });
  await symlink('/usr/local/bin/kubectl', join(tree, 'bin/kubectl'));

  const programs = ['node', 'openssl', 'etcd', 'kubectl', 'kube-apiserver', 'kube-controller-manager'];
  const [tag, ...aliases] = VERSIONS.map((version) => k3sImageFor(version, STAND_IN_IMAGES.k3s));
  await cluster.loadImage('k3s', [...programs.map((name) => join(toolsDir, 'bin', name)), tree], { tag, aliases });
  await cluster.loadImage('etcd', [join(toolsDir, 'bin/etcd')]);
  await rm(tree, { recursive: true });
}
