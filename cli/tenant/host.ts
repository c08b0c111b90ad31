import { type Command, Option } from 'commander';
import type { KubeClient } from '../../controller/kube/client/kube-client.ts';
import type { TenantName } from '../../controller/model/names.ts';

export interface HostOptions {
  kubeconfig?: string;
  namespace?: string;
}

export function hostKubeconfigOption(): Option {
  return new Option('--kubeconfig <file>', "the host's (default: $KUBECONFIG, or ~/.kube/config)");
}

/** A subcommand of `tenant`, whose first argument is the tenant's name. */
export function tenantSubcommand(parent: Command, name: string): Command {
  return parent
    .command(name)
    .argument('<tenant>', "the TenantCluster's name")
    .option('-n, --namespace <name>', "the TenantCluster's namespace (default: the context's)")
    .addOption(hostKubeconfigOption());
}

/** Runs `action` with a client of the host cluster. */
export async function withHost(
  name: string,
  options: HostOptions,
  action: (host: KubeClient, tenant: TenantName) => Promise<void>,
): Promise<void> {
  const { loadConnection } = await import('../../controller/kube/client/connection.ts');
  const { createKubeClient } = await import('../../controller/kube/client/kube-client.ts');
  const connection = await loadConnection(options.kubeconfig);
  const host = createKubeClient(connection);
  try {
    await action(host, { name, namespace: options.namespace ?? connection.namespace ?? 'default' });
  } finally {
    host.close();
  }
}
