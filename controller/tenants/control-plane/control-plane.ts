import type { StatefulSet } from '../../kube/objects/core-types.ts';
import { NETWORK_POLICIES, SERVICES } from '../../kube/objects/resources.ts';
import type { SecretData } from '../../kube/objects/secret-data.ts';
import { DEFAULT_AUDIT, distributionOf, type TenantCluster } from '../../model/crds.ts';
import { keySetsAnnotation } from '../../model/key-sets.ts';
import type { PrivateNodes } from '../../model/modes.ts';
import * as names from '../../model/names.ts';
import { apiServerPolicy } from '../boundary/network-policies.ts';
import { digest } from '../digest.ts';
import { ensureCertificates, ensureKubeconfig, ensurePki, readCertificates } from '../pki/keys.ts';
import { keySetsOf } from '../pki/pki.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Problem, Stalled } from '../result.ts';
import { isStalled } from '../result.ts';
import { isPodRunning } from '../status/diagnose.ts';
import { hasServed } from '../status/status.ts';
import { apiHostsOf, ensureApiService, ensureLoadBalancer, externalAddress } from './api-addresses.ts';
import { AUDIT_POLICIES } from './audit-policy.ts';
import type { Security } from './distribution.ts';
import { DISTRIBUTIONS } from './distributions.ts';
import { ensureEtcd } from './etcd/etcd.ts';
import { ETCD_CLIENT_PORT, etcdHosts } from './etcd/manifests.ts';
import { type DataSettings, ensureNamespace, VERSION } from './namespace.ts';
import { hasPrivateNodes, privateApiHosts, privateNodesOf } from './private-nodes.ts';
import { copyPullSecrets } from './pull-secrets.ts';
import { isRolling, nextMinor } from './rollout.ts';
import { ensureServers, growClaims, podsOf, readServers, type Servers } from './servers.ts';
import { kubeletService } from './services.ts';
import { endedOn, minorOf } from './versions.ts';

// On the StatefulSet of the API servers, beside VERSION.
const API_IP = 'tenantplane.io/api-ip';
const END_OF_LIFE = 'tenantplane.io/end-of-life';
/** Outlasts the status, which a tenant that takes over earlier data does not have. */
const SERVED = 'tenantplane.io/has-served';

export interface ControlPlane {
  pki: SecretData;
  certificates: SecretData;
  /** The user of the admin kubeconfig, if it needs a binding. */
  adminUser?: string;
  hostname: string;
  apiIP: string;
  externalEndpoint?: string;
  privateNodes?: PrivateNodes;
  serviceCIDR: string;
  hostServiceCIDRs: string[];
  apiServers: Servers;
  etcd?: Servers;
  /** It runs an earlier version than its spec, on the way there. */
  isBehind: boolean;
  /** Something that the host refused, and that does not keep the API from serving. */
  hostRefusal?: Problem;
}

