// What a tenant's sync must remember across restarts. It lives in a ConfigMap beside the mirrors.
import type { KubeClient } from '../../kube/kube-client.ts';
import type { KubeObject, ObjectName } from '../../kube/kube-object.ts';
import { CONFIG_MAPS } from '../../kube/resources.ts';
import { MANAGED_BY_LABEL, MANAGER, tenantLabels } from '../../model/reverse-mapping.ts';
import type { TenantIdentity } from '../../model/synced-tenant.ts';
import { isSameJson } from '../plan/content.ts';

export interface KindName {
  apiVersion: string;
  kind: string;
}

export interface SyncState {
  /** The uid of the tenant's `kube-system`, which only an emptied datastore changes. */
  datastore?: string;
  /** Every kind that may have mirrors, whatever the policy says now. */
  kinds: KindName[];
}

type StateObject = KubeObject & { data?: { datastore?: string; kinds?: string } };
type Tenant = Pick<TenantIdentity, 'name' | 'namespace'>;

/** No mirror's name has a dot. */
export function stateLocation({ name, namespace }: Tenant): Required<ObjectName> {
  return { namespace, name: `sync-state.${name}` };
}

export async function readState(host: KubeClient, tenant: Tenant): Promise<SyncState> {
  const { datastore, kinds = '' } = (await readObject(host, tenant))?.data ?? {};
  const lines = [...kinds.matchAll(/^(\S+) (\S+)$/gm)];
  return { datastore, kinds: lines.map(([, apiVersion = '', kind = '']) => ({ apiVersion, kind })) };
}

/** Writes only if that changes it. */
export async function writeState(host: KubeClient, tenant: Tenant, { datastore, kinds }: SyncState): Promise<void> {
  const lines = kinds.map(({ apiVersion, kind }) => `${apiVersion} ${kind}\n`);
  const data = { datastore, kinds: lines.sort().join('') };
  const stored = await readObject(host, tenant);
  const metadata = { ...stateLocation(tenant), labels: tenantLabels(tenant.name) };
  if (!stored) await host.create(CONFIG_MAPS, { metadata, data });
  else if (!isSameJson(stored.data, data)) await host.update(CONFIG_MAPS, { ...stored, data });
}

export async function deleteState(host: KubeClient, tenant: Tenant): Promise<void> {
  const stored = await readObject(host, tenant);
  if (stored) await host.delete(CONFIG_MAPS, stored.metadata, { uid: stored.metadata.uid });
}

async function readObject(host: KubeClient, tenant: Tenant): Promise<StateObject | undefined> {
  const at = stateLocation(tenant);
  const stored = await host.get<StateObject>(CONFIG_MAPS, at);
  if (!stored || stored.metadata.labels?.[MANAGED_BY_LABEL] === MANAGER) return stored;
  throw new Error(`The sync needs the name of the ConfigMap ${at.namespace}/${at.name}, which it did not make.`);
}
