import type { KubeClient } from '../kube/kube-client.ts';
import type { TenantIdentity } from '../model/synced-tenant.ts';
import type { ControllerContext } from '../runtime/controller-context.ts';
import { publishIdentities } from './publish-identities.ts';

function tenantPrefix({ namespace, name }: Pick<TenantIdentity, 'name' | 'namespace'>): string {
  return `tenant:${namespace}/${name}/`;
}

/**
 * Lets a tenant's tokens be verified as `tenant:` identities. It retries every failure itself, and resolves once
 * `signal` has aborted and its writes have ended. Without a database it resolves at once.
 */
export async function publishTenantIdentities(
  { shared, log }: ControllerContext,
  tenant: TenantIdentity & { api: KubeClient },
  signal: AbortSignal,
): Promise<void> {
  if (!shared) return;
  const cluster = { prefix: tenantPrefix(tenant), uid: tenant.uid };
  await publishIdentities({ ...shared, cluster, api: tenant.api, signal, log }).done;
}

/** Has every token of a deleted tenant refused. Let its `publishTenantIdentities` resolve first. */
export async function forgetTenantIdentities({ shared }: ControllerContext, tenant: TenantIdentity): Promise<void> {
  if (!shared) return;
  const database = await shared.store.open();
  await database`delete from slateplane.clusters where prefix = ${tenantPrefix(tenant)} and uid = ${tenant.uid}`;
}
