import type { V1EphemeralContainer } from '@kubernetes/client-node';
import { hasStatus } from '../../../kube/client/kube-error.ts';
import { containersOf, type Pod } from '../../../kube/objects/core-types.ts';
import { PODS } from '../../../kube/objects/resources.ts';
import { OWN_CONTAINERS, ownContainers } from '../../../model/own-containers.ts';
import { describeRefusal } from '../../decisions/describe-refusal.ts';
import type { PairIO, PairResult, Translation } from '../../plan/kind-rules.ts';
import { translated } from '../scope.ts';
import { changedOwners, mirrorOwners } from './eviction.ts';
import { podPatch, resizePatch } from './pod-changes.ts';
import { gateConditions, isFinished } from './pod-status.ts';
import { isSpent } from './sleep.ts';
import { translatePod } from './translate/pod.ts';
import { proxySurroundings } from './translate/proxy-variables.ts';

const REFUSED_CHANGE_RETRY_MS = 5000;

/** Carries over what Kubernetes lets change on a pod that exists. */
export async function updateMirror(pod: Pod, mirror: Pod, io: PairIO): Promise<PairResult | undefined> {
  if (mirror.metadata.deletionTimestamp) return;
  try {
    await carryChanges(pod, mirror, io);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // Like a refused pod, this is that pod's trouble and not the sync's.
    const why = describeRefusal(error).replaceAll(mirror.metadata.name, pod.metadata.name);
    io.record('Skip', `The host refused a change of the pod: ${why}`);
    // Nothing that is watched changes when quota comes free.
    return { wasRefused: true, requeueAfterMs: REFUSED_CHANGE_RETRY_MS };
  }
}

async function carryChanges(pod: Pod, mirror: Pod, io: PairIO): Promise<void> {
  const ownerReferences = changedOwners(await mirrorOwners(pod, io.sync), mirror);
  if (ownerReferences) {
    const { resourceVersion } = mirror.metadata;
    // The change that this makes brings another pass.
    return void (await io.sync.host.patch(PODS, mirror.metadata, { metadata: { resourceVersion, ownerReferences } }));
  }
  const translation = translateWith([], pod, io);
  if ('refused' in translation) return io.record('Skip', `Changes no longer reach the host: ${translation.refused}`);
  for (const notice of translation.notices ?? []) io.warn(notice);

  const wanted = io.mirrorOf(pod, translation.object);
  const edits = podPatch(wanted, mirror);
  if (edits) {
    await patchMirror(mirror, edits.patch, io);
    io.record('Update', `The tenant's ${edits.changed.join(', ')} differed.`);
  }
  if (isFinished(mirror)) return;
  await passOnGates(pod, mirror, io);
  if (await addNextEphemeral(pod, mirror, io)) return;
  const resize = resizePatch(wanted, mirror);
  if (resize) {
    await patchMirror(mirror, resize.patch, io, 'resize');
    io.record('Update', "The tenant's pod was resized.");
  }
}

/** A refused ephemeral container can never be removed, so each is translated apart from the pod and the others. */
function translateWith(ephemeralContainers: V1EphemeralContainer[], pod: Pod, { sync }: PairIO): Translation<Pod> {
  // The resolver cannot change, so its address does not matter here.
  const network = { apiIP: sync.tenant.apiService.ip, dnsIP: '' };
  const variant: Pod = { ...pod, spec: { ...pod.spec, ephemeralContainers } };
  const surroundings = { network, proxy: proxySurroundings(pod, sync) };
  return translated(variant, sync.context, (own, scope) => translatePod(own, scope, surroundings));
}

function patchMirror(mirror: Pod, patch: object, { sync }: PairIO, subresource?: string): Promise<unknown> {
  return sync.host.patch(PODS, mirror.metadata, patch, { type: 'strategic', subresource });
}

async function passOnGates(pod: Pod, mirror: Pod, io: PairIO): Promise<void> {
  const conditions = gateConditions(pod).filter(
    ({ type, status }) => mirror.status?.conditions?.find((had) => had.type === type)?.status !== status,
  );
  const patch = { metadata: { uid: mirror.metadata.uid }, status: { conditions } };
  if (conditions.length > 0) await patchMirror(mirror, patch, io, 'status');
}

/** One at a time, since each builds on the mirror as the last one left it. A refused one holds up no other. */
async function addNextEphemeral(pod: Pod, mirror: Pod, io: PairIO): Promise<boolean> {
  const refusals: string[] = [];
  for (const container of pod.spec.ephemeralContainers ?? []) {
    const { name } = container;
    if (isSpent(pod, name)) continue;
    if (containersOf(mirror).some((had) => had.name === name)) {
      if (!ownContainers(mirror).includes(name)) refusals.push(`The host's pod already has a container named ${name}.`);
      continue;
    }
    const translation = translateWith([container], pod, io);
    const refused =
      'refused' in translation ? translation.refused : await addEphemeral(name, translation.object, mirror, io);
    if (refused === undefined) return true;
    refusals.push(refused);
  }
  // As one Skip, or each would be news again after the other.
  if (refusals.length > 0) io.record('Skip', refusals.join('; '));
  return false;
}

/** Gives the host's refusal, if there is one. */
async function addEphemeral(name: string, wanted: Pod, mirror: Pod, io: PairIO): Promise<string | undefined> {
  const { uid, resourceVersion } = mirror.metadata;
  const addition = { metadata: { uid }, spec: { ephemeralContainers: wanted.spec.ephemeralContainers } };
  const options = { type: 'strategic', subresource: 'ephemeralcontainers' } as const;
  try {
    // Asked first, so that the tenant does not claim the name of a container that it never gets.
    await io.sync.host.patch(PODS, mirror.metadata, addition, { ...options, dryRun: true });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    return `The host refused the container ${name}: ${describeRefusal(error)}`;
  }
  const own = [...new Set([...ownContainers(mirror), name])].join(',');
  const annotations = { ...wanted.metadata.annotations, [OWN_CONTAINERS]: own };
  // With the version, so that the name cannot be claimed for a container that the host has added meanwhile.
  await patchMirror(mirror, { metadata: { resourceVersion, annotations } }, io);
  await io.sync.host.patch(PODS, mirror.metadata, addition, options);
  io.record('Update', `The tenant added the ephemeral container ${name}.`);
  return undefined;
}
