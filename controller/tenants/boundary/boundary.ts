// What is put in the tenant's own namespace, and taken out again.

import { discoverResource } from '../../kube/client/discovery.ts';
import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { AnyObject, ObjectMeta } from '../../kube/objects/kube-object.ts';
import {
  LIMIT_RANGES,
  NAMESPACES,
  NETWORK_POLICIES,
  QUOTAS,
  ROLE_BINDINGS,
  RUNTIME_CLASSES,
} from '../../kube/objects/resources.ts';
import type { Controls, TenantCluster } from '../../model/crds.ts';
import { modeInForce } from '../../model/modes.ts';
import { TEMPLATE_PIN_LABEL, WORKLOADS_LABEL } from '../../model/names.ts';
import type { TenantGroup } from '../profile.ts';
import type { Reconciler } from '../reconciler.ts';
import { controllerBinding, type NamespaceMarks, workloadMarks } from './namespaces.ts';
import { possibleWorkloadPolicies } from './network-policies.ts';
import { preparePolicies } from './own-policies.ts';
import { dnsQuota, largestCap, limitRange, objectQuota, resourceQuota } from './quota.ts';
import { grantRights } from './rights.ts';

const MIXED_RULES = 'SharedNamespaceOnAmazonVPC';
/** Gives the IsolationEnforced condition. */
export async function ensureBoundary(
  reconciler: Reconciler,
  tenant: TenantCluster,
  group: TenantGroup,
  controls: Controls,
): Promise<NewCondition> {
  const { objects, cache } = reconciler;
  const { namespace } = tenant.metadata;
  const profile = tenant.spec.isolationProfileRef.name;
  const dedicated = group.tenants.find((other) => modeInForce(other) === 'dedicated');
  const marks = workloadMarks(group.namespace, { name: profile, controls }, dedicated?.metadata.name);
  await mark(reconciler, group, marks);
  await grantRights(reconciler, namespace, namespace);

  const policies = await preparePolicies(reconciler, tenant, controls);
  for (const policy of policies) await objects.ensure(NETWORK_POLICIES, policy);
  for (const possible of possibleWorkloadPolicies(tenant.metadata)) {
    if (!policies.some(({ metadata }) => metadata.name === possible.name))
      await objects.remove(NETWORK_POLICIES, possible);
  }
  const sharers = group.tenants.filter(isOnHost).filter(({ spec }) => spec.isolationProfileRef.name === profile);
  const pool = group.namespace.labels?.[TEMPLATE_PIN_LABEL] === undefined ? undefined : largestCap;
  for (const [resource, manifest] of [
    [LIMIT_RANGES, limitRange(namespace)],
    [QUOTAS, dnsQuota(namespace, sharers)],
    [QUOTAS, resourceQuota(namespace, sharers, pool)],
    [QUOTAS, objectQuota(namespace, sharers, pool)],
  ] as const) {
    if (controls.requireResourceRequests) await objects.ensure(resource, manifest);
    else await objects.remove(resource, manifest.metadata);
  }

  const type = 'IsolationEnforced';
  const { runtimeClassName } = controls;
  if (runtimeClassName && !cache.get(RUNTIME_CLASSES, { name: runtimeClassName })) {
    const message = `The host has no RuntimeClass "${runtimeClassName}", so none of the tenant's pods can start. Install it, or change the profile.`;
    return { type, status: 'False', reason: 'RuntimeClassNotFound', message };
  }
  const checked = [
    `Pod Security ${marks.labels['pod-security.kubernetes.io/enforce']}`,
    `${policies.length} NetworkPolicies`,
    ...(controls.requireResourceRequests ? ['a ResourceQuota', 'a LimitRange'] : []),
    ...(runtimeClassName ? [`RuntimeClass ${runtimeClassName}`] : []),
  ];
  const inPlace = `In place for profile "${profile}": ${checked.join(', ')}.`;
  const warning = await warnOfMixedRules(reconciler, tenant, group);
  if (warning) return { type, status: 'True', reason: warning.reason, message: `${inPlace} ${warning.message}` };
  const message = `${inPlace} NetworkEnforced says whether the host enforces NetworkPolicies.`;
  return { type, status: 'True', reason: 'ControlsInPlace', message };
}

/** Gets the controller's rights in a namespace back, for a teardown, whatever has become of the profile. */
export async function reenterNamespace(reconciler: Reconciler, group: TenantGroup): Promise<void> {
  await mark(reconciler, group, { labels: { [WORKLOADS_LABEL]: 'true' }, annotations: {} });
  await grantRights(reconciler, group.namespace.name, group.namespace.name);
}

/** Removes a tenant's own part, and with the namespace's last tenant all the rest. */
export async function removeBoundary(reconciler: Reconciler, tenant: TenantCluster, group: TenantGroup): Promise<void> {
  const { objects, installation } = reconciler;
  const { namespace, uid } = tenant.metadata;
  const thorough = { thorough: true };
  for (const policy of possibleWorkloadPolicies(tenant.metadata))
    await objects.remove(NETWORK_POLICIES, policy, thorough);
  if (group.tenants.some(({ metadata }) => metadata.uid !== uid)) return;
  for (const quota of [resourceQuota, objectQuota, dnsQuota])
    await objects.remove(QUOTAS, quota(namespace, []).metadata, thorough);
  await objects.remove(LIMIT_RANGES, limitRange(namespace).metadata, thorough);
  await objects.remove(
    ROLE_BINDINGS,
    controllerBinding(namespace, namespace, installation.namespace).metadata,
    thorough,
  );
  await mark(reconciler, group, workloadMarks(group.namespace));
}

function isOnHost(tenant: TenantCluster): boolean {
  return modeInForce(tenant) === 'shared' || modeInForce(tenant) === 'dedicated';
}

async function mark({ host }: Reconciler, group: TenantGroup, marks: NamespaceMarks): Promise<void> {
  const { namespace } = group;
  const changes = (field: keyof NamespaceMarks & keyof ObjectMeta) =>
    Object.entries(marks[field])
      .filter(([key, value]) => namespace[field]?.[key] !== value)
      .map(([key, value]) => [key, value ?? null]);
  const [labels, annotations] = [changes('labels'), changes('annotations')];
  if (labels.length + annotations.length === 0) return;
  // With the version, a level that someone raised a moment ago is not overwritten.
  const metadata = {
    resourceVersion: namespace.resourceVersion,
    labels: Object.fromEntries(labels),
    annotations: Object.fromEntries(annotations),
  };
  group.namespace = (await host.patch<AnyObject>(NAMESPACES, namespace, { metadata })).metadata;
}

/**
 * Amazon's VPC plugin gives the same rules to all pods of a namespace whose names differ only after the last dash,
 * which is where a mirror has its tenant's name. The Event is recorded when the warning begins.
 */
async function warnOfMixedRules(
  { host, recordEvent }: Reconciler,
  tenant: TenantCluster,
  { tenants }: TenantGroup,
): Promise<{ reason: string; message: string } | undefined> {
  if (tenants.length < 2) return undefined;
  if (!(await discoverResource(host, 'networking.k8s.aws/v1alpha1', 'PolicyEndpoint'))) return undefined;
  const message =
    "The host has Amazon's VPC plugin, which can give a pod the network rules of another tenant's pod of the same " +
    `name. Give each tenant of ${tenant.metadata.namespace} a namespace of its own.`;
  const hasWarned = tenant.status?.conditions?.some(({ reason }) => reason === MIXED_RULES);
  if (!hasWarned) void recordEvent(tenant, { type: 'Warning', reason: MIXED_RULES, message });
  return { reason: MIXED_RULES, message };
}
