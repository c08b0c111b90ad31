import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { dirname, join } from 'node:path';
import { test as base, inject } from 'vitest';
import { hostName } from '../../../../controller/model/host-name.ts';
import { openInstalledCluster } from '../../../support/cluster/installed-cluster.ts';
import { toolsDir } from '../../../support/cluster/tools.ts';
import { eventually } from '../../../support/eventually.ts';
import { openTenant, type Tenant } from '../../../support/tenants.ts';
import { core } from './manifests.ts';
import { DEV, RIVAL } from './tenants-setup.ts';

const dir = inject('installedClusterDir');
/** Concurrent, since most of each test is waiting for pods. */
export const test = dir ? base.concurrent : base.skip;
export const host = dir && openInstalledCluster(dir);
export const [dev, rival] = host ? await Promise.all([openTenant(host, DEV), openTenant(host, RIVAL)]) : [];

/** Each try starts a kubectl, which is too costly to repeat at once. */
export const soon = (check) => eventually(check, { timeout: 240_000, interval: 1000 });

export function inNamespace(tenant: Tenant, name: string) {
  const kubectl = (...args) => tenant.kubectl('-n', name, ...args);
  const nameOnHost = (object: string) => hostName({ tenant: tenant.name, namespace: name, name: object });
  const onHost = (...args) => host.kubectl('-n', tenant.namespace, ...args);
  return {
    name,
    kubectl,
    onHost,
    nameOnHost,
    // Without the OpenAPI document, which a tenant's API is slow to build.
    apply: (...objects) => tenant.apply(objects, '-n', name, '--server-side', '--validate=false'),
    get: (...args) => tenant.get('-n', name, ...args),
    wait: (what: string, ...args) => kubectl('wait', `--for=${what}`, '--timeout=240s', ...args),
    rollout: (object: string) => kubectl('rollout', 'status', object, '--timeout=240s'),
    sh: (target: string, script: string) => kubectl('exec', target, '--', 'sh', '-c', script),

    /** The object's mirror, or undefined. */
    async mirror(kind: string, object: string) {
      const json = await onHost('get', kind, nameOnHost(object), '--ignore-not-found', '-o', 'json');
      return json ? JSON.parse(json) : undefined;
    },

    /** A kubectl that keeps running until the test ends. `wrap` turns its command line into another. */
    start({ onTestFinished }, args: string[], wrap = (command: string[]) => command) {
      const [program, ...rest] = wrap([join(toolsDir, 'bin/kubectl'), '-n', name, ...args]);
      const cache = join(dirname(tenant.kubeconfig), 'cache');
      const child = spawn(program, rest, {
        env: { ...process.env, KUBECONFIG: tenant.kubeconfig, KUBECACHEDIR: cache, NO_PROXY: '*' },
      });
      const running = { child, output: '', exited: new Promise((resolve) => child.on('close', resolve)) };
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (chunk) => {
          running.output += chunk;
        });
      onTestFinished(() => void child.kill());
      return running;
    },
  };
}

/** A namespace for one test, which is deleted after it. */
export async function newNamespace({ onTestFinished }, tenant = dev, name = `test-${randomBytes(4).toString('hex')}`) {
  await tenant.kubectl('create', '-f', '-', { input: core('Namespace', name) });
  onTestFinished(() => tenant.kubectl('delete', 'namespace', name, '--wait=false', '--ignore-not-found'), 60_000);
  const namespace = inNamespace(tenant, name);
  await namespace.wait('create', 'serviceaccount/default');
  return namespace;
}
