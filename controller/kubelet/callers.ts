import { X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Secret } from '../kube/core-types.ts';
import type { KubeClient } from '../kube/kube-client.ts';
import { hasStatus } from '../kube/kube-error.ts';
import { SECRETS } from '../kube/resources.ts';
import {
  controlPlaneNamespace,
  KUBELET_SERVICE,
  PKI_SECRET,
  TENANT_NAMESPACE_LABEL,
  type TenantName,
} from '../model/names.ts';
import { TENANT_LABEL } from '../model/reverse-mapping.ts';
import { issueCertificate } from '../tenants/pki/certificates.ts';
import { pairOf } from '../tenants/pki/pki.ts';

/** The name in the certificate that k3s's API server presents to kubelets. */
const API_SERVER_SUBJECT = 'CN=system:apiserver';
const HOSTNAME = new RegExp(`^${KUBELET_SERVICE}\\.(cp-x-[a-z0-9-]+)\\.svc(\\.[a-z0-9.-]+)?$`);
/** Bounds how long a deleted tenant's keys are honoured, and a re-created tenant's are not. */
const REMEMBER_MS = 5000;
const MAX_REMEMBERED = 1000;

/** The tenant that a kubelet hostname stands for. */
export interface Caller {
  tenant: TenantName;
  /** Serves a certificate for the hostname, from the tenant's own authority. */
  secureContext: SecureContext;
  isApiServer(certificate: X509Certificate): boolean;
}

/** Finds tenants through their keys on the host, so that any replica can answer, leading or not. */
export function createCallerLookup(host: KubeClient): (hostname: string) => Promise<Caller | undefined> {
  const remembered = new Map<string, Promise<Caller | undefined>>();
  return (hostname) => {
    const known = remembered.get(hostname);
    if (known) return known;
    const caller = findCaller(host, hostname);
    if (remembered.size < MAX_REMEMBERED) {
      remembered.set(hostname, caller);
      setTimeout(() => remembered.delete(hostname), REMEMBER_MS).unref();
    }
    return caller;
  };
}

async function findCaller(host: KubeClient, hostname: string): Promise<Caller | undefined> {
  const namespace = HOSTNAME.exec(hostname)?.[1];
  if (!namespace) return undefined;
  const secret = await host.get<Secret>(SECRETS, { namespace, name: PKI_SECRET }).catch((error) => {
    // The controller may read Secrets only in the namespaces of its tenants.
    if (!hasStatus(error, 403)) throw error;
  });
  const labels = secret?.metadata.labels ?? {};
  const tenant = { name: labels[TENANT_LABEL] ?? '', namespace: labels[TENANT_NAMESPACE_LABEL] ?? '' };
  if (!secret || controlPlaneNamespace(tenant) !== namespace) return undefined;

  const clientCA = pairOf(secret.data, 'client-ca').cert;
  const { publicKey } = new X509Certificate(clientCA);
  const leaf = { commonName: KUBELET_SERVICE, hosts: [hostname], usages: ['server' as const] };
  return {
    tenant,
    secureContext: createSecureContext({
      ...(await issueCertificate(pairOf(secret.data, 'server-ca'), leaf)),
      ca: clientCA,
    }),
    // Asked at each request, since a connection can outlive its tenant.
    isApiServer: (certificate) =>
      certificate.subject.split('\n').includes(API_SERVER_SUBJECT) &&
      Date.now() < Date.parse(certificate.validTo) &&
      certificate.verify(publicKey),
  };
}
