import { openCluster } from '../../support/cluster/cluster.ts';
import { loadNodeImage } from '../workloads/support/tenants-setup.ts';

export default async function setup(project) {
  const dir = project.getProvidedContext().installedClusterDir;
  if (dir) await loadNodeImage(openCluster(dir));
}
