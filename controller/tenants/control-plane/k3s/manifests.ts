import type { V1Container, V1Volume } from '@kubernetes/client-node';
import type { StatefulSet } from '../../../kube/objects/core-types.ts';
import { type KubeObject, keyOf } from '../../../kube/objects/kube-object.ts';
import type { TenantCluster } from '../../../model/crds.ts';
import { keySetsAnnotation } from '../../../model/key-sets.ts';
import { CERTIFICATES_SECRET, PKI_SECRET, SERVER_PORT } from '../../../model/names.ts';
import { bundleFile } from '../../pki/keys.ts';
import { PKI_FILES, TOKEN_KEY } from '../../pki/pki.ts';
import type { TenantSettings } from '../../settings.ts';
import {
  type ApiServerPlan,
  allControllersBut,
  type Distribution,
  HOST_CONTROLLERS,
  type Security,
  SHARED_MODE_FLAGS,
  securityFiles,
  securityFlags,
} from '../distribution.ts';
import { DEFAULT_IMAGES, imageFor } from '../images.ts';
import { resourcesOf } from '../limits.ts';
import {
  CERTIFICATES_DIGEST,
  CONTAINER_DEFAULTS,
  DATA_VOLUME,
  placementOf,
  secretVolume,
  statefulSet,
} from '../stateful-set.ts';
import { minorOf, TAGS } from '../versions.ts';
import { handOverKeys, SERVING_SECRET } from './hand-over-keys.ts';

const KUBECONFIG = '/data/k3s-config/kube-config.yaml';
const TLS = '/data/server/tls';
const ETCD_TLS = '/etcd-tls';
/** Not under /data: the encryption keys must not be on the volume, where k3s's own --secrets-encryption puts them. */
const SECURITY = '/security';

export const k3s: Distribution = {
  // It issues its own leaves from the tenant's authorities.
  keys: () => ({ needsToken: true, leaves: [], files: {} }),
  statefulSet: k3sStatefulSet,
  isOwnObject,
  handOverKeys,
};

/** Its kinds and their definitions, what its packaged manifests make, and its serving key. */
function isOwnObject({ apiVersion = '', metadata }: KubeObject): boolean {
  const madeBy = metadata.annotations?.['objectset.rio.cattle.io/owner-gvk'] ?? '';
  return (
    [apiVersion, madeBy].some((kind) => kind.startsWith('k3s.cattle.io/')) ||
    /\.(k3s|helm)\.cattle\.io$/.test(metadata.name) ||
    keyOf(metadata) === keyOf(SERVING_SECRET)
  );
}

export function k3sArguments({ spec }: TenantCluster, plan: ApiServerPlan): string[] {
  const { version, serviceCIDR, hosts, etcdEndpoints, security } = plan;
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
    ...SHARED_MODE_FLAGS.map((flag) => `--kube-apiserver-arg=${flag}`),
    `--kube-controller-manager-arg=controllers=${allControllersBut(disabledControllers(version))}`,
    ...(etcdEndpoints.length > 0 ? datastore : []),
    ...(security ? securityArguments(security) : []),
  ];
}

function securityArguments(security: Security): string[] {
  // k3s's own file holds the chain to the retired authorities, which nobody is to trust.
  const serverCAs = `${SECURITY}/${bundleFile('server-ca')}`;
  const flags = [...securityFlags(security, SECURITY), `kubelet-certificate-authority=${serverCAs}`];
  return [
    ...flags.map((flag) => `--kube-apiserver-arg=${flag}`),
    `--kube-controller-manager-arg=root-ca-file=${serverCAs}`,
  ];
}

function k3sStatefulSet(tenant: TenantCluster, plan: ApiServerPlan, settings: TenantSettings): StatefulSet {
  const usesEtcd = plan.etcdEndpoints.length > 0;
  const image = imageFor(plan.version, { setting: settings.k3sImage, repository: DEFAULT_IMAGES.k3s, tags: TAGS.k3s });
  const common = { ...CONTAINER_DEFAULTS, image, resources: resourcesOf(plan.limits, '256Mi') };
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
  const ping = { httpGet: { scheme: 'HTTPS', path: '/ping', port: SERVER_PORT }, timeoutSeconds: 10 };
  const server: V1Container = {
    ...common,
    name: 'k3s',
    command: ['/bin/k3s'],
    args: k3sArguments(tenant, plan),
    env: [{ name: 'K3S_TOKEN', valueFrom: { secretKeyRef: { name: PKI_SECRET, key: TOKEN_KEY } } }],
    ports: [{ name: 'https', containerPort: SERVER_PORT }],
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
      ...(plan.security ? [{ name: 'security', mountPath: SECURITY, readOnly: true }] : []),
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
  if (plan.security) {
    const files = [...securityFiles(plan.security), bundleFile('server-ca')];
    volumes.push(secretVolume('security', CERTIFICATES_SECRET, files));
  }

  return statefulSet(tenant, 'k3s', {
    replicas: tenant.spec.controlPlane.replicas,
    // Servers that start together on an empty datastore race to fill it.
    podManagementPolicy: 'OrderedReady',
    holdsData: !usesEtcd,
    // k3s renews its own certificates only when it starts, so it restarts whenever ours are renewed.
    annotations: { [CERTIFICATES_DIGEST]: plan.certificatesDigest, ...keySetsAnnotation(plan.keySets) },
    pod: { ...placementOf(settings), initContainers: [copyKeys], containers: [server], volumes },
  });
}

/** Kubernetes 1.37 refuses the name of the cloud's node controller. Up to 1.33 it keeps its place: a change is a restart. */
function disabledControllers(version: string): string[] {
  return minorOf(version) > 33 ? HOST_CONTROLLERS : HOST_CONTROLLERS.toSpliced(-1, 0, 'cloud-node-lifecycle');
}

function copyCommand(file: string): string {
  return `cp /pki/${file} ${TLS}/${file.replace(/^etcd-/, 'etcd/')}`;
}
