import type { Command } from 'commander';
import type { KubeClient } from '../../controller/kube/client/kube-client.ts';
import type { TenantCluster } from '../../controller/model/crds.ts';
import type { TenantName } from '../../controller/model/names.ts';
import type { Requests } from '../../controller/tenants/usage/usage.ts';
import { table } from '../client/output.ts';
import { printError, printOut } from '../terminal.ts';
import { type HostOptions, hostKubeconfigOption, tenantSubcommand, withHost } from './host.ts';
import { label, toYaml } from './render.ts';

const GIB = 2 ** 30;

const usage = () => import('../../controller/tenants/usage/usage.ts');

interface ArgoOptions {
  argocdNamespace: string;
  external?: boolean;
}

export function addFleetCommands(tenant: Command): void {
  tenant
    .command('list')
    .description('List tenants, with what they request of the host and when they expire')
    .option('-n, --namespace <name>', "default: the context's")
    .option('-A, --all-namespaces', 'in every namespace')
    .addOption(hostKubeconfigOption())
    .action((options: HostOptions & { allNamespaces?: boolean }) =>
      withHost('', options, (host, { namespace }) => list(host, options.allNamespaces ? undefined : namespace)),
    );

  tenantSubcommand(tenant, 'argocd-secret')
    .description("Print the Secret that makes the tenant a cluster of Argo CD. It holds the admin's key")
    .option('--argocd-namespace <name>', "Argo CD's own", label, 'argocd')
    .option('--external', "point it at the tenant's load balancer, for an Argo CD outside the host")
    .action((name: string, options: HostOptions & ArgoOptions) =>
      withHost(
        name,
        options,
        async (host, at) => void process.stdout.write(await toYaml(await argoSecret(host, at, options))),
      ),
    );
}

async function list(host: KubeClient, namespace: string | undefined): Promise<void> {
  const { TENANT_CLUSTERS, awaitsTemplate } = await import('../../controller/model/crds.ts');
  const { secondsAwake } = await usage();
  const tenants = await host.list<TenantCluster>(TENANT_CLUSTERS, { namespace });
  const requestsOf = await requestsIn(host, namespace, tenants);
  const round = (amount: number) => String(Number(amount.toFixed(2)));
  const rows = tenants.map((tenant) => {
    const { metadata, spec, status } = tenant;
    return [
      metadata.namespace,
      metadata.name,
      status?.phase ?? 'Pending',
      awaitsTemplate(tenant) ? '-' : spec.kubernetesVersion,
      `${round(secondsAwake(tenant, Date.now()) / 3600)}h`,
      round(requestsOf(metadata, 'cpu')),
      `${round(requestsOf(metadata, 'memory') / GIB)}Gi`,
      `${round(requestsOf(metadata, 'storage') / GIB)}Gi`,
      status?.expiresAt ?? 'never',
    ];
  });
  const head = ['NAMESPACE', 'NAME', 'PHASE', 'VERSION', 'AWAKE', 'CPU', 'MEMORY', 'STORAGE', 'EXPIRES'];
  printOut(table([head, ...rows]).join('\n'));
}

/** A team may read its own namespace, and not its control planes'. */
async function requestsIn(host: KubeClient, namespace: string | undefined, tenants: TenantCluster[]) {
  const { controlPlaneNamespace } = await import('../../controller/model/names.ts');
  const { hasStatus } = await import('../../controller/kube/client/kube-error.ts');
  const { keyOf } = await import('../../controller/kube/objects/kube-object.ts');
  const { readRequests } = await usage();
  const parts = [await readRequests(host, namespace)];
  try {
    for (const { metadata } of namespace ? tenants : [])
      parts.push(await readRequests(host, controlPlaneNamespace(metadata)));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    parts.length = 1;
    printError('The figures leave out the control planes, whose pods you may not list.');
  }
  return (tenant: TenantName, resource: keyof Requests) =>
    parts.reduce((sum, part) => sum + (part.get(keyOf(tenant))?.[resource] ?? 0), 0);
}

async function argoSecret(host: KubeClient, tenant: TenantName, options: ArgoOptions): Promise<object> {
  const { adminAccess, externalEndpoint } = await import('../../controller/tenants/reach-tenant.ts');
  const { encode } = await import('../../controller/kube/objects/secret-data.ts');
  const { server, ca, cert, key } = await adminAccess(host, tenant);
  const name = `${tenant.name}.${tenant.namespace}`;
  const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
  const tlsClientConfig = { caData: encode(ca), certData: encode(cert), keyData: encode(key) };
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: `tenant.${name}`, namespace: options.argocdNamespace, labels },
    stringData: {
      name,
      server: options.external ? await externalEndpoint(host, tenant) : server,
      config: JSON.stringify({ tlsClientConfig }),
    },
  };
}
