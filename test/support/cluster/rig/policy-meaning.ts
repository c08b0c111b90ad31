// What NetworkPolicies mean, from the API's documentation. It shares no code with the product, which it judges.
import { BlockList, isIPv6 } from 'node:net';
import type { V1ContainerPort, V1IPBlock, V1LabelSelector, V1NetworkPolicyPort } from '@kubernetes/client-node';

type Labels = Record<string, string>;
export type Direction = 'Ingress' | 'Egress';

/** A pod, or with only an address, anything else. */
export interface Party {
  address: string;
  namespace?: string;
  labels?: Labels;
  ports?: V1ContainerPort[];
}

export interface Network {
  pods: Party[];
  namespaceLabels: Record<string, Labels>;
  /** As the API serves them, so with `policyTypes`. */
  policies: { metadata: { namespace: string }; spec }[];
}

/** Traffic that a policy lets through. What is left out is not limited. */
export interface Opening {
  peer?: V1IPBlock;
  protocol?: string;
  ports?: { first: number; last: number };
}

/** All that may pass in one direction of a pod. Undefined if no policy isolates it, so that everything may. */
export function openingsOf(pod: Party, direction: Direction, network: Network): Opening[] | undefined {
  const isolating = network.policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === pod.namespace &&
      spec.policyTypes.includes(direction) &&
      selects(spec.podSelector, pod.labels),
  );
  if (isolating.length === 0) return undefined;
  const rules = isolating.flatMap(({ spec }) => (direction === 'Ingress' ? spec.ingress : spec.egress) ?? []);
  return rules.flatMap((rule) => {
    const peers = direction === 'Ingress' ? rule.from : rule.to;
    const blocks = peers?.length ? peers.flatMap((peer) => blocksOf(peer, pod.namespace, network)) : [undefined];
    return blocks.flatMap((peer) => {
      if (!rule.ports?.length) return [{ peer }];
      return rule.ports.flatMap((port) => portOpenings(port, peer, direction === 'Ingress' ? pod : network.pods));
    });
  });
}

/** Whether a new connection passes both the egress of its source and the ingress of its destination. */
export function connects(from: Party, to: Party, { port, protocol = 'TCP' }, network: Network): boolean {
  const passes = (pod: Party, direction: Direction, other: Party) =>
    openingsOf(pod, direction, network)?.some(
      (opening) =>
        contains(opening.peer, other.address) &&
        (opening.protocol ?? protocol) === protocol &&
        (!opening.ports || (opening.ports.first <= port && port <= opening.ports.last)),
    ) ?? true;
  return passes(from, 'Egress', to) && passes(to, 'Ingress', from);
}

function blocksOf({ ipBlock, namespaceSelector, podSelector }, home: string, network: Network): V1IPBlock[] {
  if (ipBlock) return [ipBlock];
  const inNamespace = ({ namespace }: Party) =>
    namespaceSelector ? selects(namespaceSelector, network.namespaceLabels[namespace]) : namespace === home;
  return network.pods.filter((pod) => inNamespace(pod) && selects(podSelector, pod.labels)).map(blockOf);
}

/** A port's name is looked up in the destination: the pod itself for ingress, and each of its peers for egress. */
function portOpenings(entry: V1NetworkPolicyPort, peer: V1IPBlock | undefined, destination: Party | Party[]) {
  const { protocol = 'TCP', port, endPort } = entry;
  if (port === undefined) return [{ peer, protocol }];
  if (typeof port === 'number') return [{ peer, protocol, ports: { first: port, last: endPort ?? port } }];
  const named = (pod: Party, to: V1IPBlock | undefined) =>
    (pod.ports ?? [])
      .filter((own) => own.name === port && (own.protocol ?? 'TCP') === protocol)
      .map(({ containerPort }) => ({ peer: to, protocol, ports: { first: containerPort, last: containerPort } }));
  if (!Array.isArray(destination)) return named(destination, peer);
  return destination.filter((pod) => contains(peer, pod.address)).flatMap((pod) => named(pod, blockOf(pod)));
}

function selects(selector: V1LabelSelector | undefined, labels: Labels = {}): boolean {
  const meets = ({ key, operator, values = [] }) =>
    ({
      In: values.includes(labels[key]),
      NotIn: !values.includes(labels[key]),
      Exists: Object.hasOwn(labels, key),
      DoesNotExist: !Object.hasOwn(labels, key),
    })[operator];
  return (
    Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector?.matchExpressions ?? []).every(meets)
  );
}

function blockOf({ address }: Party): V1IPBlock {
  return { cidr: `${address}/${isIPv6(address) ? 128 : 32}` };
}

function contains(block: V1IPBlock | undefined, address: string): boolean {
  return !block || (inRange(block.cidr, address) && !block.except?.some((range) => inRange(range, address)));
}

/** Property tests ask the same few questions very often. */
const answers = new Map<string, boolean>();

function inRange(cidr: string, address: string): boolean {
  const question = `${cidr} ${address}`;
  if (!answers.has(question)) answers.set(question, checkRange(cidr, address));
  return answers.get(question);
}

function checkRange(cidr: string, address: string): boolean {
  const [base, bits] = cidr.split('/');
  if (isIPv6(base) !== isIPv6(address)) return false;
  const family = isIPv6(base) ? 'ipv6' : 'ipv4';
  const range = new BlockList();
  range.addSubnet(base, Number(bits), family);
  return range.check(address, family);
}
