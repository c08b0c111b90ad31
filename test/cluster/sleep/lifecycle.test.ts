// One tenant, on the stand-in for k3s, goes through it all. The example's is on `kubernetes`.
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient, type KubeClient } from '../../../controller/kube/client/kube-client.ts';
import { markedActiveUntil } from '../../../controller/tenants/sleep/activity-mark.ts';
import { runCli, spawnCli } from '../../support/built-cli.ts';
import { openInstalledCluster, systemNamespace } from '../../support/cluster/installed-cluster.ts';
import { kubectlFor } from '../../support/cluster/kubectl.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { conditionOf, createTenant, ON_K3S, type Tenant } from '../../support/tenants.ts';
import { claim, core, pod, podSpec, service, untilStopped, workload } from '../workloads/support/manifests.ts';
import { NODE_IMAGE } from '../workloads/support/tenants-setup.ts';

const dir = inject('installedClusterDir');
const host = dir && openInstalledCluster(dir);
const namespace = `sleeper-${Date.now().toString(36)}`;
const IDLE_MS = 10_000;
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeout: 240_000, interval: 500 });

const ONCE = { restartPolicy: 'Never' };
const TOKEN = {
  name: 'token',
  projected: { sources: [{ serviceAccountToken: { path: 'token', audience: 'slateplane' } }] },
};
const OPERATOR = `
  const token = fs.readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/token', 'utf8');
  const headers = { authorization: 'Bearer ' + token, 'content-type': 'application/merge-patch+json' };
  const url = 'https://' + process.env.KUBERNETES_SERVICE_HOST + '/api/v1/namespaces/default/configmaps/heartbeat';
  const beat = () => fetch(url, { method: 'PATCH', headers, body: JSON.stringify({ data: { at: String(Date.now()) } }) });
  setInterval(() => beat().catch(() => {}), 1000);
  process.on('SIGTERM', () => process.exit());`;
