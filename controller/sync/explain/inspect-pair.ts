// One pair as the controller would see it now, for commands that run outside the controller.
import { nearest } from '../../../shared/nearest.ts';
import { discoverResource } from '../../kube/client/discovery.ts';
import type { KubeClient } from '../../kube/client/kube-client.ts';
import { keyOf, type ObjectName } from '../../kube/objects/kube-object.ts';
import type { Resource } from '../../kube/objects/resources.ts';
import { groupOf } from '../../kube/objects/resources.ts';
import type { IsolationProfile, SyncedResource, SyncPolicy, TenantCluster } from '../../model/crds.ts';
import { awaitsTemplate, ISOLATION_PROFILES, SYNC_POLICIES } from '../../model/crds.ts';
import { effectiveControls } from '../../model/effective-controls.ts';
import { hostName } from '../../model/host-name.ts';
import { modeInForce } from '../../model/modes.ts';
import { isImported, tenantSelector } from '../../model/reverse-mapping.ts';
import { readState } from '../engine/sync-state.ts';
import { EXTENSIONS } from '../kinds/index.ts';
import { originOf } from '../plan/mirror.ts';
import type { PairPlan, PairPolicy, PairState } from '../plan/pair.ts';
import { planPair } from '../plan/plan.ts';
import { findKindRules, groupKind, kindLabel, refusalOf } from '../plan/refused-kinds.ts';
import { namesKind } from './kind-names.ts';

export interface PairQuestion {
  host: KubeClient;
  api: KubeClient;
  cluster: TenantCluster;
  /** As kubectl takes it, such as `ConfigMap`, `configmaps` or `cm`. */
  kind: string;
  at: Required<ObjectName>;
}

export interface InspectedPair {
  /** See `kindLabel`. */
  label: string;
  policy: PairPolicy;
  resource: Resource;
  hostAt: Required<ObjectName>;
  state: PairState;
  plan: PairPlan;
}

/** `notSynced` says why the whole kind stays in the tenant. */
export async function inspectPair(question: PairQuestion): Promise<InspectedPair | { notSynced: string }> {
  const { host, api, cluster, at } = question;
  const { name: tenant, namespace: hostNamespace } = cluster.metadata;
  if (modeInForce(cluster) === 'private' && !(await readState(host, cluster.metadata)).datastore) {
    return { notSynced: 'Nothing of a private tenant is synced.' };
  }
  if (awaitsTemplate(cluster)) return { notSynced: 'The tenant waits for its template.' };
  const { spec, metadata } = await required<SyncPolicy>(host, SYNC_POLICIES, cluster.spec.syncPolicyRef);
  const profile = await required<IsolationProfile>(host, ISOLATION_PROFILES, cluster.spec.isolationProfileRef);

  const named = spec.resources.filter((one) => namesKind(question.kind, one));
  // As for kubectl, a bare name means the core kind if there is one.
  const core = named.filter(({ apiVersion }) => !groupOf(apiVersion));
  const entries = core.length > 0 ? core : named;
  const [entry] = entries;
  if (!entry) {
    const meant = nearest(
      question.kind,
      spec.resources.map(({ kind }) => kind),
    );
    return {
      notSynced: `The SyncPolicy ${metadata.name} does not list ${question.kind}.${meant ? ` It lists ${meant}.` : ''}`,
    };
  }
  const distinct = [...new Set(entries.map(groupKind))];
  if (distinct.length > 1) throw new Error(`"${question.kind}" may mean ${distinct.join(' or ')}. Name one.`);
  const { apiVersion, kind, direction } = entry;
  const rules = findKindRules(EXTENSIONS.kinds, entry);
  // Only the controller knows its own rights.
  const refused = refusalOf(entry, rules) ?? (await readState(host, cluster.metadata)).refusals[groupKind(entry)];
  if (refused) return { notSynced: `${apiVersion} ${kind} is refused: ${refused}.` };
  const resource = await discoverResource(host, apiVersion, kind);
  const tenantResource = await discoverResource(api, apiVersion, kind);
  if (!resource || !tenantResource) return { notSynced: `The ${resource ? 'tenant' : 'host'} does not serve ${kind}.` };

  const imports = await importsOf(
    host,
    cluster,
    spec.resources.filter((one) => one === entry || (one.apiVersion === 'v1' && one.kind !== kind)),
  );
  const hostNameOf = (itsKind: string, namespace: string, name: string) =>
    imports.get(`${itsKind} ${keyOf({ namespace, name })}`) ?? hostName({ tenant, namespace, name }, itsKind);
  const context = { tenant, hostNamespace, controls: effectiveControls(profile.spec), hostNameOf };
  const policy = { kind, direction, conflictPolicy: spec.conflictPolicy, rules, context };
  const hostAt = { namespace: hostNamespace, name: hostNameOf(kind, at.namespace, at.name) };
  const state = { at, tenantObject: await api.get(tenantResource, at), hostObject: await host.get(resource, hostAt) };
  return { label: kindLabel(entry, spec.resources), policy, resource, hostAt, state, plan: planPair(state, policy) };
}

async function required<T>(host: KubeClient, resource: Resource, at: ObjectName): Promise<T> {
  const found = await host.get<T>(resource, at);
  if (!found) throw new Error(`The tenant's ${resource.kind} "${at.name}" does not exist, so nothing is synced.`);
  return found;
}

async function importsOf(
  host: KubeClient,
  cluster: TenantCluster,
  entries: SyncedResource[],
): Promise<Map<string, string>> {
  const { name: tenant, namespace } = cluster.metadata;
  const imports = new Map<string, string>();
  for (const { apiVersion, kind } of entries.filter(({ direction }) => direction !== 'toHost')) {
    const resource = await discoverResource(host, apiVersion, kind);
    const selection = { namespace, labelSelector: tenantSelector(tenant), metadataOnly: true };
    // A list is in order of names, and the first name wins.
    for (const { metadata } of resource?.namespaced ? (await host.list(resource, selection)).reverse() : []) {
      const origin = isImported(metadata) && originOf(metadata, tenant, kind);
      if (origin) imports.set(`${kind} ${keyOf(origin)}`, metadata.name);
    }
  }
  return imports;
}
