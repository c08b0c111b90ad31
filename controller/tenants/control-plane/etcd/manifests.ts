import type { V1Container } from '@kubernetes/client-node';
import type { StatefulSet } from '../../../kube/objects/core-types.ts';
import type { Quantity } from '../../../kube/objects/quantity.ts';
import { parseQuantity } from '../../../kube/objects/quantity.ts';
import type { TenantCluster } from '../../../model/crds.ts';
import { keySetsAnnotation } from '../../../model/key-sets.ts';
import { CERTIFICATES_SECRET, controlPlaneNamespace, ETCD, type TenantName } from '../../../model/names.ts';
import type { TenantSettings } from '../../settings.ts';
import { resourcesOf } from '../limits.ts';
import { CONTAINER_DEFAULTS, DATA_VOLUME, placementOf, secretVolume, statefulSet } from '../stateful-set.ts';

export const ETCD_CLIENT_PORT = 2379;
export const ETCD_PEER_PORT = 2380;
const HEALTH_PORT = 2381;
const TLS = '/tls';
export const QUOTA_VARIABLE = 'ETCD_QUOTA_BACKEND_BYTES';
/** etcd keeps five log files of 64 MiB, and has the present one and the next besides. */
const LOG_BYTES = 512 * 2 ** 20;
/** The most that etcd advises. */
const MAX_QUOTA_BYTES = 8 * 2 ** 30;

export interface EtcdShape {
  size: number;
  /** A member with an empty volume joins the others, where it would otherwise found a cluster with them. */
  isJoining: boolean;
  limits: Record<string, string>;
  quotaBytes: number;
  /** etcd reads its authorities only when it starts. */
  keySets: string[];
}

/** At its quota etcd turns read-only and says why. On a full volume it crashes. */
export function etcdQuotaBytes(volume: Quantity): number {
  const bytes = Number((parseQuantity(volume) ?? 0n) / 10n ** 9n);
  const room = Math.min(bytes - LOG_BYTES, bytes * 0.75, MAX_QUOTA_BYTES);
  return Math.ceil(Math.max(room, Math.min(bytes / 4, LOG_BYTES / 2)));
}

/** etcd 3.7 knows only the plain name, 3.5 only the experimental one, and 3.6 will not start with both. */
function skipPeerNamesVariable(image: string): string {
  const minor = Number(/:v?3\.(\d+)\.[^/]*$/.exec(image)?.[1]);
  return `ETCD_${minor >= 7 ? '' : 'EXPERIMENTAL_'}PEER_SKIP_CLIENT_SAN_VERIFICATION`;
}

/** An even member adds no tolerance of failure. */
export function etcdSizeFor(replicas: number): number {
  return replicas % 2 === 1 ? replicas : replicas + 1;
}

/** The members' DNS names. They leave out the cluster's domain, which etcd would otherwise keep for good. */
export function etcdHosts(tenant: TenantName, size: number): string[] {
  return Array.from({ length: size }, (_, index) => hostOf(tenant, `${ETCD}-${index}`));
}

export function peerUrl(tenant: TenantName, pod: string): string {
  return `https://${hostOf(tenant, pod)}:${ETCD_PEER_PORT}`;
}

export function etcdStatefulSet(tenant: TenantCluster, shape: EtcdShape, settings: TenantSettings): StatefulSet {
  const { size, isJoining, limits, quotaBytes } = shape;
  const self = hostOf(tenant.metadata, '$(POD_NAME)');
  const members = etcdHosts(tenant.metadata, size).map(
    (host, index) => `${ETCD}-${index}=https://${host}:${ETCD_PEER_PORT}`,
  );
  const health = (query: string) => ({ httpGet: { path: `/health${query}`, port: HEALTH_PORT }, timeoutSeconds: 10 });
  // A member that waits for a quorum, or has run out of space, gains nothing from a restart.
  const alive = health('?serializable=true&exclude=NOSPACE');
  const container: V1Container = {
    ...CONTAINER_DEFAULTS,
    name: ETCD,
    image: settings.etcdImage,
    command: ['/usr/local/bin/etcd'],
    args: [
      '--name=$(POD_NAME)',
      '--data-dir=/data/etcd',
      '--logger=zap',
      // The default of 100,000 keeps that many writes in memory.
      '--snapshot-count=10000',
      `--listen-client-urls=https://0.0.0.0:${ETCD_CLIENT_PORT}`,
      `--listen-peer-urls=https://0.0.0.0:${ETCD_PEER_PORT}`,
      `--listen-metrics-urls=http://0.0.0.0:${HEALTH_PORT}`,
      `--advertise-client-urls=https://${self}:${ETCD_CLIENT_PORT}`,
      `--initial-advertise-peer-urls=${peerUrl(tenant.metadata, '$(POD_NAME)')}`,
      `--initial-cluster=${members.join(',')}`,
      ...(isJoining ? ['--initial-cluster-state=existing'] : []),
      `--initial-cluster-token=${controlPlaneNamespace(tenant.metadata)}`,
      // etcd reads certificates at each handshake, so renewing them takes no restart.
      '--client-cert-auth',
      `--trusted-ca-file=${TLS}/etcd-server-ca.crt`,
      `--cert-file=${TLS}/etcd-server.crt`,
      `--key-file=${TLS}/etcd-server.key`,
      '--peer-client-cert-auth',
      `--peer-trusted-ca-file=${TLS}/etcd-peer-ca.crt`,
      `--peer-cert-file=${TLS}/etcd-peer.crt`,
      `--peer-key-file=${TLS}/etcd-peer.key`,
    ],
    env: [
      { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      // Peers would refuse a replaced pod until DNS caches knew its address. The peer CA signs no one else.
      { name: skipPeerNamesVariable(settings.etcdImage), value: 'true' },
      { name: QUOTA_VARIABLE, value: String(quotaBytes) },
    ],
    ports: [
      { name: 'client', containerPort: ETCD_CLIENT_PORT },
      { name: 'peer', containerPort: ETCD_PEER_PORT },
    ],
    resources: resourcesOf(limits, '64Mi'),
    startupProbe: { ...alive, periodSeconds: 2, failureThreshold: 300 },
    livenessProbe: { ...alive, periodSeconds: 10, failureThreshold: 12 },
    readinessProbe: { ...health(''), periodSeconds: 5 },
    volumeMounts: [
      { name: DATA_VOLUME, mountPath: '/data' },
      { name: 'tls', mountPath: TLS, readOnly: true },
    ],
  };
  const files = ['etcd-server', 'etcd-peer'].flatMap((name) => [`${name}-ca.crt`, `${name}.crt`, `${name}.key`]);
  return statefulSet(tenant, ETCD, {
    replicas: size,
    // No member is ready before a quorum runs.
    podManagementPolicy: 'Parallel',
    holdsData: true,
    annotations: keySetsAnnotation(shape.keySets),
    pod: {
      ...placementOf(settings),
      containers: [container],
      volumes: [secretVolume('tls', CERTIFICATES_SECRET, files)],
    },
  });
}

export function hostOf(tenant: TenantName, pod: string): string {
  return `${pod}.${ETCD}.${controlPlaneNamespace(tenant)}.svc`;
}
