// The controller's part in a rotation: it observes, asks the state machine, and stores the next stage.
import { messageOf } from '../../../shared/message-of.ts';
import { publishedKeySets } from '../../identities/tenant-identities.ts';
import { directConnection } from '../../kube/client/connection.ts';
import type { Credentials } from '../../kube/client/credentials.ts';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { type NewCondition, shorten } from '../../kube/objects/conditions.ts';
import type { KubeObject } from '../../kube/objects/kube-object.ts';
import { PODS, SECRETS } from '../../kube/objects/resources.ts';
import type { SecretData } from '../../kube/objects/secret-data.ts';
import { distributionOf, type RotationStage, type TenantCluster } from '../../model/crds.ts';
import { KEY_SETS, keySetsIn, UNNAMED_KEY_SET } from '../../model/key-sets.ts';
import { KIND_LABEL, tenantSelector } from '../../model/reverse-mapping.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { DISTRIBUTIONS } from '../control-plane/distributions.ts';
import { isRolling } from '../control-plane/rollout.ts';
import { CONTROLLER, storePki } from '../pki/keys.ts';
import { issueLeaf, keySetsOf, trustOf } from '../pki/pki.ts';
import type { Reconciler } from '../reconciler.ts';
import type { TenantResult } from '../result.ts';
import type { ApiConnection } from '../session/api-connection.ts';
import { apiAddress } from '../session/keep-identities.ts';
import { clearAccountTokens, clearExtensionTrust } from './clear-old-keys.ts';
import { askedOf, KEYS_ROTATED, REFUSED } from './request.ts';
import { rewriteSecrets } from './rewrite-secrets.ts';
import {
  areSecretsEncrypted,
  awaitsRewrite,
  nextStep,
  type Observation,
  type Rotation,
  rotationIn,
  withRotation,
} from './stages.ts';

const POLL_MS = { quick: 1000, slow: 10_000 };
/** A stage that has lasted longer is stuck on something that takes a person. */
const QUICK_FOR_MS = 300_000;
const API_TIMEOUT_MS = 10_000;

const ON_ENTERING: Record<RotationStage, string> = {
  Trusting: 'The servers restart to accept new keys.',
  Switching: 'The servers restart to use the new keys.',
  Renewing: 'Pods get new tokens, and Secrets are encrypted with the new key.',
  Overlap: 'The new keys are in use, and the old credentials still work.',
  Retiring: 'The servers restart without the old keys.',
  Done: 'The old credentials are refused.',
};

export interface Serving {
  plane: ControlPlane;
  connection: ApiConnection;
  /** The API answers, and the tenant is awake. */
  isUp: boolean;
}

/** Takes a rotation one step further, if there is one, and reports on it and on encryption. */
export async function rotateKeys(
  reconciler: Reconciler,
  tenant: TenantCluster,
  serving: Serving,
): Promise<TenantResult> {
  const { pki } = serving.plane;
  const rotation = rotationIn(pki);
  const { refusal, ...asked } = askedOf(tenant, rotation?.request);
  const step = nextStep(rotation, { ...(await observe(reconciler, tenant, serving)), ...asked });
  if (!step) return report(pki, idleCondition(tenant, rotation, refusal));

  const waiting = (message: string, requeueAfterMs = pollMs(rotation)) => {
    const reason = rotation && rotation.stage !== 'Done' ? rotation.stage : 'Waiting';
    return { ...report(pki, { type: KEYS_ROTATED, status: 'False', reason, message }), requeueAfterMs };
  };
  if ('waitingFor' in step) return waiting(step.waitingFor, step.untilMs);

  const { stage } = step.next;
  const next = await withRotation(pki, step.next);
  try {
    if (keySetsOf(next).join() !== keySetsOf(pki).join()) await prepare(reconciler, tenant, serving, next);
    if (stage !== rotation?.stage) await clearOldKeys(serving, stage);
  } catch (error) {
    return waiting(`The tenant's API is not ready for the stage ${stage}: ${shorten(messageOf(error), 300)}`);
  }
  await storePki(reconciler, tenant, pki, next);
  if (stage !== rotation?.stage)
    void reconciler.recordEvent(tenant, { type: 'Normal', reason: `Rotation${stage}`, message: ON_ENTERING[stage] });
  return { ...report(next, stageCondition(stage)), requeueAfterMs: 0 };
}

function pollMs(rotation: Rotation | undefined): number {
  return Date.now() - Date.parse(rotation?.since ?? '') < QUICK_FOR_MS ? POLL_MS.quick : POLL_MS.slow;
}

/** It asks only what the present stage depends on. */
async function observe(reconciler: Reconciler, tenant: TenantCluster, serving: Serving): Promise<Observation> {
  const { plane, connection } = serving;
  const rotation = rotationIn(plane.pki);
  const seen: Observation = { now: new Date(), notRolledOut: notRolledOut(serving) };
  if (!rotation) return seen;
  if (awaitsRewrite(rotation)) seen.notRewritten = rewriteSecrets(connection);
  if (rotation.stage === 'Renewing') seen.notRenewed = await hurryPods(reconciler, tenant, keySetsOf(plane.pki)[0]);
  if (['Trusting', 'Retiring'].includes(rotation.stage) && !seen.notRolledOut) {
    reconciler.sessions.of(tenant.metadata).rereadSigningKeys();
    seen.notPublished = await notPublished(reconciler, tenant, keySetsOf(plane.pki));
  }
  return seen;
}

