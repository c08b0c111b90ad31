// An API server encrypts a Secret as it writes it, so a new key covers the Secrets once each has been written again.
import { messageOf } from '../../../shared/message-of.ts';
import { type KubeClient, undefinedIfNotFound } from '../../kube/client/kube-client.ts';
import { KubeError } from '../../kube/client/kube-error.ts';
import { pause } from '../../kube/loops/abort.ts';
import { shorten } from '../../kube/objects/conditions.ts';
import { type KubeObject, keyOf } from '../../kube/objects/kube-object.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import type { ApiConnection } from '../session/api-connection.ts';

const RETRY_MS = { first: 1000, most: 60_000 };
const ACCOUNT_TOKEN = 'kubernetes.io/service-account-token';
/** The tenant's controller manager fills in a token that is missing, and signs it with the new key. */
const REWRITES = [
  { fieldSelector: `type=${ACCOUNT_TOKEN}`, patch: { data: { token: null } } },
  { fieldSelector: `type!=${ACCOUNT_TOKEN}`, patch: {} },
];

/** New keys bring a new connection. A new controller starts again, which does no harm. */
const runs = new WeakMap<ApiConnection, { problem: string | undefined }>();

/** Starts the rewriting unless it has been, apart from the reconcile. Says why it is not complete, if it is not. */
export function rewriteSecrets(connection: ApiConnection): string | undefined {
  const known = runs.get(connection);
  if (known) return known.problem;
  const run: { problem: string | undefined } = { problem: 'The Secrets are being encrypted with the new key.' };
  runs.set(connection, run);
  const { api, signal } = connection;
  const written = new Set<string>();
  void (async () => {
    for (let waitMs = RETRY_MS.first; !signal.aborted; waitMs = Math.min(waitMs * 2, RETRY_MS.most)) {
      run.problem = await rewriteAll(api.scoped({ signal }), written).catch(
        (error) => `The Secrets cannot be encrypted with the new key yet: ${shorten(messageOf(error), 300)}`,
      );
      if (!run.problem) return;
      await pause(waitMs, signal);
    }
  })();
  return run.problem;
}

/** It goes on past a Secret that is refused, and names the first. */
async function rewriteAll(api: KubeClient, written: Set<string>): Promise<string | undefined> {
  let problem: string | undefined;
  for (const { fieldSelector, patch } of REWRITES) {
    for await (const { items } of api.pages<KubeObject>(SECRETS, { fieldSelector, metadataOnly: true })) {
      for (const { metadata } of items) {
        const key = keyOf(metadata);
        if (written.has(key)) continue;
        const refusal = await rewrite(api, metadata, patch);
        if (!refusal) written.add(key);
        // The refusal's own words may quote the Secret.
        else
          problem ??= `The tenant's API answers ${refusal.status} to a write of Secret ${key}, so it keeps its old key.`;
      }
    }
  }
  return problem;
}

async function rewrite(api: KubeClient, at: KubeObject['metadata'], patch: object): Promise<KubeError | undefined> {
  try {
    await api.patch(SECRETS, at, patch).catch(undefinedIfNotFound);
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    // An immutable Secret's token cannot be renewed, but it can be encrypted.
    return error.status === 422 && 'data' in patch ? rewrite(api, at, {}) : error;
  }
}
