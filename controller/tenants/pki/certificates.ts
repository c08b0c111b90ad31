import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { LRUCache } from 'lru-cache';
import { sha256 } from '../../../shared/records/values.ts';

/** PEM text. The key is P-256, as SEC1. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface LeafRequest {
  commonName: string;
  organization?: string | string[];
  /** DNS names and IP addresses. */
  hosts?: string[];
  usages: ('server' | 'client')[];
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const CLOCK_SKEW_MS = 3_600_000;
// Only a rotation replaces them, and nobody may ever ask for one.
const AUTHORITY_DAYS = 20 * 365;
const LEAF_DAYS = 365;
const USAGES = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };
const REMEMBERED_CHECKS = 5000;

const pairs = new LRUCache<string, boolean>({ max: REMEMBERED_CHECKS });
const subjects = new LRUCache<string, string>({ max: REMEMBERED_CHECKS });
const renewals = new LRUCache<string, number>({ max: REMEMBERED_CHECKS });

export async function createAuthority(commonName: string, now: Date = new Date()): Promise<KeyPair> {
  const keys = await newKeys();
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(now, AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      // k3s compares this with each leaf's authority key id to decide whether to issue it again.
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(cert, keys.privateKey);
}

/** The certificate of one authority as signed by another, so that who trusts only `signer` accepts what it issues. */
export async function crossSign(authority: string, signer: KeyPair): Promise<string> {
  const { subjectName, publicKey, notBefore, notAfter, extensions } = new x509.X509Certificate(authority);
  const issuer = new x509.X509Certificate(signer.cert);
  const cert = await x509.X509CertificateGenerator.create({
    subject: subjectName,
    issuer: issuer.subjectName,
    publicKey,
    signingKey: await signingKeyOf(signer),
    signingAlgorithm: ALGORITHM,
    notBefore,
    notAfter,
    extensions: [...extensions, await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey)],
  });
  return pemOf(cert);
}

/** A new key, and a certificate for it that lasts a year. */
export async function issueCertificate(
  authority: KeyPair,
  leaf: LeafRequest,
  now: Date = new Date(),
): Promise<KeyPair> {
  const { commonName, organization, hosts = [], usages } = leaf;
  const issuer = new x509.X509Certificate(authority.cert);
  const keys = await newKeys();
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const cert = await x509.X509CertificateGenerator.create({
    subject: [...[organization ?? []].flat().map((group) => ({ O: [group] })), { CN: [commonName] }],
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await signingKeyOf(authority),
    signingAlgorithm: ALGORITHM,
    ...validity(now, LEAF_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => USAGES[usage])),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return toPem(cert, keys.privateKey);
}

export function isPair({ cert, key }: KeyPair): boolean {
  return remembered(pairs, [cert, key], () => {
    try {
      return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
    } catch {
      return false;
    }
  });
}

/** True for a sound pair of this authority with more than a third of its life ahead. */
export function isFresh(pair: KeyPair, authority: KeyPair, now: Date = new Date()): boolean {
  if (!isPair(pair)) return false;
  const renewAt = remembered(renewals, [pair.cert, authority.cert], () => {
    const cert = new X509Certificate(pair.cert);
    const [from, to] = [Date.parse(cert.validFrom), Date.parse(cert.validTo)];
    return cert.verify(new X509Certificate(authority.cert).publicKey) ? to - (to - from) / 3 : -Infinity;
  });
  return now.getTime() < renewAt;
}

export function certificatesIn(bundle: string): string[] {
  return (bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map((cert) => `${cert}\n`);
}

export function subjectOf(cert: string): string {
  return remembered(subjects, [cert], () => new X509Certificate(cert).subject);
}

/** Each reconcile checks all of a tenant's keys, and parsing them would be most of its work. */
function remembered<Value extends boolean | number | string>(
  cache: LRUCache<string, Value>,
  texts: string[],
  compute: () => Value,
): Value {
  const key = sha256(JSON.stringify(texts));
  const value = cache.get(key) ?? compute();
  cache.set(key, value);
  return value;
}

function signingKeyOf({ key }: KeyPair): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(key).export({ type: 'pkcs8', format: 'der' });
  return webcrypto.subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function validity(now: Date, days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(now.getTime() - CLOCK_SKEW_MS), notAfter: new Date(now.getTime() + days * DAY_MS) };
}

function toPem(cert: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair {
  return {
    cert: pemOf(cert),
    key: KeyObject.from(key).export({ type: 'sec1', format: 'pem' }).toString(),
  };
}

function pemOf(cert: x509.X509Certificate): string {
  return `${cert.toString('pem').trimEnd()}\n`;
}
