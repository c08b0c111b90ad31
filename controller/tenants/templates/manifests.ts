// A template's manifests are applied in each new tenant, once. After that they are the team's to change or delete.
import { messageOf } from '../../../shared/message-of.ts';
import { discoverResource } from '../../kube/client/discovery.ts';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { namespaceOf } from '../../kube/objects/core-types.ts';
import { keyOf } from '../../kube/objects/kube-object.ts';
import type { TenantCluster, TenantTemplate } from '../../model/crds.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import type { Reconciler } from '../reconciler.ts';
import type { TenantResult } from '../result.ts';
import { apiAddress } from '../session/keep-identities.ts';
import { templateStateOf } from './template-state.ts';

const APPLIED = 'ManifestsApplied';
/** Other tenants wait for this worker. */
const TURN_MS = 15_000;
const RETRY_MS = 5000;
/** Other objects need these. */
const FIRST = ['Namespace', 'CustomResourceDefinition'];

type Manifests = NonNullable<TenantTemplate['spec']['manifests']>;

/** A tenant that is owed manifests is not Ready until it has them. */
export async function applyManifests(
  { templateNamed, sessions }: Reconciler,
  tenant: TenantCluster,
  plane: ControlPlane,
  { health }: TenantResult,
): Promise<TenantResult> {
  const { metadata, status } = tenant;
  const state = templateStateOf(tenant);
  const isDone = status?.conditions?.some((condition) => condition.type === APPLIED && condition.status === 'True');
  if (state?.manifestsFor !== metadata.uid || isDone || health?.phase !== 'Ready') return {};

  const template = templateNamed(state.template);
  const { api } = sessions.of(metadata).connect(apiAddress(plane));
  const problems = template
    ? await applyAll(api.scoped({ signal: AbortSignal.timeout(TURN_MS) }), template.spec.manifests ?? [])
    : [`There is no TenantTemplate "${state.template}".`];
  if (problems.length === 0) {
    const message = "The template's manifests were applied, and will not be again.";
    return { conditions: [{ type: APPLIED, status: 'True', reason: 'Applied', message }] };
  }
  const message = `Its template's manifests cannot be applied yet. ${problems.slice(0, 5).join(' ')}`;
  const problem = { reason: 'ApplyingManifests', message };
  return {
    health: { phase: 'Provisioning', ...problem },
    conditions: [{ type: APPLIED, status: 'False', ...problem }],
    requeueAfterMs: RETRY_MS,
  };
}

async function applyAll(api: KubeClient, manifests: Manifests): Promise<string[]> {
  const problems: string[] = [];
  const rank = ({ kind }: Manifests[number]) => (FIRST.includes(kind) ? 0 : 1);
  for (const manifest of manifests.toSorted((a, b) => rank(a) - rank(b))) {
    const { apiVersion, kind, metadata } = manifest;
    try {
      const resource = await discoverResource(api, apiVersion, kind);
      if (!resource) throw new Error(`the tenant does not serve this kind in ${apiVersion}`);
      const namespace = resource.namespaced ? namespaceOf(manifest) : undefined;
      await api.apply(
        resource,
        { ...manifest, metadata: { ...metadata, namespace } },
        { fieldManager: 'slateplane-template' },
      );
    } catch (error) {
      problems.push(`${kind} ${keyOf(metadata)}: ${messageOf(error)}.`);
    }
  }
  return problems;
}
