import { messageOf } from '../../../shared/message-of.ts';
import { createEventRecorder } from '../../kube/client/events.ts';
import { KubeError } from '../../kube/client/kube-error.ts';
import { untilAborted } from '../../kube/loops/abort.ts';
import { startInformer } from '../../kube/loops/informer.ts';
import type { Result } from '../../kube/loops/work-queue.ts';
import { startWorkQueue } from '../../kube/loops/work-queue.ts';
import type { Pod, Secret } from '../../kube/objects/core-types.ts';
import { type KubeObject, keyOf, parseKey } from '../../kube/objects/kube-object.ts';
import { PODS, SECRETS, SERVICE_ACCOUNTS } from '../../kube/objects/resources.ts';
import { encode } from '../../kube/objects/secret-data.ts';
import { keySetsAnnotation, keySetsIn } from '../../model/key-sets.ts';
import { VIRTUAL_UID } from '../../model/reverse-mapping.ts';
import { describeRefusal } from '../decisions/describe-refusal.ts';
import { isFinished } from '../kinds/pod/pod-status.ts';
import { credentialsName, needsCredentials, ROOT_CA_KEY, wantedTokens } from '../kinds/pod/translate/support-names.ts';
import { ensureSupportObject, supportMetadata, supportSelection } from '../kinds/support-objects.ts';
import type { RunningSync, WatchedKind } from '../plan/kind-rules.ts';

const RENEW_AT = 'tenantplane.io/renew-at';
const FOR_POD = 'tenantplane.io/for-pod';
const RENEW_FRACTION = 0.8;
const RENEW_WITHIN_MS = 86_400_000;

/** Keeps, for each pod, a host Secret with the tenant's CA and with tokens that the tenant has bound to that pod. */
export async function keepCredentials(sync: RunningSync, pods: WatchedKind<Pod>): Promise<void> {
  const { signal, log, tenant } = sync;
  const recordEvent = createEventRecorder(sync.api, log);

  async function reconcile(key: string): Promise<Result | undefined> {
    if (!(await secrets.listed)) return;
    const [pod, mirror] = [pods.tenantObject(parseKey(key)), pods.mirror(parseKey(key))];
    if (!pod || !mirror || mirror.metadata.annotations?.[VIRTUAL_UID] !== pod.metadata.uid) return;
    if (isFinished(mirror) || !needsCredentials(tenant.name, pod, mirror)) return;

    const wait = (secret?: KubeObject) =>
      secret?.metadata.ownerReferences?.[0]?.uid === mirror.metadata.uid &&
      keySetsIn(secret?.metadata.annotations) === tenant.signingKeySet
        ? Date.parse(secret?.metadata.annotations?.[RENEW_AT] ?? '') - Date.now()
        : 0;
    const due = wait(secrets.get({ namespace: tenant.namespace, name: credentialsName(tenant.name, pod) }));
    if (due > 0) return { requeueAfterMs: due };
    try {
      const secret = await issue(sync, pod, mirror);
      await ensureSupportObject(sync, SECRETS, secret, (existing) => wait(existing) > 0).catch(asHostsRefusal);
    } catch (error) {
      // In a namespace that is being deleted the account may go first.
      if (pod.metadata.deletionTimestamp) return;
      const message = `The pod's service account token could not be issued: ${messageOf(error)}`;
      void recordEvent(pod, { type: 'Warning', reason: 'FailedToken', message });
      throw error;
    }
  }

  // The shortest token leaves two minutes between its renewal and its end.
  const queue = startWorkQueue({ name: 'tokens', reconcile, signal, log, backoff: { firstMs: 200, maxMs: 15_000 } });
  const secrets = startInformer(sync.host, SECRETS, {
    ...supportSelection(sync, 'PodCredentials'),
    metadataOnly: true,
    signal,
    log,
    onChange: ({ object }) => queue.add(object.metadata.annotations?.[FOR_POD] ?? ''),
  });
  pods.onChange((at) => queue.add(keyOf(at)));
  for (const { metadata } of pods.tenantObjects()) queue.add(keyOf(metadata));
  await untilAborted(signal);
}

function asHostsRefusal(error: unknown): never {
  if (!(error instanceof KubeError)) throw error;
  throw new Error(`The host refused its Secret: ${describeRefusal(error)}`);
}

async function issue(sync: RunningSync, pod: Pod, mirror: Pod): Promise<Secret> {
  const { name, namespace, uid } = pod.metadata;
  const account = { namespace, name: pod.spec.serviceAccountName ?? 'default' };
  const data = { [ROOT_CA_KEY]: encode(sync.tenant.authorities.serverCA.cert) } as Record<string, string>;
  let renewAt = Date.now() + RENEW_WITHIN_MS;
  for (const { key, audience, expirationSeconds } of wantedTokens(pod)) {
    const asked = Date.now();
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name, uid };
    const spec = { audiences: audience ? [audience] : [], expirationSeconds, boundObjectRef };
    const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec };
    // The answer's spec has the lifetime that was granted, which can be shorter.
    const granted = await sync.api.post<typeof request & { status: { token: string } }>(
      SERVICE_ACCOUNTS,
      account,
      'token',
      request,
    );
    data[key] = encode(granted.status.token);
    renewAt = Math.min(renewAt, asked + granted.spec.expirationSeconds * 1000 * RENEW_FRACTION);
  }
  const owner = { apiVersion: 'v1', kind: PODS.kind, name: mirror.metadata.name, uid: mirror.metadata.uid ?? '' };
  const metadata = supportMetadata(sync, 'PodCredentials', credentialsName(sync.tenant.name, pod), owner);
  const annotations = {
    [RENEW_AT]: new Date(renewAt).toISOString(),
    [FOR_POD]: keyOf(pod.metadata),
    ...keySetsAnnotation([sync.tenant.signingKeySet]),
  };
  return { apiVersion: 'v1', kind: 'Secret', metadata: { ...metadata, annotations }, data };
}
