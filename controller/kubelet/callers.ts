import { X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Logger } from '../../shared/log.ts';
import type { KubeClient } from '../kube/client/kube-client.ts';
import { hasStatus } from '../kube/client/kube-error.ts';
import { startInformer } from '../kube/loops/informer.ts';
import type { Secret } from '../kube/objects/core-types.ts';
import { NAMESPACES, SECRETS } from '../kube/objects/resources.ts';
import {
  COMPONENT_LABEL,
  controlPlaneNamespace,
  KUBELET_SERVICE,
  PKI_SECRET,
  TENANT_NAMESPACE_LABEL,
  type TenantName,
} from '../model/names.ts';
import { TENANT_LABEL } from '../model/reverse-mapping.ts';
import { certificatesIn } from '../tenants/pki/certificates.ts';
import { issueLeaf, trustOf } from '../tenants/pki/pki.ts';
import { activityPath } from '../tenants/sleep/activity-webhook.ts';

/** The two ways in which an API server calls: by which name, and with which certificate, in either distribution. */
const ROLES = {
  kubelet: {
    hostname: new RegExp(`^${KUBELET_SERVICE}\\.(cp-x-[a-z0-9-]+)\\.svc$`),
    authority: 'client-ca',
    subject: 'CN=system:apiserver',
  },
  // See `servedApiService`.
  aggregator: {
    hostname: /^(cp-x-[a-z0-9-]+)\.kube-system\.svc$/,
    authority: 'request-header-ca',
    subject: 'CN=system:auth-proxy',
  },
} as const;
type Role = keyof typeof ROLES;
/** Bounds how long a deleted tenant's keys are honoured, and a re-created tenant's are not. */
const REMEMBER_MS = 5000;
/** Well within the life of a certificate. */
const REISSUE_MS = 86_400_000;

/** An API server that checks whether an aggregated API is available greets it by the name that its Service leads to. */
export function asAggregatorHostname(hostname: string): string {
  return hostname.replace(ROLES.kubelet.hostname, '$1.kube-system.svc');
}

/** The tenant that a hostname stands for. */
export interface Caller {
  tenant: TenantName;
  role: Role;
  /** Serves a certificate for the hostname, from the tenant's own authority. */
  secureContext: SecureContext;
  isApiServer(certificate: X509Certificate): boolean;
  /** Where its API server tells of a person's change. */
  activityPath: string;
}

type Known = Caller & { keys: string; issuedAt: number };

/**
 * Finds tenants through their keys on the host, so that any replica can answer, leading or not. Callers are not yet
 * authenticated, so a name that is no tenant's costs nothing, and a tenant's costs one read for each role in REMEMBER_MS.
 */
export function createCallerLookup(
  host: KubeClient,
  signal: AbortSignal,
  log: Logger,
): (hostname: string) => Promise<Caller | undefined> {
  const lookups = new Map<string, { caller: Promise<Known | undefined>; at: number }>();
  const controlPlanes = startInformer(host, NAMESPACES, {
    labelSelector: `${COMPONENT_LABEL}=control-plane`,
    metadataOnly: true,
    signal,
    log,
    onChange({ object }) {
      for (const role of Object.keys(ROLES)) lookups.delete(`${role} ${object.metadata.name}`);
    },
  });

  return async (hostname) => {
    const role = ROLES.kubelet.hostname.test(hostname) ? 'kubelet' : 'aggregator';
    const name = ROLES[role].hostname.exec(hostname)?.[1];
    if (!name || !(await controlPlanes.listed) || !controlPlanes.get({ name })) return undefined;
    const last = lookups.get(`${role} ${name}`);
    if (last && performance.now() - last.at < REMEMBER_MS) return last.caller;
    const earlier = last?.caller.catch(() => undefined);
    const caller = Promise.resolve(earlier).then((known) => findCaller(host, name, { hostname, role }, known));
    lookups.set(`${role} ${name}`, { caller, at: performance.now() });
    return caller;
  };
}

/** Gives `known` again, and makes no key, while the tenant's authorities are the same. */
async function findCaller(
  host: KubeClient,
  namespace: string,
  { hostname, role }: { hostname: string; role: Role },
  known?: Known,
): Promise<Known | undefined> {
  const secret = await host.get<Secret>(SECRETS, { namespace, name: PKI_SECRET }).catch((error) => {
    // The controller may read Secrets only in the namespaces of its tenants.
    if (!hasStatus(error, 403)) throw error;
  });
  const labels = secret?.metadata.labels ?? {};
  const tenant = { name: labels[TENANT_LABEL] ?? '', namespace: labels[TENANT_NAMESPACE_LABEL] ?? '' };
  if (!secret || controlPlaneNamespace(tenant) !== namespace) return undefined;

  const { authorities } = trustOf(secret.data);
  const clientCA = authorities(ROLES[role].authority);
  const keys = clientCA + authorities('server-ca');
  if (known?.keys === keys && performance.now() - known.issuedAt < REISSUE_MS) return known;
  const publicKeys = certificatesIn(clientCA).map((cert) => new X509Certificate(cert).publicKey);
  const leaf = { commonName: KUBELET_SERVICE, hosts: [hostname], usages: ['server' as const] };
  return {
    tenant,
    role,
    keys,
    activityPath: activityPath(secret.data),
    issuedAt: performance.now(),
    secureContext: createSecureContext({
      ...(await issueLeaf(secret.data ?? {}, 'server-ca', leaf)),
      ca: clientCA,
    }),
    // Asked at each request, since a connection can outlive its tenant.
    isApiServer: (certificate) =>
      certificate.subject.split('\n').includes(ROLES[role].subject) &&
      Date.now() < Date.parse(certificate.validTo) &&
      publicKeys.some((key) => certificate.verify(key)),
  };
}
