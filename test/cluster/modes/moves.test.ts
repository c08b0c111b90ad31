// One tenant goes through all the modes. Its pool is two nodes of this file's own.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEDICATED } from '../../../controller/model/modes.ts';
import { systemNamespace } from '../../support/cluster/installed-cluster.ts';
import { loadKubeProxy } from '../../support/stand-ins/upstream-images.ts';
import { openTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';
import { claim, core, pod, podSpec, untilStopped, workload } from '../workloads/support/manifests.ts';
import { clientOf, withoutFailedRequests } from '../workloads/support/steady-requests.ts';
import { apply, giveAddress, host, isReady, JOINABLE, join, mirrorsOf, reaches, soon, WEB } from './support.ts';

const POOL = ['rig-node-4', 'rig-node-5'];
const MACHINE = 'rig-node-6';
const NAMESPACE = 'team-moving';

const budget = (minAvailable: number) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'web' },
  spec: { selector: { matchLabels: { app: 'web' } }, minAvailable },
});
const keeper = pod(
  'keeper',
  { command: untilStopped('echo kept >>/data/file'), volumeMounts: [{ name: 'data', mountPath: '/data' }] },
  { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
);

function killController() {
  const controllers = ['-n', systemNamespace, '-l', 'app.kubernetes.io/component=controller'];
  return host.kubectl('delete', 'pods', ...controllers, '--force', '--grace-period=0');
}

describe.skipIf(!host)('a tenant that changes its mode', () => {
  let tenant: Tenant;
  let uids: string;

  async function setMode(mode: string) {
    const patch = (spec: object) =>
      host.kubectl('patch', 'tc/dev', '-n', NAMESPACE, '--type=merge', '-p', JSON.stringify({ spec }));
    await patch({ migration: { allowModeChange: false } });
    await patch({ mode, migration: { allowModeChange: true } });
  }
  const uidsOfObjects = () =>
    tenant.kubectl('get', 'deployment/web', 'service/web', 'configmap/settings', 'ns/default', '-o=jsonpath={..uid}');
  async function nodesOnHost(selector = 'tenantplane.io/tenant'): Promise<string[]> {
    const { items } = await host.get('pods', '-n', NAMESPACE, '-l', selector);
    return items.map((one) => (isReady(one) ? one.spec.nodeName : `unready ${one.metadata.name}`)).sort();
  }
  const tryOnHost = (fields: object, labels = {}) =>
    host.apply(pod('straight', {}, fields, { labels }), '-n', NAMESPACE, '--dry-run=server');

  /** A client that does not move: a pod of the host's, which asks the tenant's DNS for the Service each time. */
  async function startClient() {
    const address = async (name: string) => (await host.get('service', name, '-n', NAMESPACE)).spec.clusterIP;
    const dnsConfig = { nameservers: [await soon(() => address('kube-dns-x-kube-system-x-dev'))] };
    const client = clientOf('http://web.default.svc.cluster.local', { dnsPolicy: 'None', dnsConfig });
    await host.apply(core('Namespace', `${NAMESPACE}-client`));
    await soon(() => host.apply(client, '-n', `${NAMESPACE}-client`));
  }
  const clientLogs = () => host.kubectl('logs', 'client', '-n', `${NAMESPACE}-client`);

  beforeAll(async () => {
    const spec = { ...JOINABLE, migration: { allowModeChange: true } };
    // Under baseline the client may reach the tenant's pods.
    await host.apply(tenantManifests({ namespace: NAMESPACE, spec, profile: { level: 'baseline', controls: {} } }));
    // Marked before they register, so that nothing else lands on them.
    const taints = [{ key: DEDICATED, value: NAMESPACE, effect: 'NoSchedule' }];
    await host.apply(
      POOL.map((name) => core('Node', name, { spec: { taints } }, { labels: { [DEDICATED]: NAMESPACE } })),
    );
    await Promise.all([giveAddress(NAMESPACE, '10.241.0.6'), ...POOL.map((name) => host.startNode(name))]);
    tenant = await openTenant(host, { namespace: NAMESPACE });
    const daemons = workload('DaemonSet', 'daemon', podSpec());
    await soon(() => apply(tenant, ...WEB, budget(1), daemons, core('ConfigMap', 'settings'), claim('data'), keeper));
    await startClient();
    uids = await uidsOfObjects();
  });
  afterAll(async () => {
    await host.kubectl('delete', 'namespace', `${NAMESPACE}-client`, '--wait=false', '--ignore-not-found');
    await tenant?.remove();
    for (const name of [...POOL, MACHINE]) await host.stopNode(name);
    await host.kubectl('delete', 'node', ...POOL, '--ignore-not-found');
  });

  test('is held by a volume that cannot follow, and loses nothing', async () => {
    await soon(async () => expect(await tenant.kubectl('exec', 'keeper', '--', 'cat', '/data/file')).toBe('kept'));
    for (const mode of ['private', 'dedicated']) {
      await setMode(mode);
      const held = { status: 'False', reason: 'VolumeCannotFollow', message: expect.stringContaining('default/data') };
      await reaches(tenant, 'PodsPlaced', held);
    }
    expect((await tenant.object()).status.mode).toBe('shared');
    await setMode('shared');
    await reaches(tenant, 'PodsPlaced', { status: 'True' });
    expect(await tenant.kubectl('exec', 'keeper', '--', 'cat', '/data/file')).toBe('kept');
    await tenant.kubectl('delete', 'pod/keeper', 'pvc/data');
  });

  test('goes to dedicated within its budget and with no failed request, although the controller is killed', async () => {
    await withoutFailedRequests(clientLogs, async () => {
      await apply(tenant, budget(2), pod('bare'));
      await soon(async () => {
        const { metadata, spec, status } = await host.get('pdb/web-x-default-x-dev', '-n', NAMESPACE);
        expect([spec.minAvailable, status.observedGeneration]).toEqual([2, metadata.generation]);
      });
      await tenant.kubectl('wait', 'pod/bare', '--for=condition=Ready', '--timeout=240s');
      await setMode('dedicated');
      const message = expect.stringMatching(
        /^\d pods are left.*Nothing would replace default\/bare.*disruption budget/,
      );
      await reaches(tenant, 'PodsPlaced', { status: 'False', reason: 'PodWithoutController', message });
      expect(await nodesOnHost('app=web')).toEqual(Array(2).fill(expect.stringMatching(/^rig-node-[12]$/)));

      await tenant.kubectl('delete', 'pod/bare', '--wait=false');
      await killController();
      await apply(tenant, budget(1));
      await reaches(tenant, 'PodsPlaced', { status: 'True' });
    });
  });

  test('has all its pods on its own nodes, its DNS too, and a DaemonSet on each', async () => {
    await soon(async () => {
      expect([...new Set(await nodesOnHost())]).toEqual(POOL);
      expect(await nodesOnHost('app=daemon')).toEqual(POOL);
      expect(await nodesOnHost('k8s-app=kube-dns')).toHaveLength(1);
    });
    await reaches(tenant, 'ModeSupported', { status: 'True', reason: 'Dedicated' });
    await expect(tryOnHost({})).rejects.toThrow('needs the nodeSelector');
    const blanket = { tolerations: [{ operator: 'Exists' }] };
    await expect(tryOnHost(blanket, { 'tenantplane.io/tenant': 'other' })).rejects.toThrow('may tolerate');
  });

  test('goes back to shared with no failed request', async () => {
    await withoutFailedRequests(clientLogs, async () => {
      await setMode('shared');
      await reaches(tenant, 'PodsPlaced', { status: 'True' });
    });
    expect((await nodesOnHost()).filter((node) => POOL.includes(node))).toEqual([]);
    await host.kubectl('delete', 'namespace', `${NAMESPACE}-client`, '--wait=false');
  });

  test('goes on to private with the same objects, and leaves nothing on the host, although the controller is killed', async () => {
    await setMode('private');
    await loadKubeProxy(host);
    await host.newMachine(MACHINE);
    await reaches(tenant, 'PodsPlaced', { status: 'False', reason: 'NoNodeReady' });
    await tenant.awaitReady();
    await expect(setMode('shared')).rejects.toThrow('cannot leave mode private');
    const fetchWeb = () =>
      tenant.kubectl('exec', 'deployment/web', '--', 'timeout', '10', 'wget', '-qO-', 'http://web');
    await soon(async () => expect(await fetchWeb()).toBe('served'));

    // A finalizer holds the last step, so that the controller dies with only some of the mirrors removed.
    const holdService = (finalizers: string[]) => {
      const patch = JSON.stringify({ metadata: { finalizers } });
      return host.kubectl('patch', 'service/web-x-default-x-dev', '-n', NAMESPACE, '--type=merge', '-p', patch);
    };
    await holdService(['example.com/hold']);
    await join(tenant, MACHINE);
    await soon(async () => expect(await mirrorsOf(tenant)).not.toContain('ConfigMap/settings-x-default-x-dev'));
    await killController();
    await holdService([]);
    await reaches(tenant, 'PodsPlaced', { status: 'True' });
    expect(await mirrorsOf(tenant)).toEqual([]);
    expect(await tenant.kubectl('get', 'nodes,storageclasses', '-o=name')).toBe(`node/${MACHINE}`);
    expect(await uidsOfObjects()).toBe(uids);
    await soon(async () => expect(await fetchWeb()).toBe('served'));
  });
});
