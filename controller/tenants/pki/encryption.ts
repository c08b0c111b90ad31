// The keys with which a tenant's API servers encrypt its Secrets. Each is in the PKI Secret under its key set's id, and
// again in the servers' configuration, so the loss of either copy loses nothing.
import { randomBytes } from 'node:crypto';
import { decode, type SecretData } from '../../kube/objects/secret-data.ts';

/** In the certificates Secret. */
export const ENCRYPTION_FILE = 'encryption.yaml';
const KEY_NAME = /^encryption-(\w+)\.key$/;

interface Configuration {
  resources: { providers: { secretbox?: { keys: { name: string; secret: string }[] } }[] }[];
}

export function encryptionKeyName(id: string): string {
  return `encryption-${id}.key`;
}

export function newEncryptionKey(id: string): SecretData {
  return { [encryptionKeyName(id)]: randomBytes(32).toString('base64') };
}

/** It writes with the key of the set `inUse`, or in clear if that has none. It reads with every key, and what is in clear. */
export function encryptionConfiguration(pki: SecretData, inUse: string): string {
  const keys = Object.keys(pki)
    .toSorted()
    .flatMap((key) => KEY_NAME.exec(key)?.[1] ?? [])
    .map((name) => ({ name, secret: pki[encryptionKeyName(name)] }));
  const provider = (some: typeof keys) => (some.length > 0 ? [{ secretbox: { keys: some } }] : []);
  const providers = [
    ...provider(keys.filter(({ name }) => name === inUse)),
    { identity: {} },
    ...provider(keys.filter(({ name }) => name !== inUse)),
  ];
  return JSON.stringify({
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers }],
  });
}

/** The keys of the servers' configuration, named as in the PKI Secret. None if it is damaged. */
export function configuredKeys(certificates: SecretData | undefined): SecretData {
  try {
    const { resources }: Configuration = JSON.parse(decode(certificates?.[ENCRYPTION_FILE]));
    const keys = resources.flatMap(({ providers }) => providers.flatMap(({ secretbox }) => secretbox?.keys ?? []));
    return Object.fromEntries(keys.map(({ name, secret }) => [encryptionKeyName(name), secret]));
  } catch {
    return {};
  }
}

/** Takes out the encryption keys of all other sets. */
export function withEncryptionKeysOf(ids: string[], data: SecretData): SecretData {
  const kept = ids.map(encryptionKeyName);
  return Object.fromEntries(Object.entries(data).filter(([key]) => !KEY_NAME.test(key) || kept.includes(key)));
}
