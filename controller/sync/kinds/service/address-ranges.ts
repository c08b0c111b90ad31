import { BlockList, isIPv6 } from 'node:net';
import type { SyncedTenant } from '../../../model/synced-tenant.ts';

export function isInRange(address: string, cidr: string): boolean {
  const [network = '', prefix] = cidr.split('/');
  const family = (ip: string) => (isIPv6(ip) ? 'ipv6' : 'ipv4');
  const range = new BlockList();
  range.addSubnet(network, Number(prefix), family(network));
  return range.check(address, family(address));
}

/** For `SyncSupported`: why the tenant's cluster IPs cannot work, if they cannot. */
export function unroutableRange(tenant: Pick<SyncedTenant, 'serviceCIDR' | 'hostServiceCIDRs'>): string[] {
  const { serviceCIDR, hostServiceCIDRs } = tenant;
  const [network = '', prefix] = serviceCIDR.split('/');
  const holdsIt = (range: string) => Number(range.split('/')[1]) <= Number(prefix) && isInRange(network, range);
  if (hostServiceCIDRs.length === 0 || hostServiceCIDRs.some(holdsIt)) return [];
  const hosts = hostServiceCIDRs.join(', ');
  return [`The serviceCIDR ${serviceCIDR} is outside the host's ${hosts}, so its cluster IPs cannot be routed.`];
}
