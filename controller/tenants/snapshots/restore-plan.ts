// What it takes to get from a tenant's objects to a snapshot's: pure rules.
import { CLAIM, DEFINITION, groupKindOf, idOf, type TenantObject } from './contents.ts';

const ADMISSION = 'admissionregistration.k8s.io';

/** They could refuse or change what is restored, so they are taken away first and put back last. */
const GATEKEEPERS = [
  ...['ResourceQuota', 'LimitRange'],
  ...['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'].map((kind) => `${kind}.${ADMISSION}`),
  ...['ValidatingAdmissionPolicyBinding', 'MutatingAdmissionPolicyBinding'].map((kind) => `${kind}.${ADMISSION}`),
];
const OTHER_KINDS = '*';

/** Each stage needs those before it. */
const STAGES = [
  [DEFINITION, 'Namespace'],
  ['ServiceAccount'],
  [OTHER_KINDS],
  ['Pod', 'ReplicaSet.apps', 'Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Job.batch', 'CronJob.batch'],
  ['APIService.apiregistration.k8s.io', ...GATEKEEPERS],
];

export interface RestorePlan {
  /** To delete, in this order, before anything is written. */
  removals: TenantObject[];
  /** To write, one batch after another. Owners come before what they own. */
  batches: TenantObject[][];
  /** Claims that the snapshot lacks. They stay, since deleting one deletes its data. */
  keptClaims: TenantObject[];
}

export function planRestore(present: TenantObject[], wanted: TenantObject[]): RestorePlan {
  const wantedIds = new Set(wanted.map(idOf));
  const extra = present.filter((object) => !wantedIds.has(idOf(object)));
  const keptClaims = extra.filter((object) => groupKindOf(object) === CLAIM);

  function stays(object: TenantObject): boolean {
    const { name, namespace, ownerReferences = [] } = object.metadata;
    const kind = groupKindOf(object);
    if (kind === 'Namespace') return keptClaims.some(({ metadata }) => metadata.namespace === name);
    // The controller manager makes these for itself.
    if (kind === 'ServiceAccount' && (name === 'default' || namespace === 'kube-system')) return true;
    // What has an owner goes when that goes, or when that no longer wants it.
    return kind === CLAIM || ownerReferences.length > 0;
  }
  const gatekeepers = present.filter(isGatekeeper);
  const others = inBatches(extra.filter((object) => !isGatekeeper(object) && !stays(object)));
  return { removals: [...gatekeepers, ...others.reverse().flat()], batches: inBatches(wanted), keptClaims };
}

function isGatekeeper(object: TenantObject): boolean {
  return GATEKEEPERS.includes(groupKindOf(object));
}

function inBatches(objects: TenantObject[]): TenantObject[][] {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  const namespaces = new Map(objects.filter((o) => groupKindOf(o) === 'Namespace').map((o) => [o.metadata.name, o]));
  const ranks = new Map<TenantObject, number>();
  /** Leaves room in each stage for the longest chain of owners. */
  const stageWidth = objects.length + 1;

  function rankOf(object: TenantObject): number {
    const known = ranks.get(object);
    if (known !== undefined) return known;
    const stage = [groupKindOf(object), OTHER_KINDS].map((kind) => STAGES.findIndex((kinds) => kinds.includes(kind)));
    const own = (stage.find((index) => index >= 0) ?? 0) * stageWidth;
    // Set first, which ends a cycle of owners.
    ranks.set(object, own);
    const { namespace = '', ownerReferences = [] } = object.metadata;
    const earlier = [namespaces.get(namespace), ...ownerReferences.map(({ uid }) => byUid.get(uid))];
    const rank = Math.max(own, ...earlier.map((other) => (other ? rankOf(other) + 1 : 0)));
    ranks.set(object, rank);
    return rank;
  }

  const batches = new Map<number, TenantObject[]>();
  for (const object of objects) {
    const rank = rankOf(object);
    if (!batches.has(rank)) batches.set(rank, []);
    batches.get(rank)?.push(object);
  }
  return [...batches].sort(([a], [b]) => a - b).map(([, batch]) => batch);
}
