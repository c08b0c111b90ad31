import { type Informer, type InformerOptions, startInformer } from '../kube/loops/informer.ts';
import type { Node } from '../kube/objects/core-types.ts';
import type { AnyObject, KubeObject, ObjectName } from '../kube/objects/kube-object.ts';
import {
  CLAIMS,
  DISRUPTION_BUDGETS,
  LIMIT_RANGES,
  NAMESPACES,
  NETWORK_POLICIES,
  NODES,
  PODS,
  QUOTAS,
  type Resource,
  ROLE_BINDINGS,
  RUNTIME_CLASSES,
  SERVICES,
  STATEFUL_SETS,
  STORAGE_CLASSES,
} from '../kube/objects/resources.ts';
import { ISOLATION_PROFILES, SYNC_POLICIES, TENANT_CLUSTERS, type TenantCluster } from '../model/crds.ts';
import { DEDICATED, taintedFor } from '../model/modes.ts';
import { COMPONENT_LABEL, TENANT_NAMESPACE_LABEL } from '../model/names.ts';
import { MANAGED_BY_LABEL, MANAGER } from '../model/reverse-mapping.ts';
import type { ControllerContext } from '../runtime/controller-context.ts';

const OWNED = [
  PODS,
  ROLE_BINDINGS,
  SERVICES,
  CLAIMS,
  DISRUPTION_BUDGETS,
  LIMIT_RANGES,
  NETWORK_POLICIES,
  QUOTAS,
  STATEFUL_SETS,
];
const REFERENCED = [ISOLATION_PROFILES, SYNC_POLICIES, STORAGE_CLASSES, RUNTIME_CLASSES];

/** What tenants refer to, and what was made for them, Secrets aside. */
export interface HostCache {
  get<T = AnyObject>(resource: Resource, at: ObjectName): T | undefined;
  list<T = AnyObject>(resource: Resource, namespace?: string): T[];
  /** False if the term ended first. */
  listed: Promise<boolean>;
}

/** `wake` gets the namespace whose tenants a change concerns, or nothing if it may concern all. */
export function startHostCache(
  context: ControllerContext,
  wake: (namespace?: string) => void,
  onTenant: (tenant: TenantCluster) => void,
): HostCache {
  const { host, signal, log, health } = context;
  const informers = new Map<Resource, Informer<KubeObject>>();
  function watch(resource: Resource, options: Partial<InformerOptions<AnyObject, KubeObject>>): void {
    const informer = startInformer<AnyObject, KubeObject>(host, resource, { signal, log, ...options });
    informers.set(resource, health.track(`tenants/${resource.plural}`, informer, signal));
  }
  function wakeOwner({ metadata }: KubeObject): void {
    wake(metadata.labels?.[TENANT_NAMESPACE_LABEL] ?? metadata.namespace ?? metadata.name);
  }

  watch(TENANT_CLUSTERS, {
    onChange({ object, previous = object }) {
      wake(object.metadata.namespace);
      for (const version of [previous, object]) onTenant(version as TenantCluster);
    },
  });
  watch(NAMESPACES, { metadataOnly: true, onChange: ({ object }) => wakeOwner(object) });
  watch(NODES, {
    transform: ({ metadata: { name, uid, resourceVersion, labels }, spec }) => ({
      metadata: { name, uid, resourceVersion, labels },
      spec,
    }),
    // A node that is given away may hold any tenant's volume.
    onChange({ type, object, previous }) {
      const before = type === 'deleted' ? undefined : previous;
      if (ownersOf(object) !== ownersOf(before)) wake();
    },
  });
  for (const resource of REFERENCED) watch(resource, { onChange: () => wake() });
  for (const resource of OWNED) {
    watch(resource, {
      labelSelector: `${MANAGED_BY_LABEL}=${MANAGER},${COMPONENT_LABEL}`,
      // A quota's status moves with every pod of the tenant, and is not read here.
      transform: (object) => (resource === QUOTAS ? { ...object, status: undefined } : object),
      onChange({ object, previous }) {
        if (!previous || withoutVersion(previous) !== withoutVersion(object)) wakeOwner(previous ?? object);
      },
    });
  }

  return {
    get: <T>(resource: Resource, at: ObjectName) => informers.get(resource)?.get(at) as T | undefined,
    list<T>(resource: Resource, namespace?: string) {
      const all = informers.get(resource)?.list() ?? [];
      return (namespace ? all.filter(({ metadata }) => metadata.namespace === namespace) : all) as T[];
    },
    listed: Promise.all([...informers.values()].map(({ listed }) => listed)).then((all) => all.every(Boolean)),
  };
}

/** The namespaces that a node is labelled and tainted for. */
function ownersOf(node: Node | undefined): string {
  return [node?.metadata.labels?.[DEDICATED], node && taintedFor(node)].join();
}

function withoutVersion(object: KubeObject): string {
  return JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });
}
