// The three Secrets of a tenant: its authorities, the certificates signed by them, and the admin kubeconfig.

import { isDeepStrictEqual } from 'node:util';
import type { Secret } from '../../kube/objects/core-types.ts';
import type { AnyObject, ObjectMeta } from '../../kube/objects/kube-object.ts';
import { CLAIMS, SECRETS, STATEFUL_SETS } from '../../kube/objects/resources.ts';
import { decode, encode, type SecretData } from '../../kube/objects/secret-data.ts';
import type { TenantCluster } from '../../model/crds.ts';
import * as names from '../../model/names.ts';
import { adminUserOf, newAdminUser } from '../access/admin.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Stalled } from '../result.ts';
import { stalled } from '../result.ts';
import { rotationIn } from '../rotation/stages.ts';
import { isFresh, isPair, issueCertificate, type KeyPair, type LeafRequest } from './certificates.ts';
import { configuredKeys, ENCRYPTION_FILE, encryptionConfiguration, withEncryptionKeysOf } from './encryption.ts';
import { KUBECONFIG_KEY, readKubeconfig, writeKubeconfig } from './kubeconfig.ts';
import {
  type AuthorityName,
  createPki,
  fromEachSet,
  issueLeaf,
  keySetsOf,
  pairData,
  pairOf,
  SIGNING_KEY,
  trustOf,
  unusablePkiKeys,
} from './pki.ts';

/** The controller's own certificate for the tenant's API, in the certificates Secret. */
export const CONTROLLER_CERTIFICATE = 'controller';

/** Also there: every key whose tokens the API accepts. */
export const ACCEPTED_SIGNING_KEYS = 'service.keys';

/** Also there: every authority of that name which the API accepts. */
export function bundleFile(authority: AuthorityName): string {
  return `${authority}.pem`;
}

export interface Leaf {
  /** It is stored as `NAME.crt` and `NAME.key`. */
  name: string;
  authority: AuthorityName;
  request: LeafRequest;
}

/** What a distribution needs in a tenant's Secrets. */
export interface KeyPlan {
  /** A random password in the PKI Secret. */
  needsToken: boolean;
  /** These and the files go in the certificates Secret. */
  leaves: Leaf[];
  files: Record<string, string>;
}

export const CONTROLLER: LeafRequest = {
  commonName: names.CONTROLLER_USER,
  organization: 'system:masters',
  usages: ['client'],
};

/** The keys are made once, and only a rotation replaces them. The data holds tokens and certificates that only they can vouch for. */
export async function ensurePki(
  reconciler: Reconciler,
  tenant: TenantCluster,
  plan: KeyPlan,
  certificates: SecretData | undefined,
): Promise<SecretData | Stalled> {
  const { host, objects } = reconciler;
  const metadata = secretMetadata(tenant, names.PKI_SECRET);
  const { namespace } = metadata;
  // Labels are not asked for: a Secret that was restored by hand has none.
  const live = await host.get<Secret>(SECRETS, metadata);
  const data = withConfiguredKeys(live?.data ?? {}, certificates);
  const missing = unusablePkiKeys(data, plan);
  if (live?.data && missing.length === 0) {
    if (!isDeepStrictEqual(data, live.data)) await storePki(reconciler, tenant, live.data, data);
    return data;
  }

  const holders = await Promise.all([CLAIMS, STATEFUL_SETS].map((resource) => host.list(resource, { namespace })));
  if (!live && holders.flat().length === 0) {
    return (await objects.ensure<Secret>(SECRETS, { metadata, data: await createPki(plan) } as Secret)).data ?? {};
  }
  return stalled(
    'CertificateAuthorityLost',
    `Secret ${namespace}/${names.PKI_SECRET} ${live ? `lacks a usable ${missing.join(', ')}` : 'is missing'}. The tenant's data ` +
      'can only be served with those keys, so no new ones are made. Restore the Secret, or delete the tenant to start empty.',
  );
}

/**
 * An encryption key that the servers have stays as it is, whatever was done to the PKI Secret: Secrets may need it.
 * Only the stage Retiring takes any away.
 */
function withConfiguredKeys(pki: SecretData, certificates: SecretData | undefined): SecretData {
  const configured = configuredKeys(certificates);
  const isRetiring = rotationIn(pki)?.stage === 'Retiring';
  return { ...pki, ...(isRetiring ? withEncryptionKeysOf(keySetsOf(pki), configured) : configured) };
}

/** It fails if the Secret no longer holds `before`. */
export async function storePki(
  { host }: Reconciler,
  tenant: TenantCluster,
  before: SecretData,
  after: SecretData,
): Promise<void> {
  const live = await host.get<Secret>(SECRETS, secretMetadata(tenant, names.PKI_SECRET));
  if (!live || !isDeepStrictEqual(live.data, before)) throw new Error(`Secret ${names.PKI_SECRET} has just changed.`);
  await host.update(SECRETS, { ...live, data: after });
}

