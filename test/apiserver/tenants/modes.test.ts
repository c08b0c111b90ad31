import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DEDICATED, DEDICATED_TENANT_LABEL } from '../../../controller/model/modes.ts';
import { controlPlaneNamespace } from '../../../controller/model/names.ts';
import { reverseMapping } from '../../../controller/model/reverse-mapping.ts';
import { eventually } from '../../support/eventually.ts';
import { admin, applyTenant, clusterScoped, provided, reportPod, resourceOf, type TestTenant, unique } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

const MOVABLE = { migration: { allowModeChange: true } };
const UPSTREAM = { distribution: 'kubernetes', datastore: { type: 'etcd' } };
/** What `tenant wake` leaves. */
const AFTER_WAKE = { asleep: false };
const LOOSE = { level: 'baseline', controls: { requireResourceRequests: false } };

describe.skipIf(!provided)('modes', () => {
  let reconciler: Awaited<ReturnType<typeof startReconciler>>;
  beforeAll(async () => {
    reconciler = await startReconciler();
    return () => reconciler.stop();
  });
  afterAll(abandonTenants);

  const lacks = (tenant: TestTenant, reason: string, text = '') =>
    tenant.reaches({ status: 'False', reason, message: expect.stringContaining(text) }, 'ModeSupported');
  const taintFor = ({ namespace }) => ({
    spec: { taints: [{ key: DEDICATED, value: namespace, effect: 'NoSchedule' }] },
  });
  async function labelledNode({ namespace }: TestTenant) {
    const name = unique('node');
    await admin.create(resourceOf('Node'), { metadata: { name, labels: { [DEDICATED]: namespace, zone: 'a' } } });
    onTestFinished(async () => void (await clusterScoped.delete('Node', name)));
    return name;
  }

  async function claimInZone(zone: string, metadata: object) {
    const volume = unique('volume');
    const size = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const nodeSelectorTerms = [{ matchExpressions: [{ key: 'zone', operator: 'In', values: [zone] }] }];
    await clusterScoped.create('PersistentVolume', volume, {
      spec: {
        ...size,
        capacity: { storage: '1Gi' },
        local: { path: '/data' },
        nodeAffinity: { required: { nodeSelectorTerms } },
      },
    });
    await admin.create(resourceOf('PersistentVolumeClaim'), {
      metadata,
      spec: { ...size, volumeName: volume, resources: { requests: { storage: '1Gi' } } },
    });
  }

  test('a move waits for a node with both marks, and for volumes that can follow', async () => {
    const tenant = await readyTenant({ spec: MOVABLE });
    const mapping = reverseMapping({ tenant: 'dev', namespace: 'shop', name: 'orders' }, 'PersistentVolumeClaim');
    await claimInZone('b', { name: 'orders-x-shop-x-dev', namespace: tenant.namespace, ...mapping });
    const planeClaim = { name: 'data', namespace: controlPlaneNamespace({ name: 'dev', namespace: tenant.namespace }) };
    await claimInZone('b', planeClaim);

    await tenant.patch({ spec: { mode: 'dedicated' } });
    await lacks(tenant, 'NoDedicatedNodes', `kubectl label node NODE ${DEDICATED}=${tenant.namespace}`);
    const node = await labelledNode(tenant);
    await lacks(tenant, 'NodeNotTainted', `kubectl taint node ${node}`);
    await clusterScoped.patch('Node', node, taintFor(tenant));
    await lacks(tenant, 'VolumeCannotFollow', 'shop/orders');
    expect(reconciler.syncOf(tenant).mode).toBe('shared');
    expect(await tenant.labels()).not.toHaveProperty([DEDICATED_TENANT_LABEL]);

    await clusterScoped.patch('Node', node, { metadata: { labels: { zone: 'b' } } });
    await lacks(tenant, 'ControlPlaneOnDedicatedNode', `${planeClaim.namespace}/data`);
    const common = unique('node');
    await admin.create(resourceOf('Node'), { metadata: { name: common, labels: { zone: 'b' } } });
    onTestFinished(async () => void (await clusterScoped.delete('Node', common)));
    await tenant.reaches({ status: 'True', reason: 'Dedicated' }, 'ModeSupported');
    expect(reconciler.syncOf(tenant).mode).toBe('dedicated');
    expect(await tenant.labels()).toMatchObject({ [DEDICATED_TENANT_LABEL]: 'dev' });
  });

  test('a move names all that holds it, what cannot be cleared first, and waits out a pause', async () => {
    const tenant = await readyTenant({ spec: MOVABLE });
    const mapping = reverseMapping({ tenant: 'dev', namespace: 'shop', name: 'orders' }, 'PersistentVolumeClaim');
    await claimInZone('b', { name: 'orders-x-shop-x-dev', namespace: tenant.namespace, ...mapping });
    await claimInZone('a', { name: 'data', namespace: tenant.plane.name });
    await clusterScoped.patch('Node', await labelledNode(tenant), taintFor(tenant));
    await tenant.patch({ metadata: { annotations: { 'tenantplane.io/paused': 'true' } }, spec: { mode: 'dedicated' } });
    const { message } = await lacks(tenant, 'ControlPlaneOnDedicatedNode');
    expect(message).toMatch(/control plane's claim.*paused.*shop\/orders/);

    await tenant.plane.delete('PersistentVolumeClaim', 'data');
    await tenant.own.delete('PersistentVolumeClaim', 'orders-x-shop-x-dev');
    await eventually(async () => expect((await lacks(tenant, 'Paused')).message).not.toContain('orders'));
    expect((await tenant.object()).status.mode).toBe('shared');
    await tenant.patch({ metadata: { annotations: null } });
    await tenant.reaches({ status: 'True', reason: 'Dedicated' }, 'ModeSupported');
  });

  test("dedicating the node of a sleeping neighbour's control plane is shown on both tenants", async () => {
    const [sleeper, owner] = [await readyTenant(), await applyTenant({ spec: { mode: 'dedicated' } })];
    await sleeper.patch({ spec: { sleep: { asleep: true } } });
    await sleeper.reaches({ phase: 'Sleeping' });
    const { labels } = (await sleeper.plane.get('PersistentVolumeClaim', 'data-k3s-0')).metadata;
    await claimInZone('a', { name: 'data', namespace: sleeper.plane.name, labels });
    const node = await labelledNode(owner);
    await clusterScoped.patch('Node', node, taintFor(owner));
    const message = expect.stringContaining(`${sleeper.plane.name}/data is on the dedicated node ${node}`);
    for (const tenant of [sleeper, owner]) await tenant.reaches({ status: 'False', message }, 'ControlPlanesPlaced');
    await clusterScoped.patch('Node', node, { spec: { taints: null } });
    for (const tenant of [sleeper, owner]) await tenant.reaches({ status: 'True' }, 'ControlPlanesPlaced');
  });

  test('a dedicated tenant with three etcd members sleeps, keeps its nodes, and wakes with a quorum first', async () => {
    const tenant = await applyTenant({ spec: { mode: 'dedicated', controlPlane: { ...UPSTREAM, replicas: 3 } } });
    await clusterScoped.patch('Node', await labelledNode(tenant), taintFor(tenant));
    const replicas = async () => (await tenant.plane.list('StatefulSet')).map(({ spec }) => spec.replicas);
    async function startPods() {
      await reportPod(tenant, 'etcd-0');
      await reconciler.reconcile(tenant);
      expect(await replicas()).toEqual([3, 0]);
      for (const pod of ['etcd-1', 'etcd-2', 'kubernetes-0', 'kubernetes-1', 'kubernetes-2'])
        await reportPod(tenant, pod);
      await tenant.reaches({ phase: 'Ready' });
    }
    const claims = async () => (await tenant.plane.list('PersistentVolumeClaim')).map(({ metadata }) => metadata.uid);
    await startPods();
    const before = await claims();

    await tenant.patch({ spec: { sleep: { asleep: true } } });
    await tenant.reaches({ phase: 'Sleeping' });
    expect(await tenant.plane.names('Pod')).toEqual([]);
    expect(await tenant.labels()).toMatchObject({ [DEDICATED_TENANT_LABEL]: 'dev' });
    await tenant.patch({ spec: { sleep: AFTER_WAKE } });
    await startPods();
    expect([before.length, await claims(), reconciler.syncOf(tenant).mode]).toEqual([3, before, 'dedicated']);
  });

  test('k3s cannot turn private, serves on, and can take that back', async () => {
    const tenant = await readyTenant({ spec: MOVABLE });
    await tenant.patch({ spec: { mode: 'private' } });
    expect(await lacks(tenant, 'DistributionNotSupported', 'stays shared')).toMatchObject({ phase: 'Ready' });
    await tenant.patch({ spec: { mode: 'shared' } });
    await tenant.reaches({ status: 'True', reason: 'Shared' }, 'ModeSupported');
  });

  test('a private tenant needs an address, which may be given by hand, and cannot leave its mode', async () => {
    const tenant = await applyTenant({
      spec: { ...MOVABLE, mode: 'private', controlPlane: UPSTREAM, sleep: AFTER_WAKE },
    });
    await lacks(tenant, 'NoAddress', 'expose.loadBalancer');
    const expose = (address: string) => tenant.patch({ spec: { controlPlane: { expose: { address } } } });
    for (const bad of ['https://api.example.com', 'api.example.com:70000', 'fd00::1']) {
      await expect(expose(bad)).rejects.toThrow('expose.address');
    }
    await expose('api.example.com:6443');
    await tenant.reaches({ status: 'True', reason: 'Private' }, 'ModeSupported');
    expect((await tenant.object()).status.externalEndpoint).toBe('https://api.example.com:6443');
    const { data } = await tenant.plane.get('Secret', 'certificates');
    expect(atob(data['apiserver.hosts']).split('\n')).toEqual(expect.arrayContaining(['api.example.com', '10.96.0.1']));
    await expect(tenant.patch({ spec: { mode: 'shared' } })).rejects.toThrow('cannot leave mode private');
  });

  describe('beside a dedicated tenant', () => {
    let owner: TestTenant;
    let stranger: TestTenant;
    const blanket = { tolerations: [{ operator: 'Exists' }] };
    const inPool = () => ({ nodeSelector: { [DEDICATED]: owner.namespace } });
    const createPod = ({ namespace }, tenant: string | undefined, spec: object, dryRun = true) => {
      const metadata = { name: 'probe', namespace, labels: { 'tenantplane.io/tenant': tenant } };
      const containers = [{ name: 'main', image: 'none' }];
      return admin.create(resourceOf('Pod'), { metadata, spec: { containers, ...spec } }, { dryRun });
    };

    beforeAll(async () => {
      owner = await applyTenant({ spec: { mode: 'dedicated' }, profile: LOOSE });
      stranger = await applyTenant({ profile: LOOSE });
      for (const tenant of [owner, stranger]) {
        await tenant.plane.find('StatefulSet', 'k3s');
        await tenant.own.find('ServiceAccount', 'default');
      }
    });

    test('a second one in its namespace is refused', async () => {
      const second = await applyTenant({
        namespace: owner.namespace,
        name: 'another',
        spec: { mode: 'dedicated' },
        profile: LOOSE,
      });
      await second.reaches({ phase: 'Pending', reason: 'NodesTaken', message: expect.stringContaining('"dev"') });
      await second.delete();
      await second.gone();
      expect(await owner.labels()).toMatchObject({ [DEDICATED_TENANT_LABEL]: 'dev' });
    });

    test('admission keeps its pods in the pool', async () => {
      for (const tenant of ['dev', undefined]) {
        for (const spec of [{}, { nodeSelector: { [DEDICATED]: stranger.namespace } }]) {
          await expect(createPod(owner, tenant, spec)).rejects.toThrow('needs the nodeSelector');
        }
        await expect(createPod(owner, tenant, { ...inPool(), nodeName: 'elsewhere' })).rejects.toThrow('nodeName');
        await expect(createPod(owner, tenant, { ...inPool(), ...blanket })).resolves.toBeDefined();
      }
    });

    test("admission keeps others' pods out of it, in its namespace and in another", async () => {
      const named = { tolerations: [{ key: DEDICATED, value: owner.namespace, effect: 'NoSchedule' }] };
      for (const [place, tenant] of [
        [owner, 'neighbour'],
        [stranger, 'dev'],
      ] as const) {
        for (const spec of [blanket, named, { tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }] }]) {
          await expect(createPod(place, tenant, spec)).rejects.toThrow('may tolerate');
        }
        await expect(createPod(place, tenant, inPool())).rejects.toThrow('may select');
        await expect(createPod(place, tenant, { nodeName: 'in-the-pool' })).rejects.toThrow('nodeName');
        const harmless = {
          tolerations: [
            { key: 'gpu', operator: 'Exists' },
            { operator: 'Exists', effect: 'NoExecute' },
          ],
        };
        await expect(createPod(place, tenant, harmless)).resolves.toBeDefined();
      }

      const { spec } = await createPod(stranger, 'dev', {}, false);
      const tolerations = [...spec.tolerations, ...blanket.tolerations];
      await expect(stranger.own.patch('Pod', 'probe', { spec: { tolerations } })).rejects.toThrow('may tolerate');
    });

    test('a pod from before a move can still be changed', async () => {
      await createPod(owner, 'dev', { ...inPool(), ...blanket }, false);
      await owner.patch({ spec: MOVABLE });
      await expect(owner.patch({ spec: { mode: null } })).rejects.toThrow('allowModeChange was already true');
      await owner.patch({ spec: { migration: null } });
      await owner.patch({ spec: { ...MOVABLE, mode: 'shared' } });
      await eventually(async () => expect(await owner.labels()).not.toHaveProperty([DEDICATED_TENANT_LABEL]));
      await expect(owner.own.patch('Pod', 'probe', { metadata: { labels: { new: 'yes' } } })).resolves.toBeDefined();
    });
  });
});
