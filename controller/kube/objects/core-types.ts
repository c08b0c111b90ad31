import type {
  V1Container,
  V1EphemeralContainer,
  V1IngressSpec,
  V1IngressStatus,
  V1NodeSpec,
  V1NodeStatus,
  V1PersistentVolumeClaimSpec,
  V1PersistentVolumeClaimStatus,
  V1PodDisruptionBudgetSpec,
  V1PodDisruptionBudgetStatus,
  V1PodSpec,
  V1PodStatus,
  V1ServiceSpec,
  V1ServiceStatus,
} from '@kubernetes/client-node';
import type { KubeObject, ObjectMeta } from './kube-object.ts';

/** The client's types describe parsed objects. On the wire, times are strings. */
type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

type WithSpec<Spec, Status> = { apiVersion: string; kind: string; metadata: ObjectMeta; spec: Spec; status?: Status };

export type PodStatus = Wire<V1PodStatus>;
export type Pod = WithSpec<V1PodSpec, PodStatus>;
export type Container = V1Container | V1EphemeralContainer;
export type Service = WithSpec<V1ServiceSpec, Wire<V1ServiceStatus>>;
export type Claim = WithSpec<V1PersistentVolumeClaimSpec, Wire<V1PersistentVolumeClaimStatus>>;
export type DisruptionBudget = WithSpec<V1PodDisruptionBudgetSpec, Wire<V1PodDisruptionBudgetStatus>>;
export type Node = { metadata: ObjectMeta; spec?: Wire<V1NodeSpec>; status?: Wire<V1NodeStatus> };
export type Ingress = WithSpec<V1IngressSpec, V1IngressStatus>;

export type Secret = {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  type?: string;
  immutable?: boolean;
  data?: Record<string, string>;
};

export type ConfigMap = Omit<Secret, 'type'>;

export function namespaceOf({ metadata }: { metadata: { namespace?: string } }): string {
  return metadata.namespace ?? 'default';
}

export function isPodReady({ metadata, status }: Pod): boolean {
  return (
    !metadata.deletionTimestamp && (status?.conditions ?? []).some((c) => c.type === 'Ready' && c.status === 'True')
  );
}

export function containersOf({ spec }: Pod): Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers, ...(spec.ephemeralContainers ?? [])];
}

export type ContainerStatus = NonNullable<PodStatus['containerStatuses']>[number];

export type ClaimTemplate = Pick<Claim, 'metadata' | 'spec'>;

/** The fields that the tenant reconciler reads and writes. */
export interface StatefulSet extends KubeObject {
  spec: {
    replicas: number;
    template: { metadata: { labels: Record<string, string>; annotations?: Record<string, string> }; spec: V1PodSpec };
    updateStrategy?: { type?: string };
    volumeClaimTemplates?: ClaimTemplate[];
    [field: string]: unknown;
  };
  status?: { observedGeneration?: number; readyReplicas?: number; currentRevision?: string; updateRevision?: string };
}
