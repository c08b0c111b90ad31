// No test cluster here enforces NetworkPolicies, so their meaning is checked by evaluating them as Kubernetes defines it.
import { expect, test } from 'vitest';
import { effectiveControls } from '../../../controller/model/effective-controls.ts';
import { ownerLabels } from '../../../controller/model/names.ts';
import { namespaceLabels } from '../../../controller/model/reverse-mapping.ts';
import {
  apiServerPolicy,
  etcdPolicy,
  workloadPolicies,
} from '../../../controller/tenants/boundary/network-policies.ts';
import { installation, tenantWith } from './fixtures.ts';

const dev = tenantWith().metadata;
const platform = (component: string) => ({
  namespace: 'slateplane-system',
  labels: { 'app.kubernetes.io/name': 'slateplane', 'app.kubernetes.io/component': component },
});
const PARTIES = {
  pod: { namespace: 'team', labels: namespaceLabels('dev', 'default') },
  sibling: { namespace: 'team', labels: namespaceLabels('dev', 'other') },
  dns: { namespace: 'team', labels: namespaceLabels('dev', 'kube-system') },
  api: { namespace: 'cp-x-dev-x-team', labels: ownerLabels(dev, 'k3s') },
  etcd: { namespace: 'cp-x-dev-x-team', labels: ownerLabels(dev, 'etcd') },
  neighbour: { namespace: 'team', labels: namespaceLabels('other', 'default') },
  namesake: { namespace: 'elsewhere', labels: namespaceLabels('dev', 'default') },
  otherApi: { namespace: 'cp-x-dev-x-elsewhere', labels: ownerLabels({ name: 'dev', namespace: 'elsewhere' }, 'k3s') },
  gateway: platform('gateway'),
  controller: platform('controller'),
  hostDns: { namespace: 'kube-system', labels: {} },
  internet: { ip: '203.0.113.1' },
};

const selects = (selector, labels) =>
  Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value);

function isPeer(peer, party, home: string) {
  if (peer.ipBlock || party.ip) return peer.ipBlock?.cidr === `${party.ip}/32`;
  const inNamespace = peer.namespaceSelector
    ? selects(peer.namespaceSelector, { 'kubernetes.io/metadata.name': party.namespace })
    : party.namespace === home;
  return inNamespace && selects(peer.podSelector, party.labels);
}

function allows(policies, type: string, self, other, port: number) {
  const applying = policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === self.namespace &&
      spec.policyTypes.includes(type) &&
      selects(spec.podSelector, self.labels),
  );
  const opens = ({ ports, from, to, peers = from ?? to }) =>
    (!ports || ports.some((entry) => entry.port === port)) &&
    (!peers || peers.some((peer) => isPeer(peer, other, self.namespace)));
  return applying.length === 0 || applying.some(({ spec }) => spec[type.toLowerCase()].some(opens));
}

/** Those of the flows, written `from>to:port`, that get through. */
function open(flows: string[], level: string, egressPolicy?: string, allow = {}) {
  const policies = [
    ...workloadPolicies(
      tenantWith({ networking: { egressPolicy } }),
      effectiveControls({ level, controls: { allow } }),
      installation,
    ),
    apiServerPolicy(dev, 'k3s', installation),
    etcdPolicy(dev, 'k3s', installation),
  ];
  return flows.filter((flow) => {
    const [from, to, port] = flow.split(/[>:]/).map((word) => PARTIES[word] ?? Number(word));
    return allows(policies, 'Egress', from, to, port) && allows(policies, 'Ingress', to, from, port);
  });
}

const NEEDED = ['pod>dns:1053', 'pod>api:6443', 'pod>gateway:8080', 'api>pod:9443', 'dns>hostDns:53', 'dns>api:6443'];
const AMONG = ['pod>sibling:80'];
const OUT = [
  'pod>internet:443',
  'pod>neighbour:80',
  'pod>namesake:80',
  'pod>otherApi:6443',
  'pod>hostDns:53',
  'pod>controller:10250',
];
const IN = ['neighbour>pod:80', 'namesake>pod:80', 'otherApi>pod:80', 'neighbour>dns:1053', 'internet>pod:80'];
const ALL = [...NEEDED, ...AMONG, ...OUT, ...IN];

test.each([
  ['restricted', undefined, NEEDED],
  ['sandboxed', 'deny-by-default', NEEDED],
  ['restricted', 'allow-same-tenant', [...NEEDED, ...AMONG]],
  ['restricted', 'unrestricted', [...NEEDED, ...AMONG, ...OUT]],
  ['baseline', undefined, ALL],
  ['baseline', 'allow-same-tenant', ALL],
  ['baseline', 'unrestricted', ALL],
  ['baseline', 'deny-by-default', [...NEEDED, ...IN]],
])('level %s with egress policy %s opens exactly what it should', (level, egressPolicy, expected) => {
  expect(open(ALL, level, egressPolicy)).toEqual(expected);
});

test('an exception opens its own flow, and closes nothing that was open', () => {
  const peers = [{ ipBlock: { cidr: '203.0.113.1/32' } }];
  const allow = { egress: [{ to: peers, ports: [{ port: 443 }] }], ingress: [{ from: peers }] };
  expect(open([...ALL, 'pod>internet:80'], 'restricted', undefined, allow)).toEqual([
    ...NEEDED,
    'pod>internet:443',
    'internet>pod:80',
  ]);
  expect(open(ALL, 'baseline', undefined, allow)).toEqual(ALL);
});

test("a tenant's API server reaches its etcd, DNS, the kubelet endpoint and its own pods, and nothing else", () => {
  const needed = [
    'api>etcd:2379',
    'api>hostDns:53',
    'api>controller:10250',
    'api>pod:443',
    'etcd>etcd:2380',
    'internet>api:6443',
  ];
  const closed = [
    'api>internet:80',
    'api>neighbour:80',
    'api>otherApi:6443',
    'api>controller:8081',
    'pod>etcd:2379',
    'otherApi>etcd:2379',
    'etcd>internet:443',
  ];
  expect(open([...needed, ...closed], 'baseline')).toEqual(needed);
});
