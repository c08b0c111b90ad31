import type { TestProject } from 'vitest/node';
import { canRunCluster } from '../../../support/cluster/start-cluster.ts';
import { startTwoClusters } from './two-clusters.ts';

declare module 'vitest' {
  interface ProvidedContext {
    syncClusters: { host: string; tenant: string } | undefined;
  }
}

export default async function setup(project: TestProject) {
  if (!canRunCluster('api')) return;
  const { host, tenant, stop } = await startTwoClusters();
  project.provide('syncClusters', { host: host.dir, tenant: tenant.dir });
  return stop;
}
