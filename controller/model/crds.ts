// The objects of infra/crds, as the API server returns them: fields with a default are always present.
import type { V1ObjectMeta } from '@kubernetes/client-node';
import type { Condition } from '../kube/objects/conditions.ts';
import type { AnyObject } from '../kube/objects/kube-object.ts';
import type { Resource } from '../kube/objects/resources.ts';
import { clusterResource, namespacedResource } from '../kube/objects/resources.ts';

export const TENANT_API_VERSION = 'tenantplane.io/v1alpha1';

export const TENANT_CLUSTERS: Resource = namespacedResource(TENANT_API_VERSION, 'TenantCluster', 'tenantclusters');
export const ISOLATION_PROFILES: Resource = clusterResource(
  TENANT_API_VERSION,
  'IsolationProfile',
  'isolationprofiles',
);
export const SYNC_POLICIES: Resource = clusterResource(TENANT_API_VERSION, 'SyncPolicy', 'syncpolicies');
export const TENANT_TEMPLATES: Resource = clusterResource(TENANT_API_VERSION, 'TenantTemplate', 'tenanttemplates');
export const SYNC_DECISIONS: Resource = namespacedResource(TENANT_API_VERSION, 'SyncDecision', 'syncdecisions');

/** Raw JSON, so times are strings. */
type Metadata = Omit<V1ObjectMeta, 'creationTimestamp' | 'deletionTimestamp' | 'managedFields'> & {
  name: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
};

export type EgressPolicy = 'deny-by-default' | 'allow-same-tenant' | 'unrestricted';
export type ModeName = 'shared' | 'dedicated' | 'private';
export type DistributionName = 'k3s' | 'kubernetes';
export type TenantPhase = 'Pending' | 'Provisioning' | 'Ready' | 'Degraded' | 'Sleeping';

/** A task field of a class. */
export interface TaskQueue {
  class: string;
  task: string;
}

export interface SleepStatus {
  state: 'Awake' | 'FallingAsleep' | 'Asleep' | 'Waking';
  cause?: 'Requested' | 'Idle' | 'Work' | 'Schedule';
  since?: string;
  wakeAt?: string;
  wakeRequest?: string;
  /** Without the present sleep. */
  secondsAsleep?: number;
}

export const AUDIT_LEVELS = ['None', 'Metadata', 'Request'] as const;
export type AuditLevel = (typeof AUDIT_LEVELS)[number];
export type RotationStage = 'Trusting' | 'Switching' | 'Renewing' | 'Overlap' | 'Retiring' | 'Done';

export interface RotationStatus {
  request: string;
  stage: RotationStage;
  since: string;
  overlapEnds?: string;
}

export interface Limits {
  cpu?: string | number;
  memory?: string | number;
}

export interface Caps extends Limits {
  storage?: string | number;
  pods?: number;
  objects?: number;
}

export type TenantDefaults = Required<Caps> & { maxDrainDelay: string };

export interface TenantClusterSpec {
  templateRef?: { name: string };
  expiresAfter?: string;
  mode: ModeName;
  migration: { allowModeChange: boolean };
  kubernetesVersion: string;
  /** Both are absent while the tenant `awaitsTemplate`. */
  isolationProfileRef: { name: string };
  syncPolicyRef: { name: string };
  controlPlane: {
    /** Absent under the CRD of release 0.1: read it with `distributionOf`. */
    distribution?: DistributionName;
    replicas: number;
    resources?: Limits;
    /** Absent under earlier CRDs, where it is DEFAULT_AUDIT. */
    audit?: AuditLevel;
    datastore: { type: 'sqlite' | 'etcd' };
    storage: { className?: string; size: string };
    expose?: { loadBalancer: boolean; address?: string; annotations?: Record<string, string> };
    extraTLSSANs?: string[];
  };
  networking: { podCIDR?: string; serviceCIDR?: string; egressPolicy?: EgressPolicy };
  resources?: Caps;
  sleep?: {
    asleep: boolean;
    afterIdle?: string;
    whileExposed?: boolean;
    wakeOnRequest?: boolean;
    wakeOn?: TaskQueue[];
  };
}

export interface TenantClusterStatus {
  observedGeneration?: number;
  phase?: TenantPhase;
  /** Read it with `modeInForce`. */
  mode?: ModeName;
  sleep?: SleepStatus;
  rotation?: RotationStatus;
  /** Read it with `defaultsOf`. */
  defaults?: TenantDefaults;
  expiresAt?: string;
  endpoint?: string;
  externalEndpoint?: string;
  conditions?: {
    type: string;
    status: 'True' | 'False' | 'Unknown';
    reason: string;
    message: string;
    lastTransitionTime: string;
    observedGeneration?: number;
  }[];
}

