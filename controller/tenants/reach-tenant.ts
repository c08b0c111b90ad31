// How a command outside the host cluster gets to a tenant's API.

import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { directConnection } from '../kube/client/connection.ts';
import { createKubeClient, type KubeClient } from '../kube/client/kube-client.ts';
import { forwardSocket } from '../kube/client/port-forward.ts';
import { isPodReady, type Pod, type Secret } from '../kube/objects/core-types.ts';
import { keyOf } from '../kube/objects/kube-object.ts';
import { PODS, SECRETS } from '../kube/objects/resources.ts';
import { decode } from '../kube/objects/secret-data.ts';
import type { TenantCluster } from '../model/crds.ts';
import { DISTRIBUTION_NAMES, TENANT_CLUSTERS } from '../model/crds.ts';
import {
  COMPONENT_LABEL,
  controlPlaneNamespace,
  kubeconfigSecretName,
  SERVER_PORT,
  type TenantName,
} from '../model/names.ts';
import { type AdminAccess, KUBECONFIG_KEY, readKubeconfig } from './pki/kubeconfig.ts';
import { isPodRunning } from './status/diagnose.ts';

export interface Tunnel {
  /** The tenant's API, at the local port. */
  server: string;
  close(): void;
}

export async function getTenant(host: KubeClient, tenant: TenantName): Promise<TenantCluster> {
  const found = await host.get<TenantCluster>(TENANT_CLUSTERS, tenant);
  if (!found) throw new Error(`There is no TenantCluster "${tenant.name}" in namespace ${tenant.namespace}.`);
  return found;
}

export async function adminAccess(host: KubeClient, tenant: TenantName): Promise<AdminAccess> {
  const at = { name: kubeconfigSecretName(tenant.name), namespace: tenant.namespace };
  const access = readKubeconfig(decode((await host.get<Secret>(SECRETS, at))?.data?.[KUBECONFIG_KEY]));
  if (access) return access;
  throw new Error(`Tenant ${keyOf(tenant)} has no kubeconfig yet. ${await explain(host, tenant)}`);
}

export async function externalEndpoint(host: KubeClient, tenant: TenantName): Promise<string> {
  const endpoint = (await getTenant(host, tenant)).status?.externalEndpoint;
  if (endpoint) return endpoint;
  throw new Error('The tenant has no externalEndpoint. Set controlPlane.expose.loadBalancer, and wait for an address.');
}

/** Forwards a loopback port to the tenant's API. Each connection picks a pod anew, so it outlives restarts. */
export async function openTunnel(
  host: KubeClient,
  tenant: TenantName,
  { port = 0, onError }: { port?: number; onError?: (error: unknown) => void } = {},
): Promise<Tunnel> {
  await findServer(host, tenant);
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket)).on('error', () => {});
    findServer(host, tenant)
      .then((pod) => forwardSocket(host, pod.metadata, SERVER_PORT, socket))
      .catch((error) => onError?.(error))
      .finally(() => socket.end().resume());
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    // The API's certificate always has this address.
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** An admin of the tenant's API, through a tunnel that closes with the client. */
export async function connectToTenant(host: KubeClient, tenant: TenantName): Promise<KubeClient> {
  const access = await adminAccess(host, tenant);
  const tunnel = await openTunnel(host, tenant);
  const client = createKubeClient(directConnection({ ...access, server: tunnel.server }));
  return {
    ...client,
    close() {
      client.close();
      tunnel.close();
    },
  };
}

async function findServer(host: KubeClient, tenant: TenantName): Promise<Pod> {
  const labelSelector = `${COMPONENT_LABEL} in (${DISTRIBUTION_NAMES.join(',')})`;
  const selection = { namespace: controlPlaneNamespace(tenant), labelSelector };
  const pods = await host.list<Pod>(PODS, selection);
  const pod = pods.find(isPodReady) ?? pods.find(isPodRunning);
  if (!pod) throw new Error(`Tenant ${keyOf(tenant)} has no running server. ${await explain(host, tenant)}`);
  return pod;
}

async function explain(host: KubeClient, tenant: TenantName): Promise<string> {
  const { status } = await getTenant(host, tenant);
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return ready ? `It is ${status?.phase}: ${ready.message}` : 'It has no status: is the controller running?';
}
