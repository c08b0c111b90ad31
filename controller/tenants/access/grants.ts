// A teammate's access to a tenant: a ServiceAccount of the tenant, its bindings, and a token that expires.
// All of it is in the tenant's own API, so a backup has it. A snapshot leaves it out.
import { createHash, randomBytes } from 'node:crypto';
import { decodeProtectedHeader } from 'jose';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { NAMESPACES, ROLE_BINDINGS, SERVICE_ACCOUNTS } from '../../kube/objects/resources.ts';
import type { RotationStatus } from '../../model/crds.ts';
import { KEY_SETS, keySetOfKid, keySetsIn, UNNAMED_KEY_SET } from '../../model/key-sets.ts';
import { bindingOf, CLUSTER_ROLE_BINDINGS } from './bindings.ts';

export type AccessRole = 'view' | 'edit' | 'admin';

export const ACCESS_NAMESPACE = 'slateplane-access';
/** On an account and its bindings. The value stands for the user. */
export const GRANT_LABEL = 'tenantplane.io/grant';
const USER = 'tenantplane.io/user';
const ROLE = 'tenantplane.io/role';
const SCOPE = 'tenantplane.io/namespaces';
const EXPIRES = 'tenantplane.io/expires';

export interface Grant {
  user: string;
  role: string;
  /** Of the tenant. None means all of it. */
  namespaces: string[];
  expires: string;
  /** The key set that signed its token. */
  keySet: string;
}

export interface GrantRequest extends Pick<Grant, 'user' | 'namespaces'> {
  role: AccessRole;
  ttlSeconds: number;
}

/** Replaces any earlier grant of the user, whose token then stops working. */
export async function grantAccess(api: KubeClient, request: GrantRequest): Promise<Grant & { token: string }> {
  const { user, role, namespaces, ttlSeconds } = request;
  for (const name of namespaces) {
    if (name === ACCESS_NAMESPACE)
      throw new Error(`The namespace ${name} holds everyone's access, and cannot be granted.`);
    if (!(await api.get(NAMESPACES, { name })))
      throw new Error(`The tenant has no namespace "${name}". Create it first.`);
  }
  await revokeAccess(api, user);

  // An API server remembers a token for some seconds, in which an earlier one would pass for an account of the same name.
  const at = { name: `${labelOf(user)}-${randomBytes(3).toString('hex')}`, namespace: ACCESS_NAMESPACE };
  const labels = { [GRANT_LABEL]: labelOf(user) };
  const annotations = { [USER]: user, [ROLE]: role, [SCOPE]: namespaces.join(',') };
  await api.apply(NAMESPACES, { metadata: { name: ACCESS_NAMESPACE } });
  await api.create(SERVICE_ACCOUNTS, { metadata: { ...at, labels, annotations } });
  const { status } = await api.post<{ status: { token: string; expirationTimestamp: string } }>(
    SERVICE_ACCOUNTS,
    at,
    'token',
    { spec: { expirationSeconds: Math.ceil(ttlSeconds) } },
  );
  const keySet = keySetOfKid(decodeProtectedHeader(status.token).kid ?? '');
  const noted = { [EXPIRES]: status.expirationTimestamp, [KEY_SETS]: keySet };
  await api.patch(SERVICE_ACCOUNTS, at, { metadata: { annotations: noted } });

  const subject = { kind: 'ServiceAccount' as const, ...at };
  const metadata = { name: `${ACCESS_NAMESPACE}:${at.name}`, labels };
  if (namespaces.length === 0) {
    await api.create(CLUSTER_ROLE_BINDINGS, bindingOf(metadata, role === 'admin' ? 'cluster-admin' : role, subject));
  }
  for (const namespace of new Set(namespaces)) {
    await api.create(ROLE_BINDINGS, bindingOf({ ...metadata, namespace }, role, subject));
  }
  return { user, role, namespaces, expires: status.expirationTimestamp, keySet, token: status.token };
}

export async function listGrants(api: KubeClient): Promise<Grant[]> {
  const accounts = await api.list<KubeObject>(SERVICE_ACCOUNTS, {
    namespace: ACCESS_NAMESPACE,
    labelSelector: GRANT_LABEL,
  });
  return accounts.map(({ metadata: { name, annotations = {} } }) => ({
    user: annotations[USER] ?? name,
    role: annotations[ROLE] ?? '',
    namespaces: annotations[SCOPE]?.split(',').filter(Boolean) ?? [],
    expires: annotations[EXPIRES] ?? '',
    keySet: keySetsIn(annotations),
  }));
}

/**
 * When a grant stops working, or why it has. `keySets` are those that the tenant accepts, first the one in use.
 * The unnamed set signs under an id that the tenant does not know it by, and no set is older.
 */
export function endOfGrant(
  { expires, keySet }: Grant,
  keySets: string[],
  rotation: RotationStatus | undefined,
  now: number = Date.now(),
): string {
  if (!(Date.parse(expires) > now)) return 'expired';
  const signer = keySets.includes(keySet) ? keySet : UNNAMED_KEY_SET;
  if (!keySets.includes(signer)) return 'ended by a rotation';
  const oldSet = keySets.length > 1 && keySets[rotation?.stage === 'Trusting' ? 0 : 1];
  if (signer !== oldSet) return expires;
  if (!rotation?.overlapEnds) return `${expires}, or with the rotation`;
  return Date.parse(rotation.overlapEnds) < Date.parse(expires) ? `${rotation.overlapEnds}, by a rotation` : expires;
}

/** False if the user had no grant. */
export async function revokeAccess(api: KubeClient, user: string): Promise<boolean> {
  const labelSelector = `${GRANT_LABEL}=${labelOf(user)}`;
  let wasGranted = false;
  // The bindings go first, since their loss takes effect at once.
  for (const resource of [CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS, SERVICE_ACCOUNTS]) {
    for (const { metadata } of await api.list<KubeObject>(resource, { labelSelector })) {
      await api.delete(resource, metadata);
      wasGranted = true;
    }
  }
  return wasGranted;
}

/** Readable in an audit log, valid as a name and as a label, and different for each user. */
function labelOf(user: string): string {
  const readable =
    user
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-')
      .slice(0, 40)
      .replace(/-$/, '') ?? 'user';
  return `${readable}-${createHash('sha256').update(user).digest('hex').slice(0, 10)}`;
}