export async function ensureControlPlane(
  reconciler: Reconciler,
  tenant: TenantCluster,
): Promise<ControlPlane | Stalled> {
  const { objects, installation } = reconciler;
  const { metadata, spec } = tenant;
  const server = distributionOf(tenant);
  const namespace = names.controlPlaneNamespace(metadata);
  const data = await ensureNamespace(reconciler, tenant);
  if (isStalled(data)) return data;
  const { serviceCIDR, hostServiceCIDRs, etcdSize, limits } = data;
  reconciler.sessions.of(metadata).watchSecrets();
  await objects.ensure(NETWORK_POLICIES, apiServerPolicy(metadata, server, installation, hasPrivateNodes(tenant)));
  await objects.ensure(SERVICES, kubeletService(metadata, installation));
  const missingPullSecret = await copyPullSecrets(reconciler, metadata);
  const live = await readServers(reconciler, metadata, server);
  const apiIP = await ensureApiService(reconciler, tenant, live?.metadata.annotations?.[API_IP]);
  const { addresses, refusal } = await ensureLoadBalancer(reconciler, tenant);

  const members = etcdHosts(metadata, etcdSize);
  const hostname = names.apiHostname(metadata, installation.clusterDomain);
  const external = externalAddress(tenant, addresses);
  const own = apiHostsOf(tenant, { clusterDomain: installation.clusterDomain, apiIP, addresses });
  const hosts = [...new Set([...own, ...privateApiHosts(tenant, serviceCIDR)])];
  const keys = DISTRIBUTIONS[server].keys(hosts, hasPrivateNodes(tenant));
  const issued = await readCertificates(reconciler, tenant);
  const pki = await ensurePki(reconciler, tenant, keys, issued);
  if (isStalled(pki)) return pki;
  const keySets = keySetsOf(pki);
  const files = { ...keys.files, ...AUDIT_POLICIES };
  const certificates = await ensureCertificates(reconciler, tenant, { pki, live: issued }, { ...keys, files }, members);
  const adminUser = await ensureKubeconfig(reconciler, tenant, pki, names.httpsUrl(hostname));

  const { version, hasData } = chooseVersion(tenant, data, live);
  if (hasData && version !== data.dataVersion) await data.recordDataVersion(version);
  const etcd =
    etcdSize > 0
      ? await ensureEtcd(reconciler, tenant, { size: etcdSize, limits, version, certificates, keySets })
      : undefined;
  if (etcd && isStalled(etcd)) return etcd;

  const apiHosts = keys.leaves.flatMap(({ request }) => request.hosts ?? []);
  const { endpoint } = external;
  const privateNodes = privateNodesOf(tenant, { endpoint, apiHosts, version, serviceCIDR }, installation);
  const plan = {
    version,
    limits,
    serviceCIDR,
    hosts,
    privateNodes,
    etcdEndpoints: members.map((host) => `https://${host}:${ETCD_CLIENT_PORT}`),
    awaitsEtcd: etcd !== undefined && !live?.spec.replicas && !runsQuorum(reconciler, etcd.set),
    certificatesDigest: digest(Object.entries(certificates).filter(([key]) => key.endsWith('.crt'))),
    keySets,
  };
  const ended = endedOn(version);
  const annotations = {
    [VERSION]: version,
    [API_IP]: apiIP,
    ...(hasData && { [SERVED]: 'true' }),
    ...(ended && { [END_OF_LIFE]: ended }),
  };
  function manifestWith(security?: Security): StatefulSet {
    const set = DISTRIBUTIONS[server].statefulSet(tenant, { ...plan, security }, installation);
    return { ...set, metadata: { ...set.metadata, annotations } };
  }
  const { audit = DEFAULT_AUDIT } = spec.controlPlane;
  // Empty for a tenant that is as release 0.2 left it, whose inputs must stay the same.
  const news = [...Object.values(keySetsAnnotation(keySets)), ...(audit === DEFAULT_AUDIT ? [] : [audit])];
  const apiServers = await ensureServers(reconciler, tenant, {
    manifest: manifestWith({ audit }),
    former: news.length === 0 ? manifestWith() : undefined,
    live,
    inputs: [version, hosts, limits, spec.controlPlane.replicas, pki['server-ca.crt'], ...news],
    version,
  });
  if (isStalled(apiServers)) return apiServers;
  // Once for each version: when the tenant starts on it, or when its day comes.
  if (ended && !apiServers.isQueued && live?.metadata.annotations?.[END_OF_LIFE] !== ended) {
    const message = `Kubernetes ${version} has had no security fixes since ${ended}. Raise kubernetesVersion, one minor at a time.`;
    void reconciler.recordEvent(tenant, { type: 'Warning', reason: 'VersionEndOfLife', message });
  }

  return {
    pki,
    certificates,
    adminUser,
    hostname,
    apiIP,
    externalEndpoint: endpoint,
    privateNodes,
    serviceCIDR,
    hostServiceCIDRs,
    apiServers,
    etcd,
    isBehind: minorOf(version) < minorOf(spec.kubernetesVersion),
    hostRefusal: (await growClaims(reconciler, tenant, namespace)) ?? refusal ?? missingPullSecret,
  };
}

/** The namespace remembers the data's version, since a StatefulSet can be deleted. Release 0.1 kept it only there. */
function chooseVersion(
  tenant: TenantCluster,
  { dataVersion }: DataSettings,
  live: StatefulSet | undefined,
): { version: string; hasData: boolean } {
  const { [VERSION]: liveVersion, [SERVED]: served } = live?.metadata.annotations ?? {};
  const hasData = hasServed(tenant) || dataVersion !== undefined || served !== undefined;
  const minors = [dataVersion, liveVersion].flatMap((known) => (known ? [minorOf(known)] : []));
  const minor = Math.max(...minors);
  const runsIt = live !== undefined && liveVersion === `v1.${minor}` && Boolean(live.status?.readyReplicas);
  const current = hasData && minors.length > 0 ? { minor, isSettled: runsIt && !isRolling(live) } : undefined;
  return { version: `v1.${nextMinor(minorOf(tenant.spec.kubernetesVersion), current)}`, hasData };
}

function runsQuorum(reconciler: Reconciler, etcd: StatefulSet): boolean {
  return podsOf(reconciler, etcd).filter(isPodRunning).length > etcd.spec.replicas / 2;
}
