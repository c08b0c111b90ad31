// Upstream's own kube-apiserver and kube-controller-manager, in one pod, with kube-scheduler for private nodes.
// Their images have no shell.

import type { V1Container, V1Volume } from '@kubernetes/client-node';
import type { StatefulSet } from '../../../kube/objects/core-types.ts';
import type { TenantCluster } from '../../../model/crds.ts';
import { keySetsAnnotation } from '../../../model/key-sets.ts';
import { CERTIFICATES_SECRET, PKI_SECRET, SERVER_PORT } from '../../../model/names.ts';
import { ACCEPTED_SIGNING_KEYS, bundleFile } from '../../pki/keys.ts';
import type { TenantSettings } from '../../settings.ts';
import {
  type ApiServerPlan,
  allControllersBut,
  type Distribution,
  HOST_CONTROLLERS,
  SHARED_MODE_FLAGS,
  securityFiles,
  securityFlags,
} from '../distribution.ts';
import { DEFAULT_IMAGES, imageFor } from '../images.ts';
import { resourcesOf } from '../limits.ts';
import { CERTIFICATES_DIGEST, CONTAINER_DEFAULTS, placementOf, secretVolume, statefulSet } from '../stateful-set.ts';
import { TAGS } from '../versions.ts';
import {
  CERTIFICATES_DIR,
  FRONT_PROXY_NAME,
  kubernetesKeys,
  MANAGER_KUBECONFIG,
  PKI_DIR,
  SCHEDULER_KUBECONFIG,
  SERVICE_HOST,
} from './keys.ts';

const MANAGER_PORT = 10257;
const SCHEDULER_PORT = 10259;
const PRIVATE_MODE_FLAGS = [
  // The controller points the Service `kubernetes` at the address that the machines reach.
  'endpoint-reconciler-type=none',
  'kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname',
  'enable-bootstrap-token-auth=true',
  // The host does not route the tenant's cluster IPs, so webhooks are called at their pods' addresses.
  'enable-aggregator-routing=true',
];
const pair = (name: string) => [`${name}.crt`, `${name}.key`];

/** Each program is given only the files that it reads. */
const FILES = {
  'kube-apiserver': {
    pki: ['server-ca.crt', 'client-ca.crt', 'request-header-ca.crt', 'etcd-server-ca.crt', 'service.key'],
    certificates: ['apiserver', 'kubelet-client', 'front-proxy-client', 'etcd-client'].flatMap(pair),
  },
  'kube-controller-manager': {
    pki: [...pair('server-ca'), ...pair('client-ca'), 'service.key'],
    certificates: [...pair('controller-manager'), MANAGER_KUBECONFIG],
  },
  'kube-scheduler': { pki: ['server-ca.crt'], certificates: [...pair('scheduler'), SCHEDULER_KUBECONFIG] },
};
type Program = keyof typeof FILES;

/** For each file of the PKI Secret that says whom to accept, the one among the certificates that covers both key sets. */
const ACCEPTED = {
  'server-ca.crt': bundleFile('server-ca'),
  'client-ca.crt': bundleFile('client-ca'),
  'request-header-ca.crt': bundleFile('request-header-ca'),
  'etcd-server-ca.crt': 'etcd-server-ca.crt',
  'service.key': ACCEPTED_SIGNING_KEYS,
};

function accepted({ security }: ApiServerPlan, file: keyof typeof ACCEPTED): string {
  return security ? `${CERTIFICATES_DIR}/${ACCEPTED[file]}` : `${PKI_DIR}/${file}`;
}

export const kubernetes: Distribution = {
  keys: kubernetesKeys,
  statefulSet: kubernetesStatefulSet,
  isOwnObject: () => false,
};

