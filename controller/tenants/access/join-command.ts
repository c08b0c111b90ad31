import { createHash, randomInt, X509Certificate } from 'node:crypto';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { kubeTime } from '../../kube/objects/conditions.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import { CLUSTER_INFO, JOINING_GROUP, modeInForce } from '../../model/modes.ts';
import type { TenantName } from '../../model/names.ts';
import { adminAccess, connectToTenant, getTenant } from '../reach-tenant.ts';
import { isRotating } from '../rotation/request.ts';
import { waitFor } from '../snapshots/wait-for.ts';

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';
const SETUP_SECONDS = 30;

/** Makes a bootstrap token in a private tenant, and gives the line with which a machine joins. */
export async function createJoinCommand(
  host: KubeClient,
  at: TenantName,
  ttlSeconds: number,
): Promise<{ command: string; secretName: string; expires: string }> {
  const tenant = await getTenant(host, at);
  const { spec, status } = tenant;
  if (spec.mode !== 'private') {
    throw new Error(`Tenant ${keyOf(at)} is in mode ${spec.mode}. Machines join only a tenant in mode private.`);
  }
  if (modeInForce(tenant) !== 'private' || !status?.externalEndpoint) {
    const why = status?.conditions?.find(({ type }) => type === 'ModeSupported')?.message;
    throw new Error(`No machine can join ${keyOf(at)} yet. ${why ?? 'It has no status: is the controller running?'}`);
  }

  if (isRotating(status.conditions))
    throw new Error(`No machine can join ${keyOf(at)} until the rotation of its keys is done.`);

  const { ca } = await adminAccess(host, at);
  const api = await connectToTenant(host, at);
  try {
    const notSetUp = () => `Tenant ${keyOf(at)} is not set up for machines yet. See its condition MachinesReady.`;
    await waitFor(() => api.get(CONFIG_MAPS, CLUSTER_INFO), SETUP_SECONDS, notSetUp);
    const [id, secret] = [randomText(6), randomText(16)];
    const expires = kubeTime(new Date(Date.now() + ttlSeconds * 1000));
    const metadata = { namespace: 'kube-system', name: `bootstrap-token-${id}` };
    const stringData = {
      'token-id': id,
      'token-secret': secret,
      expiration: expires,
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': JOINING_GROUP,
    };
    await api.create(SECRETS, { metadata, type: 'bootstrap.kubernetes.io/token', stringData });
    const address = status.externalEndpoint.replace('https://', '');
    const command = `kubeadm join ${address} --token ${id}.${secret} --discovery-token-ca-cert-hash ${pinOf(ca)}`;
    return { command, secretName: metadata.name, expires };
  } finally {
    api.close();
  }
}

function randomText(length: number): string {
  return Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
}

function pinOf(certificate: string): string {
  const publicKey = new X509Certificate(certificate).publicKey.export({ type: 'spki', format: 'der' });
  return `sha256:${createHash('sha256').update(publicKey).digest('hex')}`;
}
