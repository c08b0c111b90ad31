import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import type { TenantIdentity } from '../../../../controller/model/synced-tenant.ts';
import type { Settings } from './synced-tenant.ts';

export interface ControllerJob {
  clusters: Record<'host' | 'tenant', { kubeconfig: string }>;
  identity: TenantIdentity;
  /** The tenant's namespace to sync. */
  namespace: string;
}

function orderOf({ clusters, identity, namespace }: ControllerJob, settings: Settings) {
  const kubeconfigs = { host: clusters.host.kubeconfig, tenant: clusters.tenant.kubeconfig };
  return { kubeconfigs, identity, namespace, settings };
}

/** Bundles controller-process.ts as the product is bundled, so that it starts and runs as fast. */
export async function buildController() {
  const folder = await mkdtemp(join(tmpdir(), 'slateplane-sync-'));
  const outfile = join(folder, 'controller.mjs');
  await build({
    entryPoints: [join(import.meta.dirname, 'controller-process.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner: {
      js: "import { createRequire as required } from 'node:module'; const require = required(import.meta.url);",
    },
  });
  return {
    remove: () => rm(folder, { recursive: true, force: true }),
    spawn(job: ControllerJob, settings: Settings) {
      const child = fork(outfile, [JSON.stringify(orderOf(job, settings))], { execArgv: [] });
      return {
        /** Gives the process's CPU time once it has loaded, just before it starts the sync. */
        loaded: once(child, 'message').then(([seconds]) => seconds as number),
        exited: once(child, 'exit'),
        kill: () => void child.kill('SIGKILL'),
        addTenant: (other: ControllerJob, itsSettings: Settings) => void child.send(orderOf(other, itsSettings)),
        async cpuSeconds(): Promise<number> {
          child.send('cpu');
          return (await once(child, 'message'))[0];
        },
      };
    },
  };
}
