import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { CONFIG_MAPS, ROLES } from '../../../controller/kube/objects/resources.ts';
import { runCli } from '../../support/built-cli.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { kubectlFor } from '../../support/cluster/kubectl.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { createTenant, openTenant, type Tenant } from '../../support/tenants.ts';
import { host, isRealK3s, PATIENTLY } from '../tenant-pods/host.ts';
import { claim, core, pod, podSpec, service, serving, workload } from '../workloads/support/manifests.ts';

const namespace = 'cloning';
const CLONING = 'cloning.slateplane.test';
const VOLUMES = ['cloned', 'plain'];
/** Written in this order, again and again. A snapshot reads the second kind long after the first. */
const COUNTERS = [
  [CONFIG_MAPS, 'settings'],
  [ROLES, 'counter'],
];
const turnPatch = (turn: number) => ({ metadata: { annotations: { turn: String(turn) } } });
const APPLICATION = [
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'counter' } },
  core('ServiceAccount', 'robot'),
  core('ConfigMap', 'settings', { data: { colour: 'green' } }),
  core(
    'Secret',
    'token',
    { type: 'kubernetes.io/service-account-token' },
    { annotations: { 'kubernetes.io/service-account.name': 'robot' } },
  ),
  pod('once', {}, { restartPolicy: 'Never' }),
  claim('cloned', { storageClassName: CLONING }),
  claim('plain'),
  service('web'),
  workload(
    'Deployment',
    'web',
    podSpec(
      {
        command: serving('$KUBERNETES_SERVICE_HOST'),
        volumeMounts: VOLUMES.map((name) => ({ name, mountPath: `/${name}` })),
      },
      { volumes: VOLUMES.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })) },
    ),
  ),
];

