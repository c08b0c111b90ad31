// A tenant's own NetworkPolicies. Kubernetes adds policies together, so one cannot be laid over the profile's to narrow
// them. Instead a pod that the tenant's policies select gets a label, which takes it out of the profile's policies,
// and each of the tenant's rules goes to the host cut down to what it has in common with the profile's.
import { holdsRange, isInRange } from '../kube/objects/cidr.ts';
import { matchesSelector } from '../kube/objects/label-selector.ts';
import { NETWORK_POLICIES } from '../kube/objects/resources.ts';
import type { EgressRule, IngressRule, LabelSelector, NetworkPeer, NetworkPort, SyncPolicySpec } from './crds.ts';

export type Direction = 'Ingress' | 'Egress';

/** On the mirror of a pod that the tenant's policies isolate in that direction. */
export const ISOLATED_LABELS: Record<Direction, string> = {
  Ingress: 'tenantplane.io/own-ingress',
  Egress: 'tenantplane.io/own-egress',
};
const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

/** Those of one policy, or as `limits`, all that a profile leaves open to a tenant's pods. */
export interface NetworkRules {
  ingress: IngressRule[];
  egress: EgressRule[];
}

export interface NetworkPolicySpec extends Partial<NetworkRules> {
  podSelector?: LabelSelector;
  policyTypes?: Direction[];
}

type IpBlock = NonNullable<NetworkPeer['ipBlock']>;

export function syncsNetworkPolicies({ resources }: SyncPolicySpec): boolean {
  return resources.some(
    ({ apiVersion, kind, direction }) =>
      apiVersion === NETWORK_POLICIES.apiVersion && kind === NETWORK_POLICIES.kind && direction === 'toHost',
  );
}

/** Whether any egress rule has a range, or no peers. Selectors match only pods of the host. */
export function leadsOutside({ egress }: NetworkRules): boolean {
  return egress.some(({ to }) => !to?.length || to.some(({ ipBlock }) => ipBlock));
}

export function inNamespace(name: string): LabelSelector {
  return { matchLabels: { [NAMESPACE_NAME_LABEL]: name } };
}

/**
 * Rules that allow only what both sides do, for a policy in `namespace`. What no rule can say is left closed: the
 * pods that are in a range, and whether a named port has a certain number.
 */
export function narrow(rules: Partial<NetworkRules>, limits: NetworkRules, namespace: string): NetworkRules {
  function common<Side extends 'from' | 'to'>(side: Side, own: Rule<Side>[], allowed: Rule<Side>[]): Rule<Side>[] {
    const pairs = own.flatMap((one) => allowed.map((other) => [one, other] as const));
    return distinct(
      pairs.flatMap(([one, other]) => {
        const peers = overlap(one[side], other[side], (a, b) => commonPeer(a, b, namespace));
        const ports = overlap(one.ports?.map(withProtocol), other.ports?.map(withProtocol), commonPort);
        // An empty list would mean everything.
        if (peers?.length === 0 || ports?.length === 0) return [];
        return [{ ...(peers && { [side]: peers }), ...(ports && { ports }) } as Rule<Side>];
      }),
    );
  }
  return {
    ingress: common('from', rules.ingress ?? [], limits.ingress),
    egress: common('to', rules.egress ?? [], limits.egress),
  };
}

type Rule<Side extends string> = { [Key in Side]?: NetworkPeer[] } & { ports?: NetworkPort[] };

/** As the API server stores them, which is without empty lists. */
export function asStored({ ingress, egress }: NetworkRules): Partial<NetworkRules> {
  return { ingress: ingress.length > 0 ? ingress : undefined, egress: egress.length > 0 ? egress : undefined };
}

/** A rule's list that is absent or empty matches everything. Here only undefined does. */
function overlap<T>(
  one: T[] | undefined,
  other: T[] | undefined,
  common: (a: T, b: T) => T | undefined,
): T[] | undefined {
  if (!one?.length) return other?.length ? other : undefined;
  if (!other?.length) return one;
  return distinct(one.flatMap((a) => other.flatMap((b) => common(a, b) ?? [])));
}

function withProtocol({ protocol = 'TCP', port, endPort }: NetworkPort): NetworkPort {
  return { protocol, port, endPort };
}

export function holdsAddress({ ipBlock }: NetworkPeer, address: string): boolean {
  return (
    ipBlock !== undefined &&
    isInRange(address, ipBlock.cidr) &&
    !ipBlock.except?.some((hole) => isInRange(address, hole))
  );
}

export function opensPort(ports: NetworkPort[] | undefined, wanted: NetworkPort): boolean {
  return !ports?.length || ports.some((port) => commonPort(port, wanted));
}

function commonPort(one: NetworkPort, other: NetworkPort): NetworkPort | undefined {
  if ((one.protocol ?? 'TCP') !== (other.protocol ?? 'TCP')) return undefined;
  if (one.port === undefined) return other;
  if (other.port === undefined) return one;
  if (typeof one.port === 'string' || typeof other.port === 'string') return one.port === other.port ? one : undefined;
  const first = Math.max(one.port, other.port);
  const last = Math.min(one.endPort ?? one.port, other.endPort ?? other.port);
  return first > last ? undefined : { protocol: one.protocol, port: first, endPort: last > first ? last : undefined };
}

export function commonPeer(one: NetworkPeer, other: NetworkPeer, namespace: string): NetworkPeer | undefined {
  if (one.ipBlock || other.ipBlock) {
    const ipBlock = one.ipBlock && other.ipBlock && commonBlock(one.ipBlock, other.ipBlock);
    return ipBlock && { ipBlock };
  }
  const home = inNamespace(namespace);
  const namespaceSelector = commonSelector(one.namespaceSelector ?? home, other.namespaceSelector ?? home);
  const podSelector = commonSelector(one.podSelector ?? {}, other.podSelector ?? {});
  return namespaceSelector && podSelector && { namespaceSelector, podSelector };
}

function commonBlock(one: IpBlock, other: IpBlock): IpBlock | undefined {
  const [outer, { cidr }] = holdsRange(one.cidr, other.cidr) ? [one, other] : [other, one];
  const holes = [...(one.except ?? []), ...(other.except ?? [])];
  if (!holdsRange(outer.cidr, cidr) || holes.some((hole) => holdsRange(hole, cidr))) return undefined;
  const except = distinct(holes.filter((hole) => holdsRange(cidr, hole)));
  return except.length > 0 ? { cidr, except } : { cidr };
}

/** Undefined where it is plain that nothing matches both. */
function commonSelector(one: LabelSelector, other: LabelSelector): LabelSelector | undefined {
  const matchLabels = { ...other.matchLabels, ...one.matchLabels };
  const expressions = distinct([...(one.matchExpressions ?? []), ...(other.matchExpressions ?? [])]);
  const settled = expressions.filter(({ key }) => Object.hasOwn(matchLabels, key));
  if (!matchesSelector({ matchLabels: other.matchLabels, matchExpressions: settled }, matchLabels)) return undefined;
  const matchExpressions = expressions.filter((expression) => !settled.includes(expression));
  return {
    ...(Object.keys(matchLabels).length > 0 && { matchLabels }),
    ...(matchExpressions.length > 0 && { matchExpressions }),
  };
}

function distinct<T>(values: T[]): T[] {
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}
