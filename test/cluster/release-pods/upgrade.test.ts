import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { runCli } from '../../support/built-cli.ts';
import { startDatabase } from '../../support/cluster/install.ts';
import { type InstalledCluster, openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { canRunCluster, startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { loadUnderDefaultNames } from '../../support/stand-ins/load-stand-ins.ts';
import { conditionOf, createTenant, openTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';
import {
  awaitRotation,
  encryptionKey,
  endOverlap,
  isAccepted,
  onVolumes,
  tenantCommand,
  whileAsking,
} from '../tenant-pods/security.ts';
import { claim, core, pod, podSpec, service, serving, untilStopped, workload } from '../workloads/support/manifests.ts';
import { installBuild } from './install-build.ts';

const PATIENTLY = { timeout: 300_000, interval: 1000 };
const REVISION = 'deployment.kubernetes.io/revision';
const releases = canRunCluster('node') ? inject('releases') : [];

const keeper = podSpec(
  {
    // A container that starts again adds a line.
    command: untilStopped('echo started >>/data/starts'),
    envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'password' } }],
    volumeMounts: [
      { name: 'data', mountPath: '/data' },
      { name: 'token', mountPath: '/token' },
    ],
  },
  {
    volumes: [
      { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
      { name: 'token', projected: { sources: [{ serviceAccountToken: { audience: 'slateplane', path: 'token' } }] } },
    ],
  },
);
const APPLICATION = [
  core('ConfigMap', 'settings', { data: { COLOUR: 'green' } }),
  core('Secret', 'password', { stringData: { PASSWORD: 'open' } }),
  claim('data'),
  service('web'),
  workload('Deployment', 'web', podSpec({ command: serving('hello') })),
  workload('StatefulSet', 'keeper', keeper),
];
const exampleOf = (build: string) => join(build, 'infra/examples/tenant.yaml');
const apply = (tenant: Tenant, objects) => tenant.apply(objects, '--server-side', '--validate=false');

// One cluster goes through every release in turn. Each makes a tenant with pods, so another release costs one rollout.
describe.skipIf(releases.length === 0)('an installation that each release has added tenants to', () => {
  let host: InstalledCluster;
  const tenants: Tenant[] = [];
  const withPods: { tenant: Tenant; token: string }[] = [];
  let before: Awaited<ReturnType<typeof describeHost>>;
  let stop: () => Promise<void>;
  const inKeeper = (tenant: Tenant, script: string) => tenant.kubectl('exec', 'keeper-0', '--', 'sh', '-c', script);
  const modeOf = async (namespace: string) => conditionOf(await host.get('tc/dev', '-n', namespace), 'ModeSupported');

  /** What an upgrade must leave as it is, by the object's name. */
  async function describeHost() {
    const lasting = {
      Pod: ({ status }) => status.containerStatuses?.map(({ containerID }) => containerID),
      StatefulSet: ({ spec }) => spec.template,
      Service: ({ spec }) => spec.clusterIP,
      Secret: ({ metadata, data }) => /^pki$|kubeconfig$/.test(metadata.name) && data,
      PersistentVolumeClaim: ({ spec }) => spec.volumeName,
    };
    const { items } = await host.get(Object.keys(lasting).join(','), '--all-namespaces');
    const namespaces = tenants.flatMap((tenant) => [tenant.namespace, tenant.controlPlaneNamespace]);
    return Object.fromEntries(
      items
        .filter(({ metadata }) => namespaces.includes(metadata.namespace))
        .filter(({ metadata }) => !metadata.name.startsWith('coredns-'))
        .map((object) => {
          const { kind, metadata } = object;
          return [`${kind} ${metadata.namespace}/${metadata.name}`, [metadata.uid, lasting[kind](object)]];
        }),
    );
  }

  async function addTenantWithPods({ name, build }) {
    const tenant = await createTenant(host, {
      example: exampleOf(build),
      namespace: `pods-${name.replaceAll('.', '-')}`,
    });
    await apply(tenant, APPLICATION);
    const greeting = () => inKeeper(tenant, 'timeout 10 wget -qO- http://web');
    await eventually(async () => expect(await greeting()).toBe('hello'), PATIENTLY);
    // A container can answer before its kubelet has reported it.
    await host.kubectl('wait', 'pods', '--all', '-n', tenant.namespace, '--for=condition=Ready', '--timeout=300s');
    tenants.push(tenant);
    withPods.push({ tenant, token: await inKeeper(tenant, 'cat /token/token') });
  }

  /** One on etcd, and two in modes that the first release did not serve. */
  async function addTenantsWithoutPods({ build }) {
    const example = exampleOf(build);
    const policy = { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', direction: 'toHost' }] };
    const spec = { controlPlane: { datastore: { type: 'etcd' } } };
    const onEtcd = await createTenant(host, { example, namespace: 'on-etcd', spec, policy });
    await apply(onEtcd, APPLICATION[0]);
    tenants.push(onEtcd);
    for (const mode of ['dedicated', 'private']) {
      await host.apply(tenantManifests({ example, namespace: mode, spec: { mode }, policy }));
      await eventually(async () => expect(await modeOf(mode)).toMatchObject({ reason: 'ModeNotSupported' }), PATIENTLY);
    }
  }

  beforeAll(async () => {
    const cluster = await startCluster('node', 'releases');
    stop = cluster.stop;
    await Promise.all([startDatabase(cluster), loadUnderDefaultNames(cluster)]);
    host = openInstalledCluster(cluster.dir);
    async function install(build: string) {
      await installBuild(cluster, build);
      await eventually(async () => {
        const { spec } = await host.get('lease/slateplane-controller', '-n', 'slateplane-system');
        const pods = await host.pods('controller');
        expect(pods.some(({ metadata }) => spec.holderIdentity?.startsWith(metadata.name))).toBe(true);
      }, PATIENTLY);
    }

    for (const release of releases) {
      await install(release.build);
      await Promise.all([addTenantWithPods(release), release === releases[0] && addTenantsWithoutPods(release)]);
      // Each object is described as its own release left it.
      before = { ...(await describeHost()), ...before };
    }
    await install(projectRoot);
  });
  afterAll(() => stop?.());

  test("its tenants serve their data to the old kubeconfigs, and today's controller syncs them", async () => {
    for (const tenant of tenants) {
      expect((await tenant.get('configmap/settings')).data).toEqual({ COLOUR: 'green' });
      await apply(tenant, core('ConfigMap', 'later'));
      await eventually(() => host.get('configmap/later-x-default-x-dev', '-n', tenant.namespace), PATIENTLY);
      await eventually(
        async () => expect(conditionOf(await tenant.awaitReady(), 'Synced').status).toBe('True'),
        PATIENTLY,
      );
    }
    for (const { tenant } of withPods) {
      await apply(tenant, pod('later'));
      await tenant.kubectl('wait', 'pod/later', '--for=condition=Ready', '--timeout=300s');
    }
  });

  test('a pod keeps its volume, its DNS, its Service and its identity', async () => {
    const gatewayUrl = await host.gatewayUrl();
    for (const { tenant, token } of withPods) {
      const look = () => inKeeper(tenant, 'cat /data/starts; timeout 10 wget -qO- http://web');
      expect(await eventually(look, PATIENTLY)).toBe('started\nhello');
      const identity = `tenant:${tenant.namespace}/dev/default/default`;
      const caller = httpCaller(gatewayUrl, token);
      await eventually(
        async () => expect((await caller.get('/v1/whoami')).body).toMatchObject({ identity }),
        PATIENTLY,
      );
    }
  });

  test('a tenant that the first release left unserved is served, or says what it lacks', async () => {
    await host.kubectl('wait', 'tc/dev', '-n', 'dedicated', '--for=condition=Ready', '--timeout=300s');
    expect(await modeOf('dedicated')).toMatchObject({ status: 'False', reason: 'NoDedicatedNodes' });
    await eventually(
      async () =>
        expect(await modeOf('private')).toMatchObject({ status: 'False', reason: 'DistributionNotSupported' }),
      PATIENTLY,
    );
  });

  test('a tenant with pods gets the metrics API', async () => {
    for (const { tenant } of withPods) {
      await eventually(async () => expect(await tenant.kubectl('top', 'pods')).toContain('keeper'), PATIENTLY);
    }
  });

  test.each(releases)('the tenant commands of $name work', async ({ build }) => {
    const { namespace } = withPods[0].tenant;
    for (const [line, shown] of [
      [`tenant kubeconfig dev -n ${namespace}`, 'client-key-data'],
      [`tenant explain dev cm/settings -n ${namespace}`, 'settings-x-default-x-dev'],
    ]) {
      const result = await runCli(line.split(' '), { build, env: { KUBECONFIG: host.kubeconfig } });
      expect(result, line).toMatchObject({ code: 0, stdout: expect.stringContaining(shown) });
    }
  });

  test('a pod that can reach nothing outside can no longer look up an outside name', async () => {
    const lookUp = 'nslookup -type=a git.outside.test. 2>&1 || true';
    expect(await host.exec(['sh', '-c', `busybox ${lookUp}`])).toContain('203.0.113.10');
    for (const { tenant } of withPods) {
      await eventually(async () => expect(await inKeeper(tenant, lookUp)).toContain('NXDOMAIN'), PATIENTLY);
    }
  });

  test('no pod of a workload or of a control plane has restarted, and no address or key has changed', async () => {
    // A tenant has two workloads and a control plane, which has a pod more for etcd in each release but the first.
    const pods = Object.keys(before).filter((key) => key.startsWith('Pod '));
    expect(pods).toHaveLength(2 + 3 + 4 * (releases.length - 1));
    const after = await describeHost();
    expect(Object.fromEntries(Object.keys(before).map((key) => [key, after[key]]))).toEqual(before);
    for (const { tenant } of withPods) {
      const { items } = await tenant.get('deployments', '--all-namespaces');
      const revisions = items.map(({ metadata }) => [metadata.name, metadata.annotations[REVISION]]);
      // The DNS is replaced once, to stop forwarding outside names.
      expect(Object.fromEntries(revisions)).toEqual({ web: '1', coredns: '2' });
    }
  });

  // The first release's tenant is on k3s, and the second's on upstream Kubernetes.
  describe.concurrent.each(releases.map((release, index) => ({ ...release, index })))(
    'the tenant of $name',
    ({ index }) => {
      test('gets encryption by a rotation, through which its pods, DNS and gateway go on', async () => {
        const { tenant, token: firstToken } = withPods[index];
        const command = (words: string, build?: string) => tenantCommand(host, tenant, words.split(' '), build);
        const newestRelease = releases.at(-1).build;
        const snapshot = join(host.dir, `cluster/${tenant.namespace}.snapshot`);
        const gatewayUrl = await host.gatewayUrl();
        const whoIs = async (token: string) => (await httpCaller(gatewayUrl, token).get('/v1/whoami')).body;
        // A gateway that stalls has refused nobody.
        const hasAccess = (token: string) => async () => {
          const { status } = await eventually(() => httpCaller(gatewayUrl, token).get('/v1/whoami'));
          expect([200, 503]).toContain(status);
        };
        // Through the host, since the tenant's API is away at times.
        const onHost = (script: string) =>
          host.kubectl('exec', 'keeper-0-x-default-x-dev', '-n', tenant.namespace, '--', 'sh', '-c', script);
        const containers = () => host.kubectl('get', 'pods', '-n', tenant.namespace, '-o=jsonpath={..containerID}');

        const robot = { annotations: { 'kubernetes.io/service-account.name': 'default' } };
        await apply(tenant, core('Secret', 'robot', { type: 'kubernetes.io/service-account-token' }, robot));
        const robotToken = async (api: Tenant) => atob((await api.get('secret/robot')).data.token);
        const oldRobot = await eventually(() => robotToken(tenant), PATIENTLY);
        const granted = /token: (\S+)/.exec(await command('access grant dev ann --role=view', newestRelease))[1];
        await command(`snapshot dev -o ${snapshot}`, newestRelease);
        expect(conditionOf(await tenant.object(), 'SecretsEncrypted').status).toBe('False');
        await onHost(
          'ask() { timeout 60 wget -qO- http://web; }; while :; do ask || ask || echo failed; sleep 1; done >/data/answers 2>/dev/null &',
        );
        const running = await containers();
        const storedVersion = async () => (await tenant.get('secret/password')).metadata.resourceVersion;
        const inClear = await storedVersion();

        expect((await whileAsking(hasAccess(firstToken), () => command('rotate dev'))).failures).toEqual([]);
        expect(await command('access list dev')).toMatch(/ann .*Z, by a rotation/);
        for (const token of [granted, oldRobot])
          expect(await eventually(() => isAccepted(tenant, token), PATIENTLY)).toBe(true);
        await eventually(async () => expect(await storedVersion()).not.toBe(inClear), PATIENTLY);
        const newToken = await eventually(async () => {
          const token = await onHost('cat /token/token');
          expect(token.split('.')[0]).not.toBe(firstToken.split('.')[0]);
          return token;
        }, PATIENTLY);
        const retire = () => endOverlap(host, tenant).then(() => awaitRotation(host, tenant));
        expect((await whileAsking(hasAccess(newToken), retire)).failures).toEqual([]);

        const renewed = await openTenant(host, { namespace: tenant.namespace });
        await expect(tenant.get('secret/password')).rejects.toThrow(/logged in|credentials/);
        for (const token of [granted, oldRobot]) expect(await isAccepted(renewed, token)).toBe(false);
        await eventually(async () =>
          expect(await whoIs(firstToken)).toMatchObject({ error: { code: 'UNAUTHENTICATED' } }),
        );
        await eventually(async () => expect(await whoIs(newToken)).toMatchObject({ strength: expect.any(String) }));
        expect(await command('access list dev')).toMatch(/ann .*ended by a rotation/);

        const { prefix } = await encryptionKey(host, renewed);
        await apply(renewed, core('Secret', 'password', { stringData: { PASSWORD: 'canary-in-a-secret' } }));
        expect(await onVolumes(host, renewed, [prefix, 'canary-in-a-secret'])).toEqual([prefix]);
        expect(conditionOf(await renewed.object(), 'SecretsEncrypted').status).toBe('True');
        await command(`restore dev -f ${snapshot}`);
        expect(atob((await renewed.get('secret/password')).data.PASSWORD)).toBe('open');
        await eventually(
          async () => expect(await isAccepted(renewed, await robotToken(renewed))).toBe(true),
          PATIENTLY,
        );

        // The DNS has run since before, so it has only the old CA.
        await apply(
          renewed,
          core('Service', 'newer', { spec: { type: 'ExternalName', externalName: 'web.default.svc.cluster.local' } }),
        );
        const greeting = () => inKeeper(renewed, 'timeout 10 wget -qO- http://newer');
        await eventually(async () => expect(await greeting()).toBe('hello'), PATIENTLY);
        expect(new Set((await onHost('cat /data/answers')).split('\n'))).toEqual(new Set(['hello']));
        expect(await containers()).toBe(running);
      });
    },
  );
});