export interface TenantCluster {
  apiVersion: string;
  kind: string;
  metadata: Metadata & { namespace: string; uid: string };
  spec: TenantClusterSpec;
  status?: TenantClusterStatus;
}

/** Its template has yet to fill in its spec, and nothing has been made for it. */
export function awaitsTemplate({ spec }: Pick<TenantCluster, 'spec'>): boolean {
  return spec.isolationProfileRef === undefined;
}

export interface TenantTemplate {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: {
    tenant: Omit<TenantClusterSpec, 'templateRef'>;
    /** Paths in a tenant's spec, such as `sleep` or `resources.cpu`. */
    open: string[];
    manifests?: (AnyObject & { apiVersion: string; kind: string })[];
  };
  status?: {
    tenants: number;
    updated: number;
    oldestCreation?: string;
    haltedBy?: TemplateFailure;
    conditions: Condition[];
  };
}

/** A tenant that turned unwell with a revision of its template. */
export interface TemplateFailure {
  revision: string;
  tenant: string;
  uid?: string;
}

export const DISTRIBUTION_NAMES: DistributionName[] = ['kubernetes', 'k3s'];
export const DEFAULT_DISTRIBUTION: DistributionName = 'k3s';
export const DEFAULT_AUDIT: AuditLevel = 'Metadata';

/** It also names the StatefulSet of the tenant's API servers, and is their component label. */
export function distributionOf({ spec }: Pick<TenantCluster, 'spec'>): DistributionName {
  return spec.controlPlane.distribution ?? DEFAULT_DISTRIBUTION;
}

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist'; values?: string[] }[];
}

export interface NetworkPeer {
  ipBlock?: { cidr: string; except?: string[] };
  namespaceSelector?: LabelSelector;
  podSelector?: LabelSelector;
}

export interface NetworkPort {
  protocol?: 'TCP' | 'UDP' | 'SCTP';
  port?: number | string;
  endPort?: number;
}

export interface EgressRule {
  to?: NetworkPeer[];
  ports?: NetworkPort[];
}

export interface IngressRule {
  from?: NetworkPeer[];
  ports?: NetworkPort[];
}

export type IsolationLevel = 'baseline' | 'restricted' | 'sandboxed';
export type PodSecurityLevel = 'privileged' | 'baseline' | 'restricted';

export interface Allowances {
  egress: EgressRule[];
  /** Reached through the egress proxy: `NAME` or `*.DOMAIN`, with `:PORT` unless that is 443. */
  hosts?: string[];
  ingress: IngressRule[];
  serviceTypes: string[];
  /** Taint keys. */
  tolerations: string[];
  /** Prefixes. */
  annotations: string[];
  nodeLabels?: string[];
  runtimeClasses?: string[];
  gateways?: string[];
  /** Absent allows any. */
  hostnames?: string[];
}

/** Every control with its effective value. */
export interface Controls {
  podSecurity: PodSecurityLevel;
  defaultDenyNetworkPolicy: boolean;
  requireResourceRequests: boolean;
  /** Empty forces none. */
  runtimeClassName: string;
  blockHostPathVolumes: boolean;
  blockPrivilegedContainers: boolean;
  blockCloudMetadata: boolean;
  acceptUnenforcedNetwork?: boolean;
  apiFairness: 'tenant' | 'tenant-strict' | 'none';
  maxDrainDelay?: string;
  allow: Allowances;
}

export interface IsolationProfileSpec {
  level: IsolationLevel;
  controls?: Partial<Omit<Controls, 'allow'>> & {
    allow?: Partial<Allowances & Record<'egress' | 'ingress', { anywhere?: boolean }[]>>;
  };
}

export interface IsolationProfile {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: IsolationProfileSpec;
}

export type SyncDirection = 'toHost' | 'fromHost' | 'bidirectional';
export type ConflictPolicy = 'manual' | 'tenant-wins' | 'host-wins';

export interface SyncedResource {
  apiVersion: string;
  kind: string;
  direction: SyncDirection;
}

export interface SyncPolicySpec {
  conflictPolicy: ConflictPolicy;
  driftDetection: { enabled: boolean; interval: string };
  explain: { recordDecisions: boolean; retain: number };
  resources: SyncedResource[];
  removeMirrors?: Omit<SyncedResource, 'direction'>[];
}

export interface SyncPolicy {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: SyncPolicySpec;
}

export interface DecisionEntry {
  time: string;
  action: 'Create' | 'Update' | 'Delete' | 'Skip';
  kind: string;
  tenantNamespace?: string;
  tenantName?: string;
  hostNamespace?: string;
  hostName?: string;
  reason: string;
}

export interface SyncDecision {
  apiVersion: string;
  kind: string;
  metadata: Metadata & { namespace: string };
  status?: {
    entries?: DecisionEntry[];
    lastConverged?: Record<string, { tenantResourceVersion?: string; hostResourceVersion?: string }>;
  };
}
