import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { etcdStatefulSet } from '../../../controller/tenants/control-plane/etcd/manifests.ts';
import { DEFAULT_IMAGES } from '../../../controller/tenants/control-plane/images.ts';
import { digest } from '../../../controller/tenants/digest.ts';
import { keySetsOf } from '../../../controller/tenants/pki/pki.ts';
import { eventually } from '../../support/eventually.ts';
import { applyTenant, clusterScoped, k3sContainer, provided, reportPod } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

async function start(settings?: object) {
  const reconciler = await startReconciler(settings);
  onTestFinished(reconciler.stop);
  return reconciler;
}

describe.skipIf(!provided)('the controller', () => {
  afterEach(abandonTenants);

  test('writes nothing in fifty reconciles of an unchanged tenant, and nor does its successor', async () => {
    const first = await start();
    const tenant = await applyTenant({
      // Values that the API server respells, drops or adds to.
      spec: {
        resources: { cpu: '0.5', memory: '2048Mi' },
        controlPlane: {
          datastore: { type: 'etcd' },
          storage: { className: '', size: '1024Mi' },
          expose: { loadBalancer: true, annotations: {} },
        },
      },
      profile: {
        controls: {
          allow: {
            egress: [{ anywhere: true, to: [], ports: [{ port: 443 }] }],
            ingress: [{ from: [{ podSelector: { matchLabels: {} } }] }],
          },
        },
      },
    });
    for (const pod of ['etcd-0', 'k3s-0']) await reportPod(tenant, pod);
    for (const type of ['Ready', 'Synced', 'ControllerRBACScoped']) await tenant.reaches({ status: 'True' }, type);
    await eventually(async () =>
      expect((await tenant.own.list('Event')).map(({ reason }) => reason)).toContain('Serving'),
    );
    await first.reconcile(tenant);

    const [writes, before] = [first.writes(), await tenant.object()];
    await first.reconcile(tenant, 50);
    expect(first.writes()).toBe(writes);

    await first.stop();
    const second = await start();
    await eventually(() => expect(second.syncOf(tenant)).toBeDefined());
    await second.reconcile(tenant);
    // Its dry run and two access reviews, which store nothing.
    expect(second.writes()).toBe(3);
    expect(await tenant.object()).toEqual(before);
  });

  test('restarts control planes a few at a time after its upgrade, and a stuck one holds the rest', async () => {
    const old = await start();
    const tenants = await Promise.all([1, 2, 3].map(() => readyTenant()));
    for (const { plane } of tenants) {
      await eventually(async () => expect((await plane.get('StatefulSet', 'k3s')).status.readyReplicas).toBe(1));
    }
    await old.stop();

    const upgraded = await start({ k3sImage: 'mirror.example.com/k3s', restartConcurrency: 2 });
    const isRestarted = async (tenant) => (await k3sContainer(tenant)).image === 'mirror.example.com/k3s:v1.33.13-k3s2';
    for (const tenant of [...tenants, ...tenants]) await upgraded.reconcile(tenant);
    const restarted = await Promise.all(tenants.map(isRestarted));
    expect(restarted.filter(Boolean)).toHaveLength(2);
    const waiting = tenants[restarted.indexOf(false)];
    await waiting.reaches({ phase: 'Ready', message: expect.stringContaining('A restart waits') });

    await reportPod(tenants[restarted.indexOf(true)], 'k3s-0');
    await eventually(async () => expect(await isRestarted(waiting)).toBe(true));
  });

  test("leaves a control plane of an earlier release running, also through a change of the tenant's quota", async () => {
    const old = await start({ etcdImage: 'registry.k8s.io/etcd:3.5.32-0' });
    const resources = { cpu: '0.5', memory: '2048Mi' };
    const tenant = await applyTenant({ spec: { resources, controlPlane: { resources, datastore: { type: 'etcd' } } } });
    for (const pod of ['etcd-0', 'k3s-0']) await reportPod(tenant, pod);
    await tenant.reaches({ phase: 'Ready' });
    await old.stop();

    // That release took its limits from the quota, recorded none, and gave etcd no quota.
    await tenant.patch({ spec: { controlPlane: { resources: null } } });
    await clusterScoped.patch('Namespace', tenant.plane.name, {
      metadata: { annotations: { 'tenantplane.io/limits': null } },
    });
    const keySets = keySetsOf((await tenant.plane.get('Secret', 'pki')).data);
    const shape = { size: 1, isJoining: false, limits: resources, keySets };
    const { spec } = etcdStatefulSet(await tenant.object(), shape, { etcdImage: 'registry.k8s.io/etcd:3.5.32-0' });
    spec.template.spec.containers[0].env.pop();
    const annotations = {
      'tenantplane.io/template-digest': digest(spec.template),
      'tenantplane.io/asked-digest': null,
    };
    await tenant.plane.patch('StatefulSet', 'etcd', { metadata: { annotations }, spec: { template: spec.template } });
    await reportPod(tenant, 'etcd-0');
    const templates = async () => (await tenant.plane.list('StatefulSet')).map(({ spec }) => spec.template);
    const before = await templates();

    const upgraded = await start();
    await upgraded.reconcile(tenant);
    await tenant.patch({ spec: { resources: { memory: '256Mi' } } });
    await tenant.reaches({ phase: 'Ready' });
    expect(await templates()).toEqual(before);

    await tenant.patch({ spec: { controlPlane: { resources: { memory: '3Gi' } } } });
    await tenant.reaches({ reason: 'Updating' });
    expect((await templates())[0].spec.containers[0]).toMatchObject({
      image: DEFAULT_IMAGES.etcd,
      resources: { limits: { cpu: '500m', memory: '3Gi' } },
      env: expect.arrayContaining([{ name: 'ETCD_QUOTA_BACKEND_BYTES', value: String(512 * 2 ** 20) }]),
    });
  });

  test('does not restart an etcd that serves with a member down, until that is back', async () => {
    const old = await start();
    const tenant = await applyTenant({ spec: { controlPlane: { replicas: 3, datastore: { type: 'etcd' } } } });
    const etcd = () => tenant.plane.get('StatefulSet', 'etcd');
    const image = async () => (await etcd()).spec.template.spec.containers[0].image;
    for (const pod of ['etcd-1', 'etcd-2']) await reportPod(tenant, pod);
    await eventually(async () => expect((await etcd()).status.readyReplicas).toBe(2));
    const before = await image();
    await old.stop();

    const upgraded = await start({ etcdImage: 'mirror.example.com/etcd:3.5' });
    await upgraded.reconcile(tenant);
    expect(await image()).toBe(before);
    await tenant.reaches({ message: expect.stringContaining("waits for all of etcd's members") });
    await reportPod(tenant, 'etcd-0');
    await eventually(async () => expect(await image()).toBe('mirror.example.com/etcd:3.5'));
  });
});
