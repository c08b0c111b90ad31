import { NETWORK_POLICIES, SERVICES, STATEFUL_SETS } from '../../kube/resources.ts';
import type { SecretData } from '../../kube/secret-data.ts';
import type { TenantCluster } from '../../model/crds.ts';
import * as names from '../../model/names.ts';
import { etcdPolicy, k3sPolicy } from '../boundary/network-policies.ts';
import { digest } from '../digest.ts';
import type { StatefulSet } from '../host-objects.ts';
import { ensureCertificates, ensureKubeconfig, ensurePki } from '../pki/keys.ts';
import type { Reconciler } from '../reconciler.ts';
import type { StalledError } from '../stalled-error.ts';
import { hasServed } from '../status/status.ts';
import { ensureApiService, ensureLoadBalancer } from './api-addresses.ts';
import { ETCD_CLIENT_PORT, etcdHosts, etcdStatefulSet } from './etcd/manifests.ts';
import { k3sImageFor, minorOf } from './images.ts';
import { k3sStatefulSet } from './k3s/manifests.ts';
import { ensureNamespace } from './namespace.ts';

import { isRolling, nextMinor } from './rollout.ts';
import { ensureServers, growClaims, type Servers } from './servers.ts';
import { etcdService, kubeletService } from './services.ts';

// On the k3s StatefulSet.
const API_IP = 'tenantplane.io/api-ip';
const VERSION = 'tenantplane.io/kubernetes-version';
/** Outlasts the status, which a tenant that takes over earlier data does not have. */
const SERVED = 'tenantplane.io/has-served';

export interface ControlPlane {
  pki: SecretData;
  certificates: SecretData;
  hostname: string;
  apiIP: string;
  externalEndpoint?: string;
  serviceCIDR: string;
  hostServiceCIDRs: string[];
  k3s: Servers;
  etcd?: Servers;
  /** It runs an earlier version than its spec, on the way there. */
  isBehind: boolean;
  /** Something that the host refused, and that does not keep the API from serving. */
  hostRefusal?: StalledError;
}

export async function ensureControlPlane(reconciler: Reconciler, tenant: TenantCluster): Promise<ControlPlane> {
  const { objects, installation } = reconciler;
  const { metadata, spec } = tenant;
  const namespace = names.controlPlaneNamespace(metadata);
  const { serviceCIDR, hostServiceCIDRs, etcdSize } = await ensureNamespace(reconciler, tenant);
  reconciler.sessions.of(metadata).watchSecrets();
  await objects.ensure(NETWORK_POLICIES, k3sPolicy(metadata, installation));
  await objects.ensure(SERVICES, kubeletService(metadata, installation));
  const liveSet = (server: 'k3s' | 'etcd') =>
    objects.read<StatefulSet>(STATEFUL_SETS, names.controlPlaneMetadata(metadata, server, server));
  const live = await liveSet('k3s');
  const apiIP = await ensureApiService(reconciler, tenant, live?.metadata.annotations?.[API_IP]);
  const { addresses, refusal } = await ensureLoadBalancer(reconciler, tenant);

  const members = etcdHosts(metadata, etcdSize);
  const hostname = names.apiHostname(metadata, installation.clusterDomain);
  const pki = await ensurePki(reconciler, tenant);
  const certificates = await ensureCertificates(reconciler, tenant, pki, members);
  await ensureKubeconfig(reconciler, tenant, pki, names.httpsUrl(hostname));

  let etcd: Servers | undefined;
  if (etcdSize > 0) {
    await objects.ensure(NETWORK_POLICIES, etcdPolicy(metadata, installation));
    await objects.ensure(SERVICES, etcdService(metadata));
    const manifest = etcdStatefulSet(tenant, installation.etcdImage, etcdSize);
    etcd = await ensureServers(reconciler, tenant, { manifest, live: await liveSet('etcd'), inputs: [spec.resources] });
  }

  const running = live?.metadata.annotations?.[VERSION];
  const hasData = hasServed(tenant) || live?.metadata.annotations?.[SERVED] !== undefined;
  const current = live && running && hasData ? { minor: minorOf(running), isSettled: !isRolling(live) } : undefined;
  const version = `v1.${nextMinor(minorOf(spec.kubernetesVersion), current)}`;
  const shortNames = [`${names.API_SERVICE}.${namespace}.svc`, `${names.API_SERVICE}.${namespace}`];
  const hosts = [...new Set([hostname, ...shortNames, apiIP, ...(spec.controlPlane.extraTLSSANs ?? []), ...addresses])];
  const manifest = k3sStatefulSet(tenant, {
    image: k3sImageFor(version, installation.k3sImage),
    serviceCIDR,
    hosts,
    etcdEndpoints: members.map((host) => `https://${host}:${ETCD_CLIENT_PORT}`),
    certificatesDigest: digest(Object.entries(certificates).filter(([key]) => key.endsWith('.crt'))),
  });
  manifest.metadata.annotations = { [VERSION]: version, [API_IP]: apiIP, ...(hasData && { [SERVED]: 'true' }) };
  const inputs = [version, hosts, spec.resources, spec.controlPlane.replicas, pki['server-ca.crt']];
  const k3s = await ensureServers(reconciler, tenant, { manifest, live, inputs });

  const hostRefusal = (await growClaims(reconciler, tenant, namespace)) ?? refusal;
  const externalEndpoint = addresses[0] && names.httpsUrl(addresses[0]);
  const isBehind = minorOf(version) < minorOf(spec.kubernetesVersion);
  return {
    pki,
    certificates,
    hostname,
    apiIP,
    externalEndpoint,
    serviceCIDR,
    hostServiceCIDRs,
    k3s,
    etcd,
    isBehind,
    hostRefusal,
  };
}
