import { expect, inject } from 'vitest';
import { parse, stringify } from 'yaml';
import { controlPlaneNamespace } from '../../../controller/model/names.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, type Tenant } from '../../support/tenants.ts';
import { service, workload } from '../workloads/support/manifests.ts';
import { SERVER } from '../workloads/support/steady-requests.ts';

const dir = inject('installedClusterDir');
export const host = dir && openInstalledCluster(dir);
export const soon = (check) => eventually(check, { timeout: 240_000, interval: 1000 });
export const isReady = (one) => !one.metadata.deletionTimestamp && conditionOf(one, 'Ready')?.status === 'True';
export const apply = (tenant: Tenant, ...objects) => tenant.apply(objects, '--server-side', '--validate=false');

/** The version of the test cluster's kubeadm and kubelet. */
export const JOINABLE = {
  kubernetesVersion: 'v1.33',
  controlPlane: { distribution: 'kubernetes', datastore: { type: 'etcd' }, expose: { loadBalancer: true } },
};

export const WEB = [service('web'), workload('Deployment', 'web', SERVER, { replicas: 2 })];

/** Waits for a condition of the present generation to match, and gives it. */
export function reaches(tenant: Tenant, type: string, wanted: object) {
  return soon(async () => {
    const object = await tenant.object();
    const found = conditionOf(object, type);
    expect(found, found?.message).toMatchObject({ ...wanted, observedGeneration: object.metadata.generation });
    return found;
  });
}

/** Plays a load balancer's controller. The host's kube-proxy then routes the address. */
export async function giveAddress(namespace: string, ip: string) {
  const patch = JSON.stringify({ status: { loadBalancer: { ingress: [{ ip }] } } });
  const at = ['service/api-external', '-n', controlPlaneNamespace({ name: 'dev', namespace })];
  await soon(() => host.kubectl('patch', ...at, '--subresource=status', '--type=merge', '-p', patch));
}

export function joinCommand({ namespace }: Tenant, ...flags: string[]) {
  return host.slateplane(['tenant', 'join-command', 'dev', '-n', namespace, ...flags]);
}

/** Runs the printed line on a machine. */
export async function join(tenant: Tenant, machine: string) {
  const line = await joinCommand(tenant);
  // The team's to edit. The conntrack table is the whole computer's, and lowering an OOM score takes CAP_SYS_RESOURCE.
  const { data } = await tenant.get('configmap/kube-proxy', '-n', 'kube-system');
  const configuration = { ...parse(data['config.conf']), conntrack: { maxPerCore: 0 }, oomScoreAdj: 0 };
  const patch = JSON.stringify({ data: { 'config.conf': stringify(configuration) } });
  await tenant.kubectl('patch', 'configmap/kube-proxy', '-n', 'kube-system', '-p', patch);
  await host.execOn(machine, line.split(' '));
}

/** What is in the tenant's namespace on the host and came from the tenant, as `Kind/name`. */
export async function mirrorsOf({ namespace }: Tenant) {
  const kinds = 'pods,services,configmaps,secrets,persistentvolumeclaims,poddisruptionbudgets';
  const { items } = await host.get(kinds, '-n', namespace, '-l', 'tenantplane.io/tenant,!tenantplane.io/component');
  return items.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
}
