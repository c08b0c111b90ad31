import { BlockList, isIPv6 } from 'node:net';

/** False across families, although `::/0` holds an IPv6 spelling of every IPv4 address. */
export function isInRange(address: string, cidr: string): boolean {
  const [network = ''] = cidr.split('/');
  if (isIPv6(network) !== isIPv6(address)) return false;
  const family = isIPv6(network) ? 'ipv6' : 'ipv4';
  const range = new BlockList();
  range.addSubnet(network, prefixLength(cidr), family);
  return range.check(address, family);
}

/** Whether `inner` is all or part of `outer`. Two ranges overlap only if one holds the other. */
export function holdsRange(outer: string, inner: string): boolean {
  const [network = ''] = inner.split('/');
  return prefixLength(outer) <= prefixLength(inner) && isInRange(network, outer);
}

/** The range of one address. */
export function rangeOf(address: string): string {
  return `${address}/${isIPv6(address) ? 128 : 32}`;
}

function prefixLength(cidr: string): number {
  return Number(cidr.split('/')[1]);
}
