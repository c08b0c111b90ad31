import { install } from './install.ts';
import { buildProduct } from './product-image.ts';
import { canRunCluster, startCluster } from './start-cluster.ts';

// Each project loads its own copy of this module, in one process.
const shared = Symbol.for('slateplane.installed-cluster');

/**
 * A Vitest `globalSetup`. All projects of one run that name it share one installed test cluster.
 * Tests open `inject('installedClusterDir')` with `openInstalledCluster`, and skip if it is undefined.
 */
export default async function setup(project) {
  if (!canRunCluster('node')) return;
  if (globalThis[shared]) return void project.provide('installedClusterDir', globalThis[shared]);

  // `npm test` has built already. A kept cluster means that someone is editing between runs.
  const [cluster] = await Promise.all([startCluster('node'), process.env.RIG_DIR && buildProduct()]);
  await install(cluster);
  globalThis[shared] = cluster.dir;
  project.provide('installedClusterDir', cluster.dir);
  return cluster.stop;
}
