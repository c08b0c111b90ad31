// The admin's view of the API-only cluster.
import { randomBytes } from 'node:crypto';
import { expect, inject } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import * as core from '../../../controller/kube/objects/resources.ts';
import * as kinds from '../../../controller/model/crds.ts';
import { controlPlaneNamespace } from '../../../controller/model/names.ts';
import { openCluster } from '../../support/cluster/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { RUNNING } from '../../support/pod-status.ts';
import { conditionOf, ON_K3S, type TenantOptions, tenantManifests } from '../../support/tenants.ts';

export const provided = inject('tenantsCluster');
export const cluster = provided && openCluster(provided.dir);
export const admin = cluster && createKubeClient(await loadConnection(cluster.kubeconfig));

const RESOURCES = Object.values({ ...core, ...kinds }).filter((value) => typeof value === 'object');
export const resourceOf = (kind: string) => RESOURCES.find((resource) => resource.kind === kind);

export const unique = (prefix: string) => `${prefix}-${randomBytes(3).toString('hex')}`;
export const apply = (object) => admin.apply(resourceOf(object.kind), object, { fieldManager: 'test' });

/** The objects of one namespace, by kind and name. */
export function objectsIn(namespace?: string) {
  const get = (kind: string, name: string) => admin.get(resourceOf(kind), { name, namespace });
  return {
    name: namespace,
    get,
    /** Waits for it to exist. */
    find: (kind: string, name: string) =>
      eventually(async () => (await get(kind, name)) ?? expect.fail(`There is no ${kind} ${namespace}/${name}.`)),
    list: (kind: string) => admin.list(resourceOf(kind), { namespace }),
    names: async (kind: string) => (await admin.list(resourceOf(kind), { namespace })).map((o) => o.metadata.name),
    create: (kind: string, name: string, rest = {}) =>
      admin.create(resourceOf(kind), { metadata: { name, namespace }, ...rest }),
    patch: (kind: string, name: string, patch: object, options = {}) =>
      admin.patch(resourceOf(kind), { name, namespace }, patch, { fieldManager: 'test', ...options }),
    delete: (kind: string, name: string) => admin.delete(resourceOf(kind), { name, namespace }),
  };
}

export const clusterScoped = objectsIn();

/** Applies the example under new names, on k3s unless told otherwise, less the kinds in `without`. */
export async function applyTenant({ without = [], ...given }: Partial<TenantOptions> & { without?: string[] } = {}) {
  const options = { name: 'dev', namespace: unique('team'), ...given, spec: { ...ON_K3S, ...given.spec } };
  const manifests = tenantManifests(options);
  for (const object of manifests) if (!without.includes(object.kind)) await apply(object);
  return { ...tenantAt(options), manifest: (kind: string) => manifests.find((manifest) => manifest.kind === kind) };
}

export function tenantAt({ name, namespace }: { name: string; namespace: string }) {
  const own = objectsIn(namespace);
  const object = () => own.get('TenantCluster', name);

  return {
    name,
    namespace,
    own,
    plane: objectsIn(controlPlaneNamespace({ name, namespace })),
    object,
    patch: (patch: object) => own.patch('TenantCluster', name, patch),
    patchProfile: (spec: object) => clusterScoped.patch('IsolationProfile', namespace, { spec }),
    labels: async () => (await clusterScoped.get('Namespace', namespace)).metadata.labels,
    /** Waits for a condition of the present generation to match, and gives it with the phase. */
    reaches: (wanted: object, type = 'Ready') =>
      eventually(
        async () => {
          const tenant = await object();
          const found = { ...conditionOf(tenant, type), phase: tenant.status?.phase };
          expect(found).toMatchObject({ ...wanted, observedGeneration: tenant.metadata.generation });
          return found;
        },
        { timeout: 120_000, interval: 250 },
      ),
    warnings: async () =>
      (await own.list('Event')).filter(({ type }) => type === 'Warning').map(({ reason }) => reason),
    delete: () => own.delete('TenantCluster', name),
    /** Deletes it before the controller can put its finalizer back, so that there is no teardown. */
    abandon: () =>
      eventually(async () => {
        const { metadata } = await own.patch('TenantCluster', name, { metadata: { finalizers: null } });
        await admin.delete(resourceOf('TenantCluster'), metadata, { resourceVersion: metadata.resourceVersion });
      }),
    gone: () => eventually(async () => expect(await object()).toBeUndefined(), { timeout: 150_000, interval: 500 }),
  };
}

export type TestTenant = Awaited<ReturnType<typeof applyTenant>>;

/** Reports a status for a pod once it has been made from its StatefulSet's present template, as a kubelet would. */
export async function reportPod({ plane }: TestTenant, name: string, status: object = RUNNING) {
  await eventually(
    async () => {
      const [set, pod] = await Promise.all([plane.get('StatefulSet', name.split('-')[0]), plane.get('Pod', name)]);
      expect(set.status.observedGeneration).toBe(set.metadata.generation);
      expect(pod.metadata.labels['controller-revision-hash']).toBe(set.status.updateRevision);
      await plane.patch('Pod', name, { metadata: { uid: pod.metadata.uid }, status }, { subresource: 'status' });
    },
    { timeout: 180_000 },
  );
}

export async function k3sContainer({ plane }: TestTenant) {
  return (await plane.find('StatefulSet', 'k3s')).spec.template.spec.containers[0];
}