// The Docker suite has no image for the workload.
describe.skipIf(!host || isRealK3s)('a tenant with an application', () => {
  let source: Tenant;
  let copy: Tenant;
  let file: string;
  const tenantCommand = (...args: string[]) =>
    runCli(['tenant', ...args, '-n', namespace, '--kubeconfig', host.kubeconfig]);
  const inWeb = (tenant: Tenant, script: string) =>
    eventually(() => tenant.kubectl('exec', 'deployment/web', '--', 'sh', '-ec', script), PATIENTLY);

  beforeAll(async () => {
    file = join(mkdtempSync(join(host.dir, 'cluster/snapshots-')), 'dev.snapshot');
    const storage = { apiVersion: 'storage.k8s.io/v1', metadata: { name: CLONING } };
    await host.apply([
      { ...storage, kind: 'CSIDriver', spec: {} },
      { ...storage, kind: 'StorageClass', provisioner: CLONING, volumeBindingMode: 'WaitForFirstConsumer' },
    ]);
    source = await createTenant(host, { namespace });
    await eventually(() => source.apply(APPLICATION, '--server-side', '--validate=false'), PATIENTLY);
    await inWeb(source, 'echo data | tee /cloned/file /plain/file');
    await source.kubectl('wait', 'pod/once', '--for=condition=Ready', '--timeout=300s');
  });
  afterAll(() => host.kubectl('delete', 'namespace', namespace, '--wait=false'));

  test('is saved during writes, and a damaged file is refused before anything changes', async () => {
    const api = createKubeClient(await loadConnection(source.kubeconfig));
    async function write(turn: number) {
      for (const [resource, name] of COUNTERS) {
        await api.patch(resource, { namespace: 'default', name }, turnPatch(turn));
      }
    }
    await write(1);
    let isSaved = false;
    const saving = tenantCommand('snapshot', 'dev', '-o', file).finally(() => {
      isSaved = true;
    });
    for (let turn = 2; !isSaved; turn++) await write(turn).then(() => delay(20));
    await write(-1);
    api.close();
    expect(await saving).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Saved \d+ objects/),
      stderr: expect.stringContaining('Read 2 of PersistentVolumeClaim'),
    });
    expect((await tenantCommand('snapshot', 'dev', '-o', file)).stderr).toContain('exists already');
    writeFileSync(`${file}.cut`, readFileSync(file).subarray(0, -20));
    expect(await tenantCommand('restore', 'dev', '-f', `${file}.cut`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^slateplane: .* is damaged or cut off/),
    });
  });

  test('is cloned, and the clone runs beside it with the data that can be cloned', async () => {
    const { code, stdout, stderr } = await tenantCommand('clone', 'dev', 'copy');
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("Claim default/cloned is filled from the source's.");
    expect(stdout).toMatch(/Claim default\/plain starts empty: .*no CSI driver/);
    expect(stdout).toContain('Pod default/once starts suspended');
    copy = await openTenant(host, { namespace, name: 'copy' });
    expect(await inWeb(copy, 'cat /cloned/file; ls /plain')).toBe('data');
    await expect(host.get('pod/once-x-default-x-copy', '-n', namespace)).rejects.toThrow('not found');

    // Each pod answers with the address of its own tenant's API.
    for (const tenant of [source, copy]) {
      const { spec } = await host.get('service/api', '-n', tenant.controlPlaneNamespace);
      expect(await inWeb(tenant, 'timeout 10 wget -qO- http://web')).toBe(spec.clusterIP);
    }
    expect((await tenantCommand('clone', 'dev', 'copy')).stderr).toContain('There is a tenant cloning/copy already');
  });

  test("and its clone accept none of each other's credentials", async () => {
    const gateway = await openInstalledCluster(host.dir).gatewayUrl();
    const configOf = (tenant: Tenant) => parse(readFileSync(tenant.kubeconfig, 'utf8'));
    function whoIs(user: object, tenant: Tenant) {
      const config = configOf(tenant);
      config.users[0].user = user;
      writeFileSync(`${file}.conf`, stringify(config));
      return kubectlFor(`${file}.conf`).kubectl('auth', 'whoami');
    }
    for (const [own, other] of [
      [source, copy],
      [copy, source],
    ]) {
      const token = await eventually(async () => atob((await own.get('secret/token')).data.token), PATIENTLY);
      expect(await whoIs({ token }, own)).toContain('system:serviceaccount:default:robot');
      await expect(whoIs({ token }, other)).rejects.toThrow(/logged in|credentials/);
      await expect(whoIs(configOf(own).users[0].user, other)).rejects.toThrow(/logged in|credentials/);

      const caller = httpCaller(gateway, own.kubectl('create', 'token', 'default', '--audience=slateplane'));
      const identity = `tenant:${namespace}/${own.name}/default/default`;
      await eventually(
        async () => expect((await caller.get('/v1/whoami')).body).toMatchObject({ identity }),
        PATIENTLY,
      );
    }
    await copy.remove();
  });

  test('is restored to one moment, and its pod runs on', async () => {
    const process = async () =>
      (await source.get('pods')).items.map(({ status }) => status.containerStatuses[0].containerID);
    const before = await process();
    await source.kubectl('delete', 'configmap/settings', 'service/web');
    await source.kubectl('create', 'secret', 'generic', 'later');
    await eventually(() => host.get('secret/later-x-default-x-dev', '-n', namespace), PATIENTLY);

    const { code, stderr } = await tenantCommand('restore', 'dev', '-f', file);
    expect(code, stderr).toBe(0);
    await host.kubectl('wait', '--for=delete', 'secret/later-x-default-x-dev', '-n', namespace, '--timeout=300s');
    await eventually(() => host.get('configmap/settings-x-default-x-dev', '-n', namespace), PATIENTLY);
    expect(await inWeb(source, 'timeout 10 wget -qO/dev/null http://web; cat /plain/file')).toBe('data');
    expect(await process()).toEqual(before);
    const { items } = await source.get('configmap/settings', 'role/counter');
    const [first, second] = items.map(({ metadata }) => Number(metadata.annotations.turn));
    expect(second).toBeGreaterThan(0);
    expect([0, 1]).toContain(first - second);
  });
});
