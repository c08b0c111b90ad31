import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { untilAborted } from '../../../controller/kube/loops/abort.ts';
import { ingress, podSpec } from '../../cluster/workloads/support/manifests.ts';
import { eventually } from '../../support/eventually.ts';
import { applyTenant, provided, reportPod } from './host.ts';
import { startWithRealSync } from './real-sync.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

const ON_ETCD = { controlPlane: { distribution: 'kubernetes', datastore: { type: 'etcd' } } };

async function start(settings?: object) {
  const reconciler = await startReconciler(settings);
  onTestFinished(reconciler.stop);
  return reconciler;
}

/** Until `goal` is reached, runs controllers that each die after one change to the tenant. Gives those changes. */
async function dieAfterEachWrite(tenant, goal: Promise<unknown>) {
  const changes: string[] = [];
  let isOver = false;
  const over = goal.finally(() => {
    isOver = true;
  });
  while (!isOver) {
    const death = new AbortController();
    function afterWrite({ path }) {
      if (!path.includes(tenant.namespace) || path.endsWith('/events') || path.includes('/events/')) return;
      changes.push(path.split('/').slice(-2).join('/'));
      death.abort();
    }
    const reconciler = await startReconciler({
      extend: ({ host }) => ({ host: host.scoped({ beforeWrite: () => death.signal.throwIfAborted(), afterWrite }) }),
    });
    await Promise.race([over, untilAborted(death.signal)]).finally(reconciler.stop);
  }
  return changes;
}

describe.skipIf(!provided)('a tenant', () => {
  afterEach(abandonTenants);

  test('falls asleep and wakes though the controller dies after every write', async () => {
    const first = await start();
    const tenant = await applyTenant({ spec: ON_ETCD });
    const startPods = async () => {
      for (const pod of ['etcd-0', 'kubernetes-0']) await reportPod(tenant, pod);
    };
    await startPods();
    await tenant.reaches({ phase: 'Ready' });
    const kept = () =>
      Promise.all([tenant.plane.get('Service', 'api'), tenant.own.get('Secret', 'dev-control-plane-kubeconfig')]);
    const before = await kept();
    await first.stop();

    await tenant.patch({ spec: { sleep: { asleep: true } } });
    const falling = await dieAfterEachWrite(tenant, tenant.reaches({ phase: 'Sleeping', reason: 'Requested' }));
    expect(falling.filter((change) => change.startsWith('statefulsets'))).toEqual([
      'statefulsets/kubernetes',
      'statefulsets/etcd',
    ]);
    expect(await tenant.plane.names('Pod')).toEqual([]);

    await tenant.patch({ spec: { sleep: { asleep: false } } });
    const waking = await dieAfterEachWrite(
      tenant,
      startPods().then(() => tenant.reaches({ phase: 'Ready' })),
    );
    expect(waking).toEqual(expect.arrayContaining(['statefulsets/etcd', 'statefulsets/kubernetes']));
    expect((await tenant.object()).status.sleep.state).toBe('Awake');
    expect(await kept()).toEqual(before);
    expect(await tenant.warnings()).not.toContain('ApiUnavailable');
  });

  test('that sleeps causes no write, keeps its boundary, stays asleep when paused, and can be deleted', async () => {
    const reconciler = await start();
    const tenant = await readyTenant();
    await tenant.patch({ spec: { sleep: { asleep: true, wakeOn: [{ class: 'incidents', task: 'remediation' }] } } });
    await tenant.reaches({ phase: 'Sleeping' });
    await tenant.reaches({ status: 'False', reason: 'NoDatabase' }, 'WakesOnWork');
    await tenant.reaches({ status: 'True' }, 'ControllerRBACScoped');
    await eventually(async () =>
      expect((await tenant.own.list('Event')).map(({ reason }) => reason)).toContain('Requested'),
    );
    expect(reconciler.syncOf(tenant)).toBeUndefined();
    await reconciler.reconcile(tenant);
    const writes = reconciler.writes();
    await reconciler.reconcile(tenant, 20);
    expect(reconciler.writes()).toBe(writes);

    const [policy] = await tenant.own.names('NetworkPolicy');
    await tenant.own.delete('NetworkPolicy', policy);
    await tenant.own.find('NetworkPolicy', policy);

    await tenant.patch({
      metadata: { annotations: { 'tenantplane.io/paused': 'true' } },
      spec: { sleep: { asleep: false } },
    });
    await tenant.reaches({ phase: 'Sleeping', reason: 'Paused' });
    await tenant.delete();
    await tenant.gone();
  });

  test('that is made asleep starts nothing until it is woken', async () => {
    await start();
    const tenant = await applyTenant({ spec: { sleep: { asleep: true } } });
    await tenant.reaches({ phase: 'Sleeping' });
    expect(await tenant.plane.names('StatefulSet')).toEqual([]);
    await tenant.patch({ spec: { sleep: { asleep: false } } });
    await reportPod(tenant, 'k3s-0');
    await tenant.reaches({ status: 'True' }, 'Synced');
  });

  test('that is idle stays awake while it is exposed or in use, then sleeps until its next CronJob', async () => {
    const jobTemplate = { spec: { template: { spec: podSpec({}, { restartPolicy: 'Never' }) } } };
    const month = ((new Date().getUTCMonth() + 6) % 12) + 1;
    const cronJob = {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'report' },
      spec: { schedule: `30 7 1 ${month} *`, jobTemplate },
    };
    const reconciler = await startWithRealSync([ingress('shop'), cronJob]);
    onTestFinished(reconciler.stop);
    const policy = { resources: [{ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', direction: 'toHost' }] };
    const tenant = await readyTenant({ policy, spec: { sleep: { afterIdle: '10s' } } });
    await tenant.reaches({
      phase: 'Ready',
      message: expect.stringContaining('awake: Ingress default/shop exposes it'),
    });
    const until = new Date(Date.now() + 5000);
    await tenant.plane.create('ConfigMap', 'activity', { data: { until } });
    await tenant.patch({ spec: { sleep: { whileExposed: true } } });
    await tenant.reaches({
      phase: 'Sleeping',
      message: expect.stringContaining(`${month}-01T07:28:00Z for a CronJob`),
    });
    expect(Date.now()).toBeGreaterThanOrEqual(until.getTime() + 10_000);

    const wakeAt = new Date(Date.now() + 2000);
    await tenant.own.patch('TenantCluster', 'dev', { status: { sleep: { wakeAt } } }, { subresource: 'status' });
    await reportPod(tenant, 'k3s-0');
    await tenant.reaches({ phase: 'Ready' });
    expect(Date.now()).toBeGreaterThan(wakeAt.getTime());
    expect((await tenant.object()).status.sleep).toEqual({
      state: 'Awake',
      cause: 'Schedule',
      secondsAsleep: expect.any(Number),
      since: expect.any(String),
    });
  });
});
