// k3s keeps its authorities and its signing key in its datastore, and at each start writes them over the files that it
// was given. New ones reach it only by the call that `k3s certificate rotate-ca` makes.
import { SECRETS } from '../../../kube/objects/resources.ts';
import { decode, encode, type SecretData } from '../../../kube/objects/secret-data.ts';
import { fromEachSet, SERVER_CHAIN, SIGNING_KEY, TOKEN_KEY, trustOf } from '../../pki/pki.ts';
import type { RunningServers } from '../distribution.ts';

/** Where k3s keeps the certificate that it serves. It would go on with one of an earlier authority. */
export const SERVING_SECRET = { namespace: 'kube-system', name: 'k3s-serving' };

export async function handOverKeys(pki: SecretData, { api, callAs, signal }: RunningServers): Promise<void> {
  const Timestamp = new Date().toISOString();
  const files = Object.entries(bootstrapFiles(pki)).map(([name, text]) => [name, { Timestamp, Content: encode(text) }]);
  const headers = { authorization: `Basic ${encode(`server:${decode(pki[TOKEN_KEY])}`)}` };
  // Unforced, k3s takes only authorities that have a root in common with the present ones.
  const request = { method: 'PUT', path: '/v1-k3s/cert/cacerts', query: { force: 'true' }, signal } as const;
  await callAs({ headers }, (supervisor) => supervisor.text({ ...request, body: Object.fromEntries(files) }));
  await api.delete(SECRETS, SERVING_SECRET, { signal });
}

/**
 * k3s signs with the first entry of each file, and accepts all. It also serves the whole of ServerCA as its chain.
 * The etcd authorities that it holds are for an embedded etcd, which no tenant has.
 */
export function bootstrapFiles(pki: SecretData): Record<string, string> {
  const { authorities } = trustOf(pki);
  const [serverCA = '', ...others] = fromEachSet(pki, 'server-ca.crt');
  return {
    ServerCA: (decode(pki[SERVER_CHAIN]) || serverCA) + others.join(''),
    ServerCAKey: decode(pki['server-ca.key']),
    ClientCA: authorities('client-ca'),
    ClientCAKey: decode(pki['client-ca.key']),
    RequestHeaderCA: authorities('request-header-ca'),
    RequestHeaderCAKey: decode(pki['request-header-ca.key']),
    ServiceKey: fromEachSet(pki, SIGNING_KEY).join(''),
  };
}
