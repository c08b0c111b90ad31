import type { V1Container, V1Volume } from '@kubernetes/client-node';
import type { TenantCluster } from '../../../model/crds.ts';
import { CERTIFICATES_SECRET, K3S, K3S_PORT, PKI_SECRET } from '../../../model/names.ts';
import type { StatefulSet } from '../../host-objects.ts';
import { PKI_FILES, TOKEN_KEY } from '../../pki/pki.ts';
import { CONTAINER_DEFAULTS, DATA_VOLUME, resourcesOf, secretVolume, statefulSet } from '../stateful-set.ts';

const KUBECONFIG = '/data/k3s-config/kube-config.yaml';
const TLS = '/data/server/tls';
const ETCD_TLS = '/etcd-tls';
/** The host does these jobs, and the sync reports their results. */
const HOST_CONTROLLERS = [
  'nodeipam',
  'nodelifecycle',
  'persistentvolume-binder',
  'attachdetach',
  'persistentvolume-expander',
  'cloud-node-lifecycle',
  'ttl',
];

export interface K3sPlan {
  image: string;
  serviceCIDR: string;
  /** Names and addresses for the API's certificate. */
  hosts: string[];
  /** Empty for sqlite. */
  etcdEndpoints: string[];
  /** Changes when the tenant's certificates are renewed. */
  certificatesDigest: string;
}

export function k3sArguments({ spec }: TenantCluster, { serviceCIDR, hosts, etcdEndpoints }: K3sPlan): string[] {
  const datastore = [
    `--datastore-endpoint=${etcdEndpoints.join(',')}`,
    `--datastore-cafile=${ETCD_TLS}/etcd-server-ca.crt`,
    `--datastore-certfile=${ETCD_TLS}/etcd-client.crt`,
    `--datastore-keyfile=${ETCD_TLS}/etcd-client.key`,
  ];
  return [
    'server',
    '--data-dir=/data',
    `--write-kubeconfig=${KUBECONFIG}`,
    // Without an agent k3s needs no root, and registers no node.
    '--disable-agent',
    '--disable-scheduler',
    '--disable-cloud-controller',
    '--disable-helm-controller',
    '--disable-network-policy',
    '--flannel-backend=none',
    // In every other mode k3s reaches kubelets and webhooks through its agents' tunnels.
    '--egress-selector-mode=disabled',
    '--disable=traefik,servicelb,metrics-server,local-storage,coredns',
    `--service-cidr=${serviceCIDR}`,
    ...(spec.networking.podCIDR ? [`--cluster-cidr=${spec.networking.podCIDR}`] : []),
    ...hosts.map((host) => `--tls-san=${host}`),
    '--kube-apiserver-arg=endpoint-reconciler-type=none',
    // Only a host name is sent as SNI, which is how the kubelet endpoint tells tenants apart.
    '--kube-apiserver-arg=kubelet-preferred-address-types=Hostname',
    `--kube-controller-manager-arg=controllers=*,${HOST_CONTROLLERS.map((name) => `-${name}`).join(',')}`,
    ...(etcdEndpoints.length > 0 ? datastore : []),
  ];
}

export function k3sStatefulSet(tenant: TenantCluster, plan: K3sPlan): StatefulSet {
  const usesEtcd = plan.etcdEndpoints.length > 0;
  const common = { ...CONTAINER_DEFAULTS, image: plan.image, resources: resourcesOf(tenant, '256Mi') };
  const data = { name: DATA_VOLUME, mountPath: '/data' };

  // k3s rewrites these files, so they cannot be mounted. With the old leaves gone it issues them anew, for a year, and
  // it takes `cred` from the datastore, where one that differs from a restored datastore's would be fatal.
  const script = [`rm -rf ${TLS} /data/server/cred`, `mkdir -p ${TLS}/etcd`, ...PKI_FILES.map(copyCommand)];
  const copyKeys: V1Container = {
    ...common,
    name: 'copy-keys',
    command: ['/bin/sh', '-ec', script.join('; ')],
    volumeMounts: [data, { name: 'pki', mountPath: '/pki', readOnly: true }],
  };
  const ping = { httpGet: { scheme: 'HTTPS', path: '/ping', port: K3S_PORT }, timeoutSeconds: 10 };
  const server: V1Container = {
    ...common,
    name: K3S,
    command: ['/bin/k3s'],
    args: k3sArguments(tenant, plan),
    env: [{ name: 'K3S_TOKEN', valueFrom: { secretKeyRef: { name: PKI_SECRET, key: TOKEN_KEY } } }],
    ports: [{ name: 'https', containerPort: K3S_PORT }],
    startupProbe: { ...ping, periodSeconds: 2, failureThreshold: 300 },
    livenessProbe: { ...ping, periodSeconds: 10, failureThreshold: 6 },
    // /readyz needs credentials. In the image `k3s kubectl` fails, and the link /bin/kubectl works.
    readinessProbe: {
      exec: { command: ['/bin/kubectl', `--kubeconfig=${KUBECONFIG}`, 'get', '--raw=/readyz'] },
      periodSeconds: 5,
      timeoutSeconds: 15,
    },
    // Serves on until the Service sends requests only to the other replicas.
    lifecycle: usesEtcd ? { preStop: { exec: { command: ['/bin/sleep', '3'] } } } : undefined,
    volumeMounts: [
      data,
      { name: 'rancher', mountPath: '/etc/rancher' },
      { name: 'tmp', mountPath: '/tmp' },
      ...(usesEtcd ? [{ name: 'etcd-tls', mountPath: ETCD_TLS, readOnly: true }] : []),
    ],
  };
  const volumes: V1Volume[] = [
    secretVolume('pki', PKI_SECRET, PKI_FILES),
    { name: 'rancher', emptyDir: {} },
    { name: 'tmp', emptyDir: {} },
  ];
  if (usesEtcd) {
    const files = ['etcd-server-ca.crt', 'etcd-client.crt', 'etcd-client.key'];
    volumes.push({ name: DATA_VOLUME, emptyDir: {} }, secretVolume('etcd-tls', CERTIFICATES_SECRET, files));
  }

  return statefulSet(tenant, K3S, {
    replicas: tenant.spec.controlPlane.replicas,
    // Servers that start together on an empty datastore race to fill it.
    podManagementPolicy: 'OrderedReady',
    holdsData: !usesEtcd,
    // k3s renews its own certificates only when it starts, so it restarts whenever ours are renewed.
    annotations: { 'tenantplane.io/certificates': plan.certificatesDigest },
    pod: { initContainers: [copyKeys], containers: [server], volumes },
  });
}

function copyCommand(file: string): string {
  return `cp /pki/${file} ${TLS}/${file.replace(/^etcd-/, 'etcd/')}`;
}
