import { isIPv6 } from 'node:net';
import type { AnyObject, ObjectMeta } from '../../kube/kube-object.ts';
import type { Controls, EgressRule, IngressRule, NetworkPeer, NetworkPort, TenantCluster } from '../../model/crds.ts';
import { type DistributionName, distributionOf } from '../../model/crds.ts';
import * as names from '../../model/names.ts';
import { namespaceLabels, tenantLabels } from '../../model/reverse-mapping.ts';
import { ETCD_CLIENT_PORT, ETCD_PEER_PORT } from '../control-plane/etcd/manifests.ts';
import { selectorOf } from '../control-plane/stateful-set.ts';
import type { Installation } from '../settings.ts';

const GATEWAY_PORT = 8080;
const WORKLOAD_POLICIES = [
  'default-deny',
  'allow-platform',
  'allow-dns',
  'allow-same-tenant',
  'allow-exceptions',
] as const;
type PolicyName = (typeof WORKLOAD_POLICIES)[number];
type Labels = Record<string, string>;

/** A direction that is present is closed to all but its rules. */
interface Rules {
  ingress?: IngressRule[];
  egress?: EgressRule[];
}

/** Every policy that a tenant may have in its own namespace. */
export function possibleWorkloadPolicies(tenant: names.TenantName): ObjectMeta[] {
  return WORKLOAD_POLICIES.map((name) => workloadMetadata(tenant, name));
}

/** The policies around a tenant's pods. */
export function workloadPolicies(tenant: TenantCluster, controls: Controls, installation: Installation): AnyObject[] {
  const { name, namespace } = tenant.metadata;
  const { egressPolicy } = tenant.spec.networking;
  const deniesIngress = controls.defaultDenyNetworkPolicy;
  const deniesEgress = egressPolicy === 'deny-by-default' || (deniesIngress && egressPolicy !== 'unrestricted');
  if (!deniesIngress && !deniesEgress) return [];

  const [pods, dnsPods] = [tenantLabels(name), namespaceLabels(name, 'kube-system')];
  const ownPods = peer(namespace, pods);
  const controlPlane = peer(names.controlPlaneNamespace(tenant.metadata), selectorOf(distributionOf(tenant)));
  const dnsPorts = bothProtocols(names.TENANT_DNS_PORT);
  // An exception for a direction that is open would close it to all else.
  const within = (key: PolicyName, selector: Labels, { ingress = [], egress = [] }: Rules): AnyObject[] => {
    const needed = (denied: boolean, rules: unknown[]) => denied && (key === 'default-deny' || rules.length > 0);
    const rules = {
      ...(needed(deniesIngress, ingress) && { ingress }),
      ...(needed(deniesEgress, egress) && { egress }),
    };
    return Object.keys(rules).length > 0 ? [policy(workloadMetadata(tenant.metadata, key), selector, rules)] : [];
  };
  const opensOwnPods = egressPolicy === 'allow-same-tenant' || egressPolicy === 'unrestricted';

  return [
    ...within('default-deny', pods, {}),
    ...within('allow-platform', pods, {
      ingress: [{ from: [controlPlane] }],
      egress: [
        { to: [peer(namespace, dnsPods)], ports: dnsPorts },
        { to: [controlPlane], ports: [tcp(names.SERVER_PORT)] },
        { to: [platformPeer(installation, 'gateway')], ports: [tcp(GATEWAY_PORT)] },
      ],
    }),
    ...within('allow-dns', dnsPods, {
      ingress: [{ from: [ownPods], ports: dnsPorts }],
      egress: [hostDns(installation)],
    }),
    ...within(
      'allow-same-tenant',
      pods,
      opensOwnPods ? { ingress: [{ from: [ownPods] }], egress: [{ to: [ownPods] }] } : {},
    ),
    ...within('allow-exceptions', pods, controls.allow),
  ];
}

/** A tenant's webhooks make its API server call out, to any address that the tenant names. */
export function apiServerPolicy(
  tenant: names.TenantName,
  server: DistributionName,
  installation: Installation,
): AnyObject {
  return policy(names.controlPlaneMetadata(tenant, server, server), selectorOf(server), {
    ingress: [{ ports: [tcp(names.SERVER_PORT)] }],
    egress: [
      hostDns(installation),
      { to: [{ podSelector: { matchLabels: selectorOf('etcd') } }], ports: [tcp(ETCD_CLIENT_PORT)] },
      { to: [platformPeer(installation, 'controller')], ports: [tcp(names.KUBELET_PORT)] },
      { to: [peer(tenant.namespace, tenantLabels(tenant.name))] },
    ],
  });
}

export function etcdPolicy(tenant: names.TenantName, server: DistributionName, installation: Installation): AnyObject {
  // The controller replaces a member that has lost its volume.
  const clients = [{ podSelector: { matchLabels: selectorOf(server) } }, platformPeer(installation, 'controller')];
  const members = [{ podSelector: { matchLabels: selectorOf('etcd') } }];
  return policy(names.controlPlaneMetadata(tenant, names.ETCD, 'etcd'), selectorOf('etcd'), {
    ingress: [
      { from: clients, ports: [tcp(ETCD_CLIENT_PORT)] },
      { from: members, ports: [tcp(ETCD_PEER_PORT)] },
    ],
    egress: [hostDns(installation), { to: members, ports: [tcp(ETCD_PEER_PORT)] }],
  });
}

function policy(metadata: ObjectMeta, matchLabels: Labels, rules: Rules): AnyObject {
  const policyTypes = [...(rules.ingress ? ['Ingress'] : []), ...(rules.egress ? ['Egress'] : [])];
  return { metadata, spec: { podSelector: { matchLabels }, policyTypes, ...rules } };
}

function workloadMetadata(tenant: names.TenantName, name: PolicyName): ObjectMeta {
  return {
    name: `${tenant.name}-${name}`,
    namespace: tenant.namespace,
    labels: names.ownerLabels(tenant, 'isolation'),
  };
}

function peer(namespace: string, pods?: Labels): NetworkPeer {
  return {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    ...(pods && { podSelector: { matchLabels: pods } }),
  };
}

function platformPeer({ namespace }: Installation, component: string): NetworkPeer {
  return peer(namespace, { 'app.kubernetes.io/name': 'slateplane', 'app.kubernetes.io/component': component });
}

/** The addresses matter where a cache on each node answers in place of the pods in kube-system. */
function hostDns({ resolvers }: Installation): EgressRule {
  const addresses = resolvers.map((ip) => ({ ipBlock: { cidr: `${ip}/${isIPv6(ip) ? 128 : 32}` } }));
  return { to: [peer('kube-system'), ...addresses], ports: bothProtocols(53) };
}

function tcp(port: number): NetworkPort {
  return { protocol: 'TCP', port };
}

function bothProtocols(port: number): NetworkPort[] {
  return [{ protocol: 'UDP', port }, tcp(port)];
}