export async function readCertificates(
  { objects }: Reconciler,
  tenant: TenantCluster,
): Promise<SecretData | undefined> {
  return (await objects.read<Secret>(SECRETS, secretMetadata(tenant, names.CERTIFICATES_SECRET)))?.data;
}

function secretMetadata({ metadata }: TenantCluster, name: string): ObjectMeta {
  return names.controlPlaneMetadata(metadata, name, 'control-plane');
}

/** All are issued together, when one of them has used two thirds of its life. One whose names change is issued alone. */
export async function ensureCertificates(
  { objects }: Reconciler,
  tenant: TenantCluster,
  { pki, live }: { pki: SecretData; live: SecretData | undefined },
  plan: KeyPlan,
  etcdHosts: string[],
): Promise<SecretData> {
  const leaves: Leaf[] = [{ name: CONTROLLER_CERTIFICATE, authority: 'client-ca', request: CONTROLLER }];
  leaves.push(...plan.leaves);
  const { authorities } = trustOf(pki);
  const data: SecretData = {
    [ENCRYPTION_FILE]: encode(encryptionConfiguration(pki, keySetsOf(pki)[0])),
    [ACCEPTED_SIGNING_KEYS]: encode(fromEachSet(pki, SIGNING_KEY).join('')),
  };
  for (const name of ['server-ca', 'client-ca', 'request-header-ca'] as const)
    data[bundleFile(name)] = encode(authorities(name));
  for (const [name, text] of Object.entries(plan.files)) data[name] = encode(text);
  if (etcdHosts.length > 0) {
    leaves.push(...etcdLeaves(etcdHosts));
    for (const name of ['etcd-server-ca', 'etcd-peer-ca'] as const) data[`${name}.crt`] = encode(authorities(name));
  }

  const areFresh = leaves.every(({ name, authority }) => isFresh(pairOf(live, name), pairOf(pki, authority)));
  for (const { name, authority, request } of leaves) {
    // A certificate respells IPv6 addresses, so the names are kept as they were asked for.
    const hostsKey = `${name}.hosts`;
    if (request.hosts) data[hostsKey] = encode(request.hosts.join('\n'));
    const hasSameHosts = (live?.[hostsKey] ?? data[hostsKey]) === data[hostsKey];
    const pair = areFresh && hasSameHosts ? pairOf(live, name) : await issueLeaf(pki, authority, request);
    Object.assign(data, pairData(name, pair));
  }
  await objects.ensure(SECRETS, { metadata: secretMetadata(tenant, names.CERTIFICATES_SECRET), data } as Secret);
  return data;
}

function etcdLeaves(hosts: string[]): Leaf[] {
  // A member also calls its own client port.
  const member: LeafRequest = {
    commonName: 'etcd',
    hosts: [...hosts, 'localhost', '127.0.0.1'],
    usages: ['server', 'client'],
  };
  return [
    { name: 'etcd-server', authority: 'etcd-server-ca', request: member },
    { name: 'etcd-peer', authority: 'etcd-peer-ca', request: member },
    { name: 'etcd-client', authority: 'etcd-server-ca', request: { commonName: 'apiserver', usages: ['client'] } },
  ];
}

export function kubeconfigMetadata(tenant: names.TenantName): ObjectMeta {
  const { name, namespace } = tenant;
  return { name: names.kubeconfigSecretName(name), namespace, labels: names.ownerLabels(tenant, 'kubeconfig') };
}

/** Gives the admin's user, which a renewal keeps so that copies work until they expire. */
export async function ensureKubeconfig(
  { objects }: Reconciler,
  tenant: TenantCluster,
  pki: SecretData,
  server: string,
): Promise<string | undefined> {
  const metadata = kubeconfigMetadata(tenant.metadata);
  const authority = pairOf(pki, 'client-ca');
  const live = readKubeconfig(decode((await objects.read<Secret>(SECRETS, metadata))?.data?.[KUBECONFIG_KEY]));
  const issue = (): Promise<KeyPair> => {
    const commonName = (live && isPair(live) && adminUserOf(live.cert)) || newAdminUser();
    return issueCertificate(authority, { commonName, usages: ['client'] });
  };
  const { cert, key } = live && isFresh(live, authority) ? live : await issue();
  const text = writeKubeconfig(tenant.metadata, { server, ca: trustOf(pki).authorities('server-ca'), cert, key });
  await objects.ensure(SECRETS, { metadata, data: { [KUBECONFIG_KEY]: encode(text) } } as AnyObject);
  return adminUserOf(cert);
}
