// The data of a tenant's PKI Secret: the key set in use, and during a rotation another that is only accepted.
import { createHash, createPublicKey, generateKeyPair, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import type { SecretData } from '../../kube/objects/secret-data.ts';
import { decode, encode } from '../../kube/objects/secret-data.ts';
import { keySetOfKid, UNNAMED_KEY_SET } from '../../model/key-sets.ts';
import {
  certificatesIn,
  createAuthority,
  crossSign,
  isPair,
  issueCertificate,
  type KeyPair,
  type LeafRequest,
  subjectOf,
} from './certificates.ts';
import { encryptionKeyName, newEncryptionKey } from './encryption.ts';

export const AUTHORITIES = ['server-ca', 'client-ca', 'request-header-ca', 'etcd-server-ca', 'etcd-peer-ca'] as const;
export type AuthorityName = (typeof AUTHORITIES)[number];

export const SIGNING_KEY = 'service.key';
/** The keys that every tenant's PKI Secret has. */
export const PKI_FILES: string[] = [...AUTHORITIES.flatMap((name) => [`${name}.crt`, `${name}.key`]), SIGNING_KEY];
export const TOKEN_KEY = 'token';
/**
 * The server CA as signed by the one before it, then that as signed by the one before, and so on. Most programs read
 * their CA once, and with this chain one that started before a rotation still knows the API.
 */
export const SERVER_CHAIN = 'server-ca.chain';
/** Java refuses a server that sends more, with its own certificate. */
const MAX_CHAIN = 7;
const SET_FILES = [...PKI_FILES, SERVER_CHAIN];
const OTHER = 'other.';

/** What a new tenant starts with. */
export async function createPki({ needsToken }: { needsToken: boolean }): Promise<SecretData> {
  const { privateKey, publicKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  const kid = createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('base64url');
  const id = keySetOfKid(kid);
  const data: SecretData = {
    [SIGNING_KEY]: encode(privateKey.export({ type: 'pkcs1', format: 'pem' }).toString()),
    ...newEncryptionKey(id),
    ...(needsToken && { [TOKEN_KEY]: encode(randomBytes(32).toString('hex')) }),
  };
  for (const name of AUTHORITIES)
    Object.assign(data, pairData(name, await createAuthority(`tenantplane-${name}-${id}`)));
  return data;
}

/** The keys that are absent, and the authorities whose certificate and key do not go together. */
export function unusablePkiKeys(data: SecretData, { needsToken }: { needsToken: boolean }): string[] {
  const prefixes = prefixesOf(data);
  const inEachSet = (names: readonly string[]) => prefixes.flatMap((prefix) => names.map((name) => prefix + name));
  const absent = [...inEachSet(PKI_FILES), ...(needsToken ? [TOKEN_KEY] : [])].filter((key) => !data[key]);
  if (absent.length > 0) return absent;
  const broken = inEachSet(AUTHORITIES).filter((name) => !isPair(pairOf(data, name)));
  if (broken.length > 0) return broken;
  const named = keySetsOf(data).filter((id) => id !== UNNAMED_KEY_SET);
  return named.map(encryptionKeyName).filter((key) => !data[key]);
}

/** `NAME.crt` and `NAME.key` of a Secret, such as `server-ca` of the PKI Secret. Empty where absent. */
export function pairOf(data: SecretData | undefined, name: string): KeyPair {
  return { cert: decode(data?.[`${name}.crt`]), key: decode(data?.[`${name}.key`]) };
}

export function pairData(name: string, { cert, key }: KeyPair): SecretData {
  return { [`${name}.crt`]: encode(cert), [`${name}.key`]: encode(key) };
}

/** What the tenant accepts now, as PEM. In each the set in use comes first. */
export interface Trust {
  authorities(name: AuthorityName): string;
  /** Public. */
  readonly signingKeys: string[];
}

export function trustOf(pki: SecretData | undefined = {}): Trust {
  return {
    authorities: (name) => fromEachSet(pki, `${name}.crt`).join(''),
    get signingKeys() {
      const publicPem = (key: string) => createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString();
      return fromEachSet(pki, SIGNING_KEY).map(publicPem);
    },
  };
}

/** That file of the set in use, and of the other if there is one. */
export function fromEachSet(pki: SecretData, file: string): string[] {
  return prefixesOf(pki).map((prefix) => decode(pki[prefix + file]));
}

/** The ids of the sets that the tenant accepts, first the one in use. */
export function keySetsOf(pki: SecretData): [string, ...string[]] {
  return keySetsOfBundle(trustOf(pki).authorities('server-ca'));
}

/** An authority's name ends in its set's id, so the id is restored whenever the authority is. */
export function keySetsOfBundle(authorities: string): [string, ...string[]] {
  const idOf = (cert: string) => /-ca-([0-9a-f]{8})$/.exec(subjectOf(cert))?.[1] ?? UNNAMED_KEY_SET;
  const [inUse = UNNAMED_KEY_SET, ...others] = certificatesIn(authorities).map(idOf);
  return [inUse, ...others];
}

/** A certificate of the set in use. A server's comes with the chain to the earlier authorities. */
export async function issueLeaf(pki: SecretData, authority: AuthorityName, leaf: LeafRequest): Promise<KeyPair> {
  const { cert, key } = await issueCertificate(pairOf(pki, authority), leaf);
  return { cert: authority === 'server-ca' ? cert + decode(pki[SERVER_CHAIN]) : cert, key };
}

/** Adds a new set, as one that is accepted. */
export async function withNewSet(pki: SecretData): Promise<SecretData> {
  const made = await createPki({ needsToken: false });
  const link = await crossSign(pairOf(made, 'server-ca').cert, pairOf(pki, 'server-ca'));
  made[SERVER_CHAIN] = encode([link, ...certificatesIn(decode(pki[SERVER_CHAIN]))].slice(0, MAX_CHAIN).join(''));
  return { ...withoutOtherSet(pki), ...renamed(made, (key) => (SET_FILES.includes(key) ? OTHER + key : key)) };
}

/** Puts the other set in use, and keeps this one as the other. */
export function withSetsSwapped(pki: SecretData): SecretData {
  return renamed(pki, (key) => (SET_FILES.includes(key) ? OTHER + key : key.replace(OTHER, '')));
}

/** Its encryption key stays. */
export function withoutOtherSet(pki: SecretData): SecretData {
  return Object.fromEntries(Object.entries(pki).filter(([key]) => !key.startsWith(OTHER)));
}

function prefixesOf(pki: SecretData): string[] {
  return Object.keys(pki).some((key) => key.startsWith(OTHER)) ? ['', OTHER] : [''];
}

function renamed(data: SecretData, rename: (key: string) => string): SecretData {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [rename(key), value]));
}
