// What the tests of encryption, the audit log and rotation share.
import { expect } from 'vitest';
import { directConnection, loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { hasStatus } from '../../../controller/kube/client/kube-error.ts';
import { runCli } from '../../support/built-cli.ts';
import type { Cluster } from '../../support/cluster/cluster.ts';
import type { Tenant } from '../../support/tenants.ts';

/** Those of the texts that are in some file on the volumes of the tenant's control plane. */
export async function onVolumes(host: Cluster, { controlPlaneNamespace }: Tenant, texts: string[]) {
  const found = new Set<string>();
  for (const { spec, metadata } of (await host.get('persistentvolumes')).items) {
    if (spec.claimRef?.namespace !== controlPlaneNamespace) continue;
    const node = metadata.annotations['volume.kubernetes.io/selected-node'];
    const script = 'for text; do if grep -rqaF -- "$text" "$0"; then echo "$text"; fi; done';
    for (const text of (await host.execOn(node, ['sh', '-c', script, spec.local.path, ...texts])).split('\n'))
      found.add(text);
  }
  return texts.filter((text) => found.has(text));
}

/** The encryption key in use: how what it has encrypted begins, and the key itself as a configuration spells it. */
export async function encryptionKey(host: Cluster, { controlPlaneNamespace }: Tenant) {
  const { data } = await host.get('secret/certificates', '-n', controlPlaneNamespace);
  const [{ name, secret }] = JSON.parse(atob(data['encryption.yaml'])).resources[0].providers[0].secretbox.keys;
  return { prefix: `k8s:enc:secretbox:v1:${name}:`, secret };
}

/** The events in the log of the tenant's first API server. */
export async function auditLog(host: Cluster, tenant: Tenant) {
  const { distribution } = (await tenant.object()).spec.controlPlane;
  const log = await host.kubectl('logs', `${distribution}-0`, '-n', tenant.controlPlaneNamespace);
  return log.split('\n').flatMap((line) => (line.startsWith('{"kind":"Event"') ? JSON.parse(line) : []));
}

/** Runs `slateplane tenant WORDS` for this tenant, which must succeed. Gives what it printed. */
export async function tenantCommand(host: Cluster, { namespace }: Tenant, words: string[], build?: string) {
  const args = ['tenant', ...words, '-n', namespace, '--kubeconfig', host.kubeconfig];
  const { code, stdout, stderr } = await runCli(args, { build });
  expect(code, stderr).toBe(0);
  return stdout;
}

export function endOverlap(host: Cluster, { name, namespace }: Tenant) {
  return host.kubectl('annotate', `tc/${name}`, '-n', namespace, '--overwrite', 'tenantplane.io/rotate-overlap=0');
}

export function awaitRotation(host: Cluster, { name, namespace }: Tenant) {
  return host.kubectl('wait', `tc/${name}`, '-n', namespace, '--for=condition=KeysRotated', '--timeout=500s');
}

/** Calls `ask` again and again for as long as `work` lasts. Gives what it threw, and how often it was called. */
export async function whileAsking(ask: () => Promise<unknown>, work: () => Promise<unknown>) {
  const failures: string[] = [];
  let isWorking = true;
  const working = work().finally(() => {
    isWorking = false;
  });
  working.catch(() => {});
  let calls = 0;
  for (; isWorking; calls++) {
    await ask().catch((error) => failures.push(`${new Date().toISOString()} ${error.message}`));
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
  await working;
  return { failures, calls };
}

/** Whether the tenant's API knows who a token is of. */
export async function isAccepted({ kubeconfig }: Tenant, token: string) {
  const admin = await loadConnection(kubeconfig);
  const { ca, servername } = await admin.credentials();
  const headers = { authorization: `Bearer ${token}` };
  const api = createKubeClient(directConnection({ server: admin.server, ca, servername, headers }));
  try {
    return Boolean(await api.text({ path: '/api' }));
  } catch (error) {
    if (hasStatus(error, 401)) return false;
    throw error;
  } finally {
    api.close();
  }
}