function notRolledOut({ plane, isUp }: Serving): string | undefined {
  const keySets = keySetsOf(plane.pki).join();
  const behind = [plane.etcd ?? [], plane.apiServers].flat().find(({ set }) => {
    const isWhole = !isRolling(set) && set.status?.readyReplicas === set.spec.replicas;
    return !isWhole || keySetsIn(set.spec.template.metadata.annotations) !== keySets;
  });
  if (behind) return `Waiting until every ${behind.set.metadata.name} pod is up with the present keys.`;
  return isUp ? undefined : 'Waiting until the API answers.';
}

async function notPublished(
  reconciler: Reconciler,
  { metadata }: TenantCluster,
  ids: string[],
): Promise<string | undefined> {
  try {
    const published = await publishedKeySets(reconciler, metadata);
    if (!published) return undefined;
    const isKnown = (id: string) => id === UNNAMED_KEY_SET || published.includes(id);
    return published.length === ids.length && ids.every(isKnown)
      ? undefined
      : 'Waiting until the gateway has the signing keys.';
  } catch (error) {
    return `The gateway's database does not answer: ${shorten(messageOf(error), 300)}`;
  }
}

/**
 * The sync renews the pods' tokens. A kubelet would take over a minute to hand one to its pod, unless the pod changes,
 * so each is annotated. Says how many have none yet.
 */
async function hurryPods(
  { host }: Reconciler,
  { metadata }: TenantCluster,
  keySet: string,
): Promise<string | undefined> {
  const selection = { namespace: metadata.namespace, labelSelector: tenantSelector(metadata.name), metadataOnly: true };
  const [secrets, pods] = await Promise.all([
    host.list<KubeObject>(SECRETS, {
      ...selection,
      labelSelector: `${selection.labelSelector},${KIND_LABEL}=PodCredentials`,
    }),
    host.list<KubeObject>(PODS, { ...selection, fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' }),
  ]);
  const signers = new Map(
    secrets.map(({ metadata }) => [metadata.ownerReferences?.[0]?.uid, keySetsIn(metadata.annotations)]),
  );
  let left = 0;
  for (const { metadata: pod } of pods.filter(
    ({ metadata }) => signers.has(metadata.uid) && !metadata.deletionTimestamp,
  )) {
    if (signers.get(pod.uid) !== keySet) left++;
    // A pod that cannot be annotated only gets its token later.
    else if (keySetsIn(pod.annotations) !== keySet)
      await host.patch(PODS, pod, { metadata: { annotations: { [KEY_SETS]: keySet } } }).catch(() => {});
  }
  return left > 0 ? `Waiting for the new tokens of ${left} of its pods.` : undefined;
}

/** Throws unless the running servers accept the controller as it will be with `next`, so that no stage locks it out. */
async function prepare(
  reconciler: Reconciler,
  tenant: TenantCluster,
  serving: Serving,
  next: SecretData,
): Promise<void> {
  const { server, servername } = apiAddress(serving.plane);
  const ca = trustOf(next).authorities('server-ca');
  const signal = AbortSignal.timeout(API_TIMEOUT_MS);
  async function callAs(credentials: Credentials, call: (api: KubeClient) => Promise<unknown>): Promise<void> {
    const api = reconciler.connect(directConnection({ server, servername, ca, ...credentials }));
    await call(api).finally(api.close);
  }
  await callAs(await issueLeaf(next, 'client-ca', CONTROLLER), (api) => api.text({ path: '/readyz', signal }));
  await DISTRIBUTIONS[distributionOf(tenant)].handOverKeys?.(next, { api: serving.connection.api, callAs, signal });
}

async function clearOldKeys({ plane, connection }: Serving, entered: RotationStage): Promise<void> {
  if (entered !== 'Retiring' && entered !== 'Done') return;
  const api = connection.api.scoped({ signal: AbortSignal.timeout(API_TIMEOUT_MS) });
  const tokens = clearAccountTokens(api, keySetsOf(plane.pki)[0]);
  // The old keys go on time, whatever the tenant refuses. Only the last stage waits for it.
  if (entered === 'Retiring') return tokens.catch(() => {});
  await tokens;
  await clearExtensionTrust(api);
}

function idleCondition(tenant: TenantCluster, rotation?: Rotation, refusal?: string): NewCondition | undefined {
  if (refusal) return { type: KEYS_ROTATED, status: 'False', reason: REFUSED, message: refusal };
  if (rotation) return stageCondition('Done');
  if (!tenant.status?.conditions?.some(({ type }) => type === KEYS_ROTATED)) return undefined;
  return { type: KEYS_ROTATED, status: 'Unknown', reason: 'NotRequested', message: 'No rotation has been asked for.' };
}

function stageCondition(stage: RotationStage): NewCondition {
  return {
    type: KEYS_ROTATED,
    status: stage === 'Done' ? 'True' : 'False',
    reason: stage,
    message: ON_ENTERING[stage],
  };
}

function report(pki: SecretData, condition: NewCondition | undefined): TenantResult {
  const encrypted: NewCondition = areSecretsEncrypted(pki)
    ? {
        type: 'SecretsEncrypted',
        status: 'True',
        reason: 'Encrypted',
        message: 'Secrets are encrypted in the datastore.',
      }
    : {
        type: 'SecretsEncrypted',
        status: 'False',
        reason: 'NeedsRotation',
        message: 'Secrets are in clear in the datastore, until `slateplane tenant rotate` has encrypted them.',
      };
  const found = rotationIn(pki);
  const rotation = found && {
    request: found.request,
    stage: found.stage,
    since: found.since,
    overlapEnds: found.overlapEnds,
  };
  return { rotation, conditions: condition ? [encrypted, condition] : [encrypted] };
}
