// Says why a control plane's pods do not run.

import { shorten } from '../../kube/objects/conditions.ts';
import type { ContainerStatus, Pod } from '../../kube/objects/core-types.ts';
import type { Problem } from '../result.ts';

const PULL_FAILURES = [
  'ErrImagePull',
  'ImagePullBackOff',
  'InvalidImageName',
  'ErrImageNeverPull',
  'ImageInspectError',
  'RegistryUnavailable',
  'SignatureValidationFailed',
];
/** Every other reason for waiting is a fault. A crash is told by how the container ended. */
const ORDINARY_WAITS = ['', 'ContainerCreating', 'PodInitializing', 'CrashLoopBackOff'];

export function isPodRunning({ metadata, status }: Pod): boolean {
  return !metadata.deletionTimestamp && status?.containerStatuses?.[0]?.state?.running !== undefined;
}

/** Undefined for a pod that runs, or is merely starting. */
export function faultOf({ metadata, status }: Pod): Problem | undefined {
  if (metadata.deletionTimestamp) return undefined;
  const pod = `Pod ${metadata.namespace}/${metadata.name}`;
  const unscheduled = status?.conditions?.find(
    ({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable',
  );
  // The scheduler says this of every pod whose volume is still being made.
  if (unscheduled && !unscheduled.message?.includes('unbound immediate PersistentVolumeClaims')) {
    return { reason: 'Unschedulable', message: `${pod} fits on no node: ${unscheduled.message}` };
  }
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.map((container) => containerFault(pod, container)).find(Boolean);
}

function containerFault(pod: string, { name, image, state, lastState }: ContainerStatus): Problem | undefined {
  const { reason = '', message = '' } = state?.waiting ?? {};
  if (PULL_FAILURES.includes(reason)) {
    const advice = "Make it available to the nodes, or name another in the controller's image flags.";
    const cause = shorten(message ? `${reason}: ${message}` : reason, 500);
    return { reason: 'ImagePullFailed', message: `${pod} cannot pull the image ${image} (${cause}). ${advice}` };
  }
  if (!ORDINARY_WAITS.includes(reason))
    return { reason: 'ContainerFailed', message: `${pod} cannot start ${name} (${reason}): ${message}` };

  const ended = reason === 'CrashLoopBackOff' ? lastState?.terminated : state?.terminated;
  if (!ended || (ended.exitCode === 0 && !reason)) return undefined;
  if (ended.reason === 'OOMKilled')
    return { reason: 'OutOfMemory', message: `${pod} ran out of memory. Raise controlPlane.resources.memory.` };
  // The audit log shares the output, and says nothing of a crash.
  const lines = ended.message?.trim().split('\n');
  const lastLine = shorten(lines?.findLast((line) => !/"auditID"|"stageTimestamp"/.test(line)) ?? 'see its log', 500);
  return { reason: 'ContainerFailed', message: `${pod}: ${name} exited with code ${ended.exitCode}: ${lastLine}` };
}
