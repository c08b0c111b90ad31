import { isPodReady, type Pod, type StatefulSet } from '../../kube/objects/core-types.ts';
import { EVENTS } from '../../kube/objects/resources.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import { isRolling } from '../control-plane/rollout.ts';
import { podsOf } from '../control-plane/servers.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Health, Problem } from '../result.ts';
import { faultOf, isPodRunning } from './diagnose.ts';

export interface Observed {
  servers: { set: StatefulSet; pods: Pod[] }[];
  /** Why the API does not answer /readyz, if it does not. */
  apiProblem: string | undefined;
  hostRefusal?: Problem;
  /** It runs an earlier version than its spec, on the way there. */
  isBehind: boolean;
  hasServed: boolean;
  /** The last status said that a change was rolling out. */
  wasUpdating: boolean;
}

export const UPDATING = 'Updating';

export function observeServers(reconciler: Reconciler, { etcd, apiServers }: ControlPlane): Observed['servers'] {
  // etcd comes first: its faults are the cause of the API servers'.
  return [...(etcd ? [etcd] : []), apiServers].map(({ set }) => ({ set, pods: podsOf(reconciler, set) }));
}

/** Ready means that the API answers and that every pod is up on the present spec. */
export function judgeHealth({ servers, apiProblem, hostRefusal, isBehind, hasServed, wasUpdating }: Observed): Health {
  const api = apiProblem ? `The API does not answer: ${apiProblem}.` : 'The API answers.';
  const fault = servers.flatMap(({ pods }) => pods.flatMap((pod) => faultOf(pod) ?? []))[0] ?? hostRefusal;
  if (fault) {
    const message = apiProblem ? fault.message : `${fault.message} (The API still answers.)`;
    return { phase: hasServed || !apiProblem ? 'Degraded' : 'Provisioning', reason: fault.reason, message };
  }

  const counts = servers.map(({ set, pods }) => {
    const { metadata, spec, status } = set;
    const isCurrent = (pod: Pod) =>
      status?.observedGeneration === metadata.generation &&
      pod.metadata.labels?.['controller-revision-hash'] === status?.updateRevision;
    // The API's own answer shows a lone server to be ready, sooner than its probe does.
    const isUp = (pod: Pod) => isPodReady(pod) || (spec.replicas === 1 && !apiProblem && isPodRunning(pod));
    const up = pods.filter((pod) => isCurrent(pod) && isUp(pod)).length;
    // The old pod may be gone before it is first looked at. A set without a revision is new, and not changing.
    const isChanging = !pods.every(isCurrent) || (status?.updateRevision !== undefined && isRolling(set));
    return { up, wanted: spec.replicas, name: metadata.name, isChanging };
  });
  if (!apiProblem && !isBehind && counts.every(({ up, wanted }) => up >= wanted)) {
    return { phase: 'Ready', reason: 'Serving', message: 'The API answers /readyz, and all its pods are up.' };
  }
  // Servers that wait for their etcd have no pods yet.
  const started = counts.filter(({ wanted }) => wanted > 0);
  const message = `${started.map(({ up, wanted, name }) => `${up} of ${wanted} ${name} pods are up`).join(', ')}. ${api}`;
  if (!hasServed) return { phase: 'Provisioning', reason: 'Starting', message };
  if (wasUpdating || isBehind || counts.some(({ isChanging }) => isChanging))
    return { phase: 'Provisioning', reason: UPDATING, message };
  return { phase: 'Degraded', reason: apiProblem ? 'ApiUnavailable' : 'ReplicasUnavailable', message };
}

interface Warning {
  reason?: string;
  message?: string;
  lastTimestamp?: string;
  involvedObject: { kind?: string; name?: string };
}

const BLOCKING_REASONS = [
  'FailedCreate',
  'ProvisioningFailed',
  'FailedBinding',
  'FailedAttachVolume',
  'FailedMount',
  'FailedCreatePodSandBox',
];
const RECENT_MS = 600_000;

/** A refused pod or a volume that cannot be made shows only in Events. */
export async function latestBlockingWarning({ host }: Reconciler, namespace: string): Promise<string | undefined> {
  const warnings = await host.list<Warning>(EVENTS, { namespace, fieldSelector: 'type=Warning' });
  const time = ({ lastTimestamp }: Warning) => Date.parse(lastTimestamp ?? '');
  const latest = warnings
    .filter((warning) => BLOCKING_REASONS.includes(warning.reason ?? '') && Date.now() - time(warning) < RECENT_MS)
    .sort((a, b) => time(b) - time(a))[0];
  return (
    latest && `The latest warning, for ${latest.involvedObject.kind} ${latest.involvedObject.name}: ${latest.message}`
  );
}
