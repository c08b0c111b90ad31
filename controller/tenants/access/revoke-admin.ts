import { X509Certificate } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { NAMESPACES, SECRETS } from '../../kube/objects/resources.ts';
import { isPaused, kubeconfigSecretName, type TenantName } from '../../model/names.ts';
import { adminAccess, connectToTenant, getTenant } from '../reach-tenant.ts';
import { isAsleepOrFalling } from '../sleep/sleep-state.ts';
import { adminUserOf } from './admin.ts';

const PATIENCE_MS = 120_000;

/**
 * Has the controller replace the admin kubeconfig, and waits until the new one works, which is when the old one stops.
 * Gives the time until which the old one works all the same, if it is of the kind that cannot be revoked.
 */
export async function revokeAdmin(host: KubeClient, tenant: TenantName): Promise<string | undefined> {
  const found = await getTenant(host, tenant);
  if (isAsleepOrFalling(found)) throw new Error('The tenant is asleep, so nothing would be revoked. Wake it first.');
  if (isPaused(found.metadata)) {
    throw new Error('The tenant is paused, so no new kubeconfig would be made. Resume it first.');
  }
  const { cert } = await adminAccess(host, tenant);
  await host.delete(SECRETS, { name: kubeconfigSecretName(tenant.name), namespace: tenant.namespace });

  const deadline = performance.now() + PATIENCE_MS;
  while (!(await isAdminServed(host, tenant))) {
    if (performance.now() > deadline) {
      throw new Error(
        'The old kubeconfig still works, because no new one does yet. It stops once the controller reaches the ' +
          "tenant's API: see the tenant's Ready condition.",
      );
    }
    await delay(500);
  }
  return adminUserOf(cert) ? undefined : new Date(new X509Certificate(cert).validTo).toISOString();
}

async function isAdminServed(host: KubeClient, tenant: TenantName): Promise<boolean> {
  try {
    const api = await connectToTenant(host, tenant);
    await api.get(NAMESPACES, { name: 'default' }).finally(api.close);
    return true;
  } catch {
    return false;
  }
}
