// An API server encrypts a Secret as it writes it, so a new key covers the Secrets once each has been written again.
import { messageOf } from '../../../shared/message-of.ts';
import { type KubeClient, undefinedIfNotFound } from '../../kube/client/kube-client.ts';
import { KubeError } from '../../kube/client/kube-error.ts';
import { pause } from '../../kube/loops/abort.ts';
import { shorten } from '../../kube/objects/conditions.ts';
import { type KubeObject, keyOf } from '../../kube/objects/kube-object.ts';
import { SECRETS } from '../../kube/objects/resources.ts';
import type { ApiConnection } from '../session/api-connection.ts';
import { refusedWrite } from './clear-old-keys.ts';

const RETRY_MS = { first: 1000, most: 60_000 };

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
  for await (const { items } of api.pages<KubeObject>(SECRETS, { metadataOnly: true })) {
    for (const { metadata } of items.filter(({ metadata }) => !written.has(keyOf(metadata)))) {
      try {
        // A change of nothing is stored if what is there has another key.
        await api.patch(SECRETS, metadata, {}).catch(undefinedIfNotFound);
        written.add(keyOf(metadata));
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        problem ??= refusedWrite(error, keyOf(metadata));
      }
    }
  }
  return problem;
}
