// A sleeping tenant cannot say whose credentials are valid, so the controller judges them by what the host holds.
import { createPublicKey, type KeyObject, type X509Certificate } from 'node:crypto';
import { type JWTPayload, jwtVerify } from 'jose';
import type { KubeClient } from '../../../kube/client/kube-client.ts';
import type { ConfigMap, Secret } from '../../../kube/objects/core-types.ts';
import type { ObjectMeta } from '../../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS } from '../../../kube/objects/resources.ts';
import { decode, type SecretData } from '../../../kube/objects/secret-data.ts';
import { controlPlaneMetadata, PKI_SECRET, type TenantName } from '../../../model/names.ts';
import { ADMIN, adminUserOf } from '../../access/admin.ts';
import type { KeyPair } from '../../pki/certificates.ts';
import { kubeconfigMetadata } from '../../pki/keys.ts';
import { KUBECONFIG_KEY, readKubeconfig } from '../../pki/kubeconfig.ts';
import { fromEachSet, trustOf } from '../../pki/pki.ts';

/** As many uids as a ConfigMap holds. */
const MAX_ACCOUNTS = 25_000;

export interface Credentials {
  pki: SecretData;
  /** The user of the present admin kubeconfig. Those of earlier ones have been revoked. */
  admin?: string;
  /** The uids of the ServiceAccounts that it fell asleep with, if it could be asked. */
  accounts?: string[];
}

export interface User {
  name: string;
  groups: string[];
  /** The one that signed its certificate. */
  authority: KeyPair;
}

export function accountsMetadata(tenant: TenantName): ObjectMeta {
  return controlPlaneMetadata(tenant, 'accounts', 'control-plane');
}

/** A token outlives its account, as after `access revoke`, and must then wake nothing. */
export async function noteAccounts(host: KubeClient, api: KubeClient, tenant: TenantName): Promise<void> {
  const uids: string[] = [];
  for await (const { items } of api.pages(SERVICE_ACCOUNTS, { metadataOnly: true })) {
    uids.push(...items.flatMap(({ metadata }) => metadata.uid ?? []));
    if (uids.length > MAX_ACCOUNTS) return;
  }
  await host.apply(CONFIG_MAPS, { metadata: accountsMetadata(tenant), data: { uids: uids.join() } });
}

export async function readCredentials(host: KubeClient, tenant: TenantName): Promise<Credentials> {
  const [pki, kubeconfig, accounts] = await Promise.all([
    host.get<Secret>(SECRETS, controlPlaneMetadata(tenant, PKI_SECRET, 'control-plane')),
    host.get<Secret>(SECRETS, kubeconfigMetadata(tenant)),
    host.get<ConfigMap>(CONFIG_MAPS, accountsMetadata(tenant)),
  ]);
  if (!pki?.data) throw new Error(`The Secret ${PKI_SECRET} is missing.`);
  const access = readKubeconfig(decode(kubeconfig?.data?.[KUBECONFIG_KEY]));
  return { pki: pki.data, admin: access && adminUserOf(access.cert), accounts: accounts?.data?.uids?.split(',') };
}

/** `certificate` has been verified. Undefined for that of a revoked admin. */
export function userOf(certificate: X509Certificate, { pki, admin }: Credentials): User | undefined {
  const subject: { CN?: string | string[]; O?: string | string[] } = certificate.toLegacyObject().subject ?? {};
  const name = [subject.CN ?? []].flat().at(-1);
  if (!name || (name.startsWith(`${ADMIN}:`) && name !== admin)) return undefined;
  const keys = fromEachSet(pki, 'client-ca.key');
  const authority = fromEachSet(pki, 'client-ca.crt')
    .map((cert, index) => ({ cert, key: keys[index] ?? '' }))
    .find(({ cert }) => certificate.verify(createPublicKey(cert)));
  return authority && { name, groups: [subject.O ?? []].flat(), authority };
}

/** Whether the header has a token that the tenant signed for its own API, of an account that it still has. */
export async function hasValidToken(
  authorization: string | undefined,
  { pki, accounts }: Credentials,
): Promise<boolean> {
  const token = /^bearer (\S+)$/i.exec(authorization ?? '')?.[1];
  const claims =
    token &&
    (await verified(
      token,
      trustOf(pki).signingKeys.map((pem) => createPublicKey(pem)),
    ));
  if (!claims) return false;
  const { iss, aud = iss } = claims;
  const bound = claims['kubernetes.io'] as { serviceaccount?: { uid?: string } } | undefined;
  // The second is that of a token in a Secret.
  const uid = bound?.serviceaccount?.uid ?? claims['kubernetes.io/serviceaccount/service-account.uid'];
  return [aud].flat().includes(iss) && (accounts?.includes(String(uid)) ?? true);
}

function verified(token: string, keys: KeyObject[]): Promise<JWTPayload | undefined> {
  return Promise.any(keys.map((key) => jwtVerify(token, key, { algorithms: ['RS256'] }))).then(
    ({ payload }) => payload,
    () => undefined,
  );
}
