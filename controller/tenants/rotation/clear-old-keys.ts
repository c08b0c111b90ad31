// What a tenant holds of the old keys in its own objects, and would never replace by itself.
import { decodeProtectedHeader } from 'jose';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { hasStatus, KubeError } from '../../kube/client/kube-error.ts';
import type { Secret } from '../../kube/objects/core-types.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { CONFIG_MAPS, SECRETS } from '../../kube/objects/resources.ts';
import { decode } from '../../kube/objects/secret-data.ts';
import { keySetOfKid } from '../../model/key-sets.ts';

/** The API server only ever adds to the authorities there, and makes it again if it is gone. */
const EXTENSION_TRUST = { namespace: 'kube-system', name: 'extension-apiserver-authentication' };

/** Has the tenant's aggregated API servers stop accepting the old authorities. */
export async function clearExtensionTrust(api: KubeClient): Promise<void> {
  await api.delete(CONFIG_MAPS, EXTENSION_TRUST);
}

/** Takes other sets' tokens out of the Secrets of ServiceAccounts. The controller manager fills in new ones. */
export async function clearAccountTokens(api: KubeClient, keySet: string): Promise<void> {
  for await (const { items } of api.pages<Secret>(SECRETS, {
    fieldSelector: 'type=kubernetes.io/service-account-token',
  })) {
    for (const { metadata, data, immutable } of items) {
      if (!data?.token || immutable || signerOf(decode(data.token)) === keySet) continue;
      await api.patch(SECRETS, metadata, { data: { token: null } }).catch((error) => {
        if (hasStatus(error, 404)) return;
        throw error instanceof KubeError ? new Error(refusedWrite(error, keyOf(metadata))) : error;
      });
    }
  }
}

/** The refusal's own words may quote the Secret. */
export function refusedWrite({ status }: KubeError, secret: string): string {
  return `The tenant's API answers ${status} to a write of Secret ${secret}, which keeps its old key.`;
}

function signerOf(token: string): string | undefined {
  try {
    return keySetOfKid(decodeProtectedHeader(token).kid ?? '');
  } catch {
    return undefined;
  }
}