function kubernetesStatefulSet(tenant: TenantCluster, plan: ApiServerPlan, settings: TenantSettings): StatefulSet {
  const image = (setting: string, repository: string) =>
    imageFor(plan.version, { setting, repository, tags: TAGS.kubernetes });
  const apiServer: V1Container = {
    ...programContainer('kube-apiserver', { path: '/livez?exclude=etcd', port: SERVER_PORT }),
    image: image(settings.kubeApiserverImage, DEFAULT_IMAGES.kubeApiserver),
    args: apiServerArguments(plan),
    env: [{ name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
    ports: [{ name: 'https', containerPort: SERVER_PORT }],
    resources: resourcesOf(plan.limits, '384Mi'),
    readinessProbe: { ...probe({ path: '/readyz', port: SERVER_PORT }), periodSeconds: 2, failureThreshold: 5 },
    // The program has this file capability, and cannot be started where it is dropped.
    securityContext: { ...READ_ONLY, capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] } },
  };
  const manager: V1Container = {
    ...programContainer('kube-controller-manager', { path: '/healthz', port: MANAGER_PORT }),
    image: image(settings.kubeControllerManagerImage, DEFAULT_IMAGES.kubeControllerManager),
    args: managerArguments(plan),
    resources: resourcesOf(plan.limits, '128Mi'),
    securityContext: READ_ONLY,
  };
  const containers = [apiServer, manager];
  if (plan.privateNodes)
    containers.push(scheduler(plan, image(settings.kubeSchedulerImage, DEFAULT_IMAGES.kubeScheduler)));
  return statefulSet(tenant, 'kubernetes', {
    // kube-apiserver waits only seconds for its etcd, and would then crash and back off.
    replicas: plan.awaitsEtcd ? 0 : tenant.spec.controlPlane.replicas,
    podManagementPolicy: 'OrderedReady',
    holdsData: false,
    annotations: { [CERTIFICATES_DIGEST]: plan.certificatesDigest, ...keySetsAnnotation(plan.keySets) },
    pod: {
      ...placementOf(settings),
      containers,
      volumes: containers.flatMap(({ name }) => volumesOf(name as Program, plan)),
    },
  });
}

function scheduler(plan: ApiServerPlan, image: string): V1Container {
  return {
    ...programContainer('kube-scheduler', { path: '/healthz', port: SCHEDULER_PORT }),
    image,
    args: [
      `--kubeconfig=${CERTIFICATES_DIR}/${SCHEDULER_KUBECONFIG}`,
      `--secure-port=${SCHEDULER_PORT}`,
      '--profiling=false',
    ],
    resources: resourcesOf(plan.limits, '64Mi'),
    securityContext: READ_ONLY,
  };
}

function apiServerArguments(plan: ApiServerPlan): string[] {
  const { serviceCIDR, etcdEndpoints, privateNodes, security } = plan;
  return [
    '--advertise-address=$(POD_IP)',
    `--secure-port=${SERVER_PORT}`,
    `--tls-cert-file=${CERTIFICATES_DIR}/apiserver.crt`,
    `--tls-private-key-file=${CERTIFICATES_DIR}/apiserver.key`,
    `--client-ca-file=${accepted(plan, 'client-ca.crt')}`,
    '--authorization-mode=Node,RBAC',
    '--enable-admission-plugins=NodeRestriction',
    // The host's profile decides what may run.
    '--allow-privileged=true',
    '--profiling=false',
    // Serves on until the Service sends requests only to the other replicas, and then does not wait for watches.
    '--shutdown-delay-duration=5s',
    '--shutdown-send-retry-after=true',
    `--etcd-servers=${etcdEndpoints.join(',')}`,
    `--etcd-cafile=${accepted(plan, 'etcd-server-ca.crt')}`,
    `--etcd-certfile=${CERTIFICATES_DIR}/etcd-client.crt`,
    `--etcd-keyfile=${CERTIFICATES_DIR}/etcd-client.key`,
    `--service-cluster-ip-range=${serviceCIDR}`,
    `--service-account-issuer=https://${SERVICE_HOST}`,
    `--service-account-key-file=${accepted(plan, 'service.key')}`,
    `--service-account-signing-key-file=${PKI_DIR}/service.key`,
    `--kubelet-certificate-authority=${accepted(plan, 'server-ca.crt')}`,
    `--kubelet-client-certificate=${CERTIFICATES_DIR}/kubelet-client.crt`,
    `--kubelet-client-key=${CERTIFICATES_DIR}/kubelet-client.key`,
    `--requestheader-client-ca-file=${accepted(plan, 'request-header-ca.crt')}`,
    `--requestheader-allowed-names=${FRONT_PROXY_NAME}`,
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-extra-headers-prefix=X-Remote-Extra-',
    `--proxy-client-cert-file=${CERTIFICATES_DIR}/front-proxy-client.crt`,
    `--proxy-client-key-file=${CERTIFICATES_DIR}/front-proxy-client.key`,
    ...(privateNodes ? PRIVATE_MODE_FLAGS : SHARED_MODE_FLAGS).map((flag) => `--${flag}`),
    ...(security ? securityFlags(security, CERTIFICATES_DIR) : []).map((flag) => `--${flag}`),
  ];
}

