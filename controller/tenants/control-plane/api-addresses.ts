// The Services through which a tenant's API is reached.

import { messageOf } from '../../../shared/message-of.ts';
import { hasStatus } from '../../kube/client/kube-error.ts';
import type { Service } from '../../kube/objects/core-types.ts';
import { SERVICES } from '../../kube/objects/resources.ts';
import type { TenantCluster } from '../../model/crds.ts';
import { API_PORT, API_SERVICE, apiHostname, controlPlaneNamespace, httpsUrl } from '../../model/names.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Problem } from '../result.ts';
import { apiService, externalApiService } from './services.ts';

/** Gives its cluster IP. Running pods have that in their environment, so a deleted Service asks for its old one. */
export async function ensureApiService(
  { objects, cache }: Reconciler,
  tenant: TenantCluster,
  formerIP?: string,
): Promise<string> {
  const manifest = apiService(tenant);
  if (formerIP && !cache.get(SERVICES, manifest.metadata)) {
    await objects.ensure(SERVICES, apiService(tenant, formerIP)).catch((error) => {
      if (!hasStatus(error, 422)) throw error;
    });
  }
  return (await objects.ensure<Service>(SERVICES, manifest)).spec.clusterIP ?? '';
}

/** How the API is reached from outside: at the address that the spec gives, or else at the load balancer's. */
export function externalAddress(
  { spec }: TenantCluster,
  balancerAddresses: string[],
): { hosts: string[]; endpoint?: string } {
  const given = /^\[?(.+?)\]?(?::(\d+))?$/.exec(spec.controlPlane.expose?.address ?? '');
  const hosts = [...(given?.[1] ? [given[1]] : []), ...balancerAddresses];
  return { hosts, endpoint: hosts[0] && httpsUrl(hosts[0], Number(given?.[2] ?? API_PORT)) };
}

/** What the API's callers may know it by, for its certificate. Its name in the host cluster comes first. */
export function apiHostsOf(
  tenant: TenantCluster,
  { clusterDomain, apiIP, addresses }: { clusterDomain: string; apiIP: string; addresses: string[] },
): [string, ...string[]] {
  const short = `${API_SERVICE}.${controlPlaneNamespace(tenant.metadata)}`;
  const further = [...(tenant.spec.controlPlane.extraTLSSANs ?? []), ...externalAddress(tenant, addresses).hosts];
  return [apiHostname(tenant.metadata, clusterDomain), `${short}.svc`, short, apiIP, ...further];
}

/** Gives the load balancer's names and addresses, names first. */
export async function ensureLoadBalancer(
  { objects, cache }: Reconciler,
  tenant: TenantCluster,
): Promise<{ addresses: string[]; refusal?: Problem }> {
  const manifest = externalApiService(tenant);
  if (!tenant.spec.controlPlane.expose?.loadBalancer) {
    await objects.remove(SERVICES, manifest.metadata);
    return { addresses: [] };
  }
  let refusal: Problem | undefined;
  const service = await objects.ensure<Service>(SERVICES, manifest).catch((error) => {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    refusal = {
      reason: 'LoadBalancerRefused',
      message: `The host refuses the LoadBalancer Service: ${messageOf(error)}`,
    };
    return cache.get<Service>(SERVICES, manifest.metadata);
  });
  return { addresses: balancerAddressesOf(service), refusal };
}

export function balancerAddressesOf(service: Service | undefined): string[] {
  const ingress = service?.status?.loadBalancer?.ingress ?? [];
  const sorted = (field: 'hostname' | 'ip') => ingress.flatMap((entry) => entry[field] || []).sort();
  return [...sorted('hostname'), ...sorted('ip')];
}
