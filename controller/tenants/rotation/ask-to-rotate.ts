// A rotation, as asked for from outside the host cluster.
import { randomUUID } from 'node:crypto';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import { type RotationStatus, TENANT_CLUSTERS, type TenantCluster } from '../../model/crds.ts';
import { isPaused, PAUSED, ROTATE, ROTATE_OVERLAP, type TenantName } from '../../model/names.ts';
import { getTenant } from '../reach-tenant.ts';
import { type Waiting, wakeIfIdle } from '../sleep/requests.ts';
import { waitFor } from '../snapshots/wait-for.ts';
import { askedOf, KEYS_ROTATED } from './request.ts';

/** Waits until the overlap begins, or without one until the end. Undefined if it does not wait. */
export async function askToRotate(
  host: KubeClient,
  at: TenantName,
  overlap: string,
  waiting: Waiting,
): Promise<RotationStatus | undefined> {
  const tenant = await getTenant(host, at);
  const name = keyOf(at);
  if (tenant.spec.sleep?.asleep) throw new Error(`Tenant ${name} is asleep. Wake it first.`);
  if (isPaused(tenant.metadata)) throw new Error(`Tenant ${name} is paused. Remove the annotation ${PAUSED} first.`);
  const annotations = { [ROTATE]: randomUUID(), [ROTATE_OVERLAP]: overlap };
  const { request, refusal } = askedOf({ ...tenant, metadata: { ...tenant.metadata, annotations } }, undefined);
  if (!request) throw new Error(refusal);

  // The command may be run again after an interruption, and an overlap that is under way is never made longer.
  const earlier = askedOf(tenant, undefined).request;
  const { rotation } = tenant.status ?? {};
  const isPending = earlier && earlier.id !== rotation?.request;
  const awaited = isPending && earlier.overlapSeconds <= request.overlapSeconds ? earlier : request;
  if (awaited === request) {
    if (earlier && rotation && rotation.stage !== 'Done') {
      if (request.overlapSeconds > 0 && earlier.overlapSeconds <= request.overlapSeconds) {
        throw new Error(
          `Tenant ${name} is in the stage ${rotation.stage} of a rotation. Let that end, or give a shorter --overlap.`,
        );
      }
      waiting.progress('The rotation that is under way ends first.');
    }
    await host.patch(TENANT_CLUSTERS, at, { metadata: { annotations } });
  }
  await wakeIfIdle(host, at, waiting);
  if (waiting.seconds === undefined) return undefined;

  const goals = awaited.overlapSeconds > 0 ? ['Overlap', 'Retiring', 'Done'] : ['Done'];
  let last = '';
  async function check(): Promise<RotationStatus | undefined> {
    const now = await getTenant(host, at);
    if (now.metadata.annotations?.[ROTATE] !== awaited.id)
      throw new Error(`Someone has asked for another rotation of tenant ${name} meanwhile.`);
    const reached = now.status?.rotation;
    if (reached?.request === awaited.id && goals.includes(reached.stage)) return reached;
    const line = progressOf(now);
    if (line && line !== last) waiting.progress(line);
    last = line ?? last;
  }
  const silence = 'It has no new status: is the controller running, and is it of this release?';
  const complaint = () =>
    `Tenant ${name} is not there after ${waiting.seconds} s. The request stands. ${last || silence}`;
  return waitFor(check, waiting.seconds, complaint);
}

function progressOf({ status }: TenantCluster): string | undefined {
  const failing = (type: string) => status?.conditions?.find((one) => one.type === type && one.status === 'False');
  const isTroubled = status?.phase === 'Degraded' || status?.phase === 'Pending';
  const found = failing(isTroubled ? 'Ready' : KEYS_ROTATED);
  return found && `${found.reason}: ${found.message}`;
}