const APPLICATION = [
  claim('data'),
  service('store'),
  workload(
    'StatefulSet',
    'store',
    podSpec(
      {
        command: untilStopped('echo started >>/data/index.html; httpd -p 8080 -h /data'),
        volumeMounts: ['data', 'token'].map((name) => ({ name, mountPath: `/${name}` })),
      },
      { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }, TOKEN] },
    ),
  ),
  workload('Job', 'finished', podSpec({ command: ['true'] }, ONCE)),
  workload('Job', 'running', podSpec({ command: ['sh', '-c', "trap 'exit 1' TERM; sleep 9999 & wait"] }, ONCE), {
    backoffLimit: 0,
  }),
  core('ConfigMap', 'heartbeat'),
  pod('operator', {
    image: NODE_IMAGE,
    command: ['node', '-e', OPERATOR],
    env: [{ name: 'NODE_EXTRA_CA_CERTS', value: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' }],
  }),
];

function queueClass(name: string, claimer: string) {
  const roles = {
    lead: { identities: [`sa:${namespace}-work/default`], read: ['*'], write: ['*'], manage: ['fix'] },
    worker: { identities: [claimer], read: ['*'], claim: ['fix'] },
  };
  const spec = { fields: { note: { type: 'string', mode: 'soft' }, fix: { type: 'task' } }, roles };
  return {
    apiVersion: 'kslate.dev/v1alpha1',
    kind: 'SharedContext',
    metadata: { name, namespace: `${namespace}-work` },
    spec,
  };
}

describe.skipIf(!dir)('a tenant that sleeps', () => {
  const [ours, theirs] = [`${namespace}-ours`, `${namespace}-theirs`];
  let tenant: Tenant;
  let client: KubeClient;
  let gateway: string;
  let lead: ReturnType<typeof httpCaller>;
  let before: { pods: object; address: string };

  const args = (command: string, ...more: string[]) => [
    'tenant',
    command,
    'dev',
    '-n',
    namespace,
    '--kubeconfig',
    host.kubeconfig,
    ...more,
  ];
  const sleepStatus = async () => (await tenant.object()).status.sleep;
  const reaches = (wanted: object) => soon(async () => expect(await sleepStatus()).toMatchObject(wanted));
  const patchOnHost = (object: string, patch: object) =>
    host.kubectl('patch', object, '-n', namespace, '--type=merge', '-p', JSON.stringify(patch));
  const setAfterIdle = (afterIdle: string) => patchOnHost('tc/dev', { spec: { sleep: { afterIdle } } });
  /** While one of its mirrors cannot go, the tenant goes on falling asleep. */
  const holdMirror = (isHeld: boolean) =>
    patchOnHost('pod/store-0-x-default-x-dev', { metadata: { finalizers: isHeld ? ['slateplane.test/hold'] : [] } });
  const activeUntil = () => markedActiveUntil(client, tenant);
  const hostPods = async (where: string) => (await host.get('pods', '-n', where)).items;
  const inStore = (script: string) => soon(() => tenant.kubectl('exec', 'store-0', '--', 'sh', '-ec', script));
  const whoIs = async (token: string) => (await httpCaller(gateway, token).get('/v1/whoami')).body;
  const addTask = (name: string, id: string) =>
    soon(async () => expect((await lead.post(`/v1/classes/${name}/records`, { id })).status).toBe(201));
  const settledPods = () =>
    soon(async () => {
      const { items } = await tenant.get('pods');
      expect(items.map(({ status }) => status.phase)).toEqual(['Succeeded', 'Running', 'Running', 'Running']);
      return Object.fromEntries(items.map(({ metadata }) => [metadata.name, metadata.uid]));
    });

  /** Its pod and its Lease go too, which spares the test the waits for a restart and for the Lease's end. */
  async function killLeader() {
    const inSystem = (...words: string[]) => host.kubectl(...words, '-n', systemNamespace);
    const name = await soon(async () => {
      const holder = (await inSystem('get', 'lease/slateplane-controller', '-o=jsonpath={.spec.holderIdentity}')).split(
        '_',
      )[0];
      const { spec, status } = await host.get('pod', holder, '-n', systemNamespace);
      const container = status.containerStatuses[0].containerID.replace('containerd://', '');
      await host.execOn(spec.nodeName, ['ctr', '-n', 'k8s.io', 'tasks', 'kill', '--signal=SIGKILL', container]);
      return holder;
    });
    await inSystem('delete', `pod/${name}`, '--grace-period=1');
    await inSystem('delete', 'lease/slateplane-controller');
  }

  /** Waits until the controller has noted activity that is newer than all before. */
  async function notesActivity(act: () => Promise<unknown> = async () => {}) {
    const before = await activeUntil();
    await soon(async () => {
      await act();
      expect(await activeUntil()).toBeGreaterThan(before);
    });
  }

  beforeAll(async () => {
    client = createKubeClient(await loadConnection(host.kubeconfig));
    await host.apply([
      core('Namespace', `${namespace}-work`),
      queueClass(ours, `tenant:${namespace}/dev/default/*`),
      queueClass(theirs, `tenant:${namespace}/dev2/default/*`),
    ]);
    const wakeOn = [ours, theirs].map((name) => ({ class: name, task: 'fix' }));
    tenant = await createTenant(host, { namespace, spec: { ...ON_K3S, sleep: { wakeOn } } });
    await tenant.kubectl('create', 'rolebinding', 'operator', '--clusterrole=edit', '--serviceaccount=default:default');
    await soon(() => tenant.apply(APPLICATION, '--server-side', '--validate=false'));
    gateway = await host.gatewayUrl();
    lead = httpCaller(
      gateway,
      host.kubectl('create', 'token', 'default', '-n', `${namespace}-work`, '--audience=slateplane'),
    );
    await addTask(theirs, 'not-for-us');
    before = { pods: await settledPods(), address: (await tenant.get('service/store')).spec.clusterIP };
  });
  afterAll(async () => {
    client?.close();
    await host.kubectl('delete', 'namespace', namespace, `${namespace}-work`, '--wait=false');
  });

  test('is told how many tasks are ready, of those that it may claim alone', async () => {
    await addTask(ours, 'first');
    const path = '/apis/external.metrics.k8s.io/v1beta1/namespaces/default/slateplane_tasks_active';
    const read = async (query = '') => JSON.parse(await tenant.kubectl('get', '--raw', path + query)).items;
    await soon(async () =>
      expect(await read()).toMatchObject([{ metricLabels: { class: ours, task: 'fix' }, value: '1' }]),
    );
    expect(await read(`?labelSelector=class=${theirs}`)).toEqual([]);
    const notClaimable = { reason: 'NotClaimable', message: expect.stringContaining(`claim ${theirs}/fix,`) };
    await soon(async () => expect(conditionOf(await tenant.object(), 'WakesOnWork')).toMatchObject(notClaimable));
  });

  test('has an ordinary autoscaler size its agents to those tasks', async () => {
    const metric = { name: 'slateplane_tasks_active', selector: { matchLabels: { class: ours, task: 'fix' } } };
    const spec = {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'agents' },
      maxReplicas: 5,
      metrics: [{ type: 'External', external: { metric, target: { type: 'AverageValue', averageValue: '500m' } } }],
    };
    const scaler = {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'agents' },
      spec,
    };
    await tenant.apply([workload('Deployment', 'agents', podSpec()), scaler], '--server-side', '--validate=false');
    await soon(async () => expect((await tenant.get('deployment/agents')).status.readyReplicas).toBe(2));
    await tenant.kubectl('delete', 'hpa/agents', 'deployment/agents', '--cascade=foreground');
  });

  test('falls asleep by hand though the controller is killed at each step, and work does not wake it', async () => {
    const token = await inStore('cat /token/token');
    await soon(async () => expect(await whoIs(token)).toMatchObject({ strength: 'pod-bound' }));

    await holdMirror(true);
    const sleeping = runCli(args('sleep'));
    await reaches({ state: 'FallingAsleep', cause: 'Requested' });
    await killLeader();
    await holdMirror(false);
    await soon(async () => expect(await hostPods(namespace)).toEqual([]));
    await killLeader();
    expect(await sleeping).toMatchObject({ code: 0, stdout: 'Tenant dev is asleep.\n' });

    expect([...(await hostPods(namespace)), ...(await hostPods(tenant.controlPlaneNamespace))]).toEqual([]);
    await soon(async () => expect(await whoIs(token)).toMatchObject({ error: { code: 'UNAUTHENTICATED' } }));
    expect(await runCli(args('connect'))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('It is Sleeping: sleep.asleep is true. `slateplane tenant wake'),
    });
    expect(await sleepStatus()).toMatchObject({ state: 'Asleep' });
  });

  test('wakes though the controller is killed at each step, with its pods, files, addresses and kubeconfig', async () => {
    const waking = runCli(args('wake'));
    await reaches({ state: expect.stringMatching(/^(Waking|Awake)$/) });
    await killLeader();
    await reaches({ state: 'Awake' });
    await killLeader();
    expect(await waking).toMatchObject({ code: 0, stdout: 'Tenant dev is awake.\n' });

    expect(await inStore(`timeout 5 wget -qO- http://store http://${before.address}`)).toBe(
      Array(4).fill('started').join('\n'),
    );
    expect(await settledPods()).toEqual(before.pods);
    const [finished, running] = (await tenant.get('jobs')).items.map(({ status }) => status);
    expect([finished.succeeded, running.active, running.failed]).toEqual([1, 1, undefined]);
    expect((await hostPods(namespace)).filter(({ metadata }) => metadata.name.startsWith('finished'))).toEqual([]);
    const token = await inStore('cat /token/token');
    await soon(async () => expect(await whoIs(token)).toMatchObject({ strength: 'pod-bound' }));
  });

  test("is kept awake by a Job, counts a person's changes and a stream as activity, and not its operator's", async () => {
    await lead.post(`/v1/classes/${ours}/records/first/tasks/fix/cancel`, {});
    await setAfterIdle(`${IDLE_MS / 1000}s`);
    await soon(() => tenant.get('validatingwebhookconfiguration/slateplane-activity'));
    const [{ since }, started] = [await sleepStatus(), Date.now()];

    await notesActivity(() => tenant.kubectl('label', 'service/store', `at=${Date.now()}`, '--overwrite'));
    const stream = inStore('until [ -e /tmp/enough ]; do sleep 1; done');
    // Its start is a change, which accounts for one of these.
    await notesActivity();
    await notesActivity();
    await inStore('touch /tmp/enough');
    await stream;

    await soon(async () => expect(Date.now()).toBeGreaterThan((await activeUntil()) + IDLE_MS + 3000));
    expect(await sleepStatus()).toMatchObject({ state: 'Awake', since });
    const heartbeat = async () => Number((await tenant.get('configmap/heartbeat')).data.at);
    await soon(async () => expect(await heartbeat()).toBeGreaterThan(started));

    await holdMirror(true);
    await tenant.kubectl('delete', 'job/running', '--wait=false');
    await reaches({ state: 'FallingAsleep', cause: 'Idle' });
  });

  test('wakes for a task that arrives while it falls asleep', async () => {
    await soon(async () => {
      const { metadata } = await host.get('pod/store-0-x-default-x-dev', '-n', namespace);
      expect(metadata).toHaveProperty('deletionTimestamp');
    });
    await addTask(ours, 'second');
    await reaches({ cause: 'Work' });
    await holdMirror(false);
    await reaches({ state: 'Awake', cause: 'Work' });
    await soon(async () => expect(await inStore('cat /data/index.html')).toBe(Array(3).fill('started').join('\n')));
    expect((await tenant.get('pod/operator')).metadata.uid).toBe(before.pods.operator);
  });

  test("sleeps through others' work and an API request, and `connect` wakes it", async () => {
    await lead.post(`/v1/classes/${ours}/records/second/tasks/fix/cancel`, {});
    await reaches({ state: 'Asleep', cause: 'Idle' });
    // So that it stays awake once it is woken.
    await setAfterIdle('1h');
    await addTask(theirs, 'not-for-us-either');
    await expect(tenant.kubectl('get', '--raw=/version', '--request-timeout=2s')).rejects.toThrow();
    expect(await sleepStatus()).toMatchObject({ state: 'Asleep' });

    const { child, output } = spawnCli(args('connect'));
    onTestFinished(() => void child.kill());
    const kubeconfig = await soon(async () => /KUBECONFIG=(\S+)/.exec(output.stdout)[1]);
    expect(await kubectlFor(kubeconfig).kubectl('get', 'service/store', '-o=jsonpath={.spec.clusterIP}')).toBe(
      before.address,
    );
    expect(await sleepStatus()).toMatchObject({ state: 'Awake', cause: 'Requested' });
  });

  test('is saved and restored, and keeps its own webhook out of the snapshot', async () => {
    const file = join(mkdtempSync(join(host.dir, 'cluster/snapshots-')), 'dev.snapshot');
    expect(await runCli(args('snapshot', '-o', file))).toMatchObject({ code: 0 });
    expect(gunzipSync(readFileSync(file)).toString()).not.toMatch(/slateplane-activity/);
    await tenant.kubectl('delete', 'service/store');
    expect(await runCli(args('restore', '-f', file))).toMatchObject({ code: 0 });
    await tenant.get('service/store', 'validatingwebhookconfiguration/slateplane-activity');
  });
});
