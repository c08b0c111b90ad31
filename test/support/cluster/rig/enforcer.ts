// A STAND-IN for a network plugin's enforcement of NetworkPolicies. It keeps one nftables table on each node.
// Run by the rig as `enforcer.ts STATE_DIR API_PORT PORT`. Each of its routes answers once the rules are in force:
//   /pod?uid=&address=   from guarded-bridge: a pod has been given this address
//   /on, /off            whether policies are enforced
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import type { V1Namespace, V1NetworkPolicy, V1Pod } from '@kubernetes/client-node';
import { runProgram } from '../run-program.ts';
import { follow } from './api.ts';
import { type Direction, type Network, type Opening, openingsOf, type Party } from './policy-meaning.ts';

const pods = new Map<string, V1Pod>();
const namespaces = new Map<string, V1Namespace>();
const policies = new Map<string, V1NetworkPolicy>();
const uidByAddress = new Map<string, string>();
const tableByNode = new Map<string, string>();
let enforcing = true;

function currentNetwork() {
  const parties = [...uidByAddress].flatMap(([address, uid]) => {
    if (!pods.has(uid)) return [];
    const { metadata, spec } = pods.get(uid);
    const ports = [...spec.containers, ...(spec.initContainers ?? [])].flatMap((container) => container.ports ?? []);
    return [{ address, namespace: metadata.namespace, labels: metadata.labels, ports, node: spec.nodeName }];
  });
  const labels = [...namespaces.values()].map(({ metadata }) => [metadata.name, metadata.labels]);
  const inForce = enforcing ? [...policies.values()] : [];
  return { pods: parties, namespaceLabels: Object.fromEntries(labels), policies: inForce };
}

function matchOf({ peer, protocol, ports }: Opening, peerField: string): string {
  return [
    peer && `${peerField} ${peer.cidr}`,
    ...(peer?.except ?? []).map((range) => `${peerField} != ${range}`),
    protocol && `meta l4proto ${protocol.toLowerCase()}`,
    ports && `th dport >= ${ports.first} th dport <= ${ports.last}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** A packet leaves the chain by `return` if it may pass. A pod can always reach itself. */
function chainOf(direction: Direction, local: Party[], network: Network): string {
  const [own, other] = direction === 'Ingress' ? ['ip daddr', 'ip saddr'] : ['ip saddr', 'ip daddr'];
  const rules = local.flatMap((pod) => {
    const openings = openingsOf(pod, direction, network)?.filter(({ peer }) => !peer?.cidr.includes(':'));
    if (!openings) return [];
    const passing = [`${other} ${pod.address}`, ...openings.map((opening) => matchOf(opening, other))];
    return [...passing.map((match) => `${match} return`), 'drop'].map((rule) => `${own} ${pod.address} ${rule}`);
  });
  return `chain ${direction} {\n${rules.join('\n')}\n}`;
}

/** The hooks come after kube-proxy's DNAT. What a node sends to its own pods passes neither, so it is always let in. */
function tableOf(local: Party[], network: Network): string {
  const hook = (name: string) => `type filter hook ${name} priority -10; ct state established,related accept`;
  return `table ip policies
    delete table ip policies
    table ip policies {
      ${chainOf('Egress', local, network)}
      ${chainOf('Ingress', local, network)}
      chain forward { ${hook('forward')}; jump Egress; jump Ingress; }
      chain input { ${hook('input')}; jump Egress; }
    }\n`;
}

async function writeTables() {
  const network = currentNetwork();
  const byNode = Map.groupBy(network.pods, (pod) => pod.node);
  for (const node of new Set([...byNode.keys(), ...tableByNode.keys()])) {
    const table = tableOf(byNode.get(node) ?? [], network);
    const space = `/run/netns/${node}`;
    if (table === tableByNode.get(node) || !existsSync(space)) continue;
    await runProgram('nsenter', [`--net=${space}`, 'nft', '-f', '-'], { input: table });
    tableByNode.set(node, table);
  }
}

let latest: Promise<void> = Promise.resolve();
let isQueued = false;

/** One write runs at a time, and all the changes that come meanwhile share the next. */
function enforce(): Promise<void> {
  if (isQueued) return latest;
  isQueued = true;
  const write = () => {
    isQueued = false;
    return writeTables();
  };
  latest = latest.then(write, write);
  return latest;
}

async function admit(uid: string, address: string) {
  // The kubelet may have heard of the pod first.
  for (let tries = 0; !pods.has(uid); tries++) {
    if (tries === 300) throw new Error(`There is no pod ${uid}`);
    await delay(100);
  }
  uidByAddress.set(address, uid);
  tableByNode.delete(pods.get(uid).spec.nodeName); // a node that has restarted has lost its table
}

createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://enforcer');
  try {
    if (pathname === '/pod') await admit(searchParams.get('uid'), searchParams.get('address'));
    else if (pathname === '/on' || pathname === '/off') enforcing = pathname === '/on';
    await enforce();
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
}).listen(Number(process.argv[4]));

const updated = () => void enforce().catch(console.error);
await Promise.all([
  follow('api/v1/pods', { objects: pods, updated }),
  follow('api/v1/namespaces', { objects: namespaces, updated }),
  follow('apis/networking.k8s.io/v1/networkpolicies', { objects: policies, updated }),
]);
