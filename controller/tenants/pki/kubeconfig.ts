import { parse, stringify } from 'yaml';
import { decode, encode } from '../../kube/secret-data.ts';
import type { TenantName } from '../../model/names.ts';
import type { KeyPair } from './certificates.ts';

export const KUBECONFIG_KEY = 'kubeconfig';

export interface AdminAccess extends KeyPair {
  server: string;
  ca: string;
}

/** Its entries are named after the tenant, so that several tenants' files can be merged. */
export function writeKubeconfig(tenant: TenantName, { server, ca, cert, key }: AdminAccess): string {
  const name = `${tenant.name}.${tenant.namespace}`;
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server, 'certificate-authority-data': encode(ca) } }],
      users: [{ name, user: { 'client-certificate-data': encode(cert), 'client-key-data': encode(key) } }],
    },
    { lineWidth: 0, version: '1.1' },
  );
}

/** The reverse of `writeKubeconfig`. Undefined for any other text. */
export function readKubeconfig(text: string): AdminAccess | undefined {
  try {
    const { clusters, users } = parse(text, { logLevel: 'error' });
    const [{ cluster }, { user }] = [clusters[0], users[0]];
    return {
      server: cluster.server,
      ca: decode(cluster['certificate-authority-data']),
      cert: decode(user['client-certificate-data']),
      key: decode(user['client-key-data']),
    };
  } catch {
    return undefined;
  }
}