function controllerArguments({ privateNodes, serviceCIDR }: ApiServerPlan): string[] {
  if (!privateNodes) return [`--controllers=${allControllersBut(HOST_CONTROLLERS)}`];
  return [
    '--controllers=*,bootstrapsigner,tokencleaner',
    '--allocate-node-cidrs=true',
    `--cluster-cidr=${privateNodes.podCIDR}`,
    `--service-cluster-ip-range=${serviceCIDR}`,
  ];
}

function managerArguments(plan: ApiServerPlan): string[] {
  const signer = (name: string, authority: string) => [
    `--cluster-signing-${name}-cert-file=${PKI_DIR}/${authority}.crt`,
    `--cluster-signing-${name}-key-file=${PKI_DIR}/${authority}.key`,
  ];
  return [
    `--kubeconfig=${CERTIFICATES_DIR}/${MANAGER_KUBECONFIG}`,
    `--secure-port=${MANAGER_PORT}`,
    '--profiling=false',
    ...controllerArguments(plan),
    // Its own identity has few rights. Each controller gets those of its ServiceAccount.
    '--use-service-account-credentials=true',
    `--service-account-private-key-file=${PKI_DIR}/service.key`,
    `--root-ca-file=${accepted(plan, 'server-ca.crt')}`,
    ...signer('kube-apiserver-client', 'client-ca'),
    ...signer('kubelet-client', 'client-ca'),
    ...signer('kubelet-serving', 'server-ca'),
    ...signer('legacy-unknown', 'server-ca'),
  ];
}

const READ_ONLY = { ...CONTAINER_DEFAULTS.securityContext, readOnlyRootFilesystem: true };

function probe(endpoint: { path: string; port: number }) {
  return { httpGet: { scheme: 'HTTPS', ...endpoint }, timeoutSeconds: 10 };
}

function programContainer(program: Program, alive: { path: string; port: number }): V1Container {
  return {
    ...CONTAINER_DEFAULTS,
    name: program,
    command: [`/usr/local/bin/${program}`],
    startupProbe: { ...probe(alive), periodSeconds: 2, failureThreshold: 300 },
    livenessProbe: { ...probe(alive), periodSeconds: 10, failureThreshold: 8 },
    volumeMounts: [
      { name: `${program}-pki`, mountPath: PKI_DIR, readOnly: true },
      { name: `${program}-certificates`, mountPath: CERTIFICATES_DIR, readOnly: true },
    ],
  };
}

function volumesOf(program: Program, { security }: ApiServerPlan): V1Volume[] {
  const further =
    security &&
    {
      'kube-apiserver': [...Object.values(ACCEPTED), ...securityFiles(security)],
      'kube-controller-manager': [ACCEPTED['server-ca.crt']],
      'kube-scheduler': [],
    }[program];
  return [
    secretVolume(`${program}-pki`, PKI_SECRET, FILES[program].pki),
    secretVolume(`${program}-certificates`, CERTIFICATES_SECRET, [...FILES[program].certificates, ...(further ?? [])]),
  ];
}
