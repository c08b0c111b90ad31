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
import { conditionOf, createTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';
import { claim, core, pod, podSpec, service, serving, untilStopped, workload } from '../workloads/support/manifests.ts';
import { installBuild } from './install-build.ts';

const PATIENTLY = { timeout: 300_000, interval: 1000 };
const releases = canRunCluster('node') ? inject('releases') : [];
if (releases.length === 0) test.skip('upgrades need git history and the test cluster');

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
const apply = (tenant: Tenant, objects) => tenant.apply(objects, '--server-side', '--validate=false');

describe.each(releases)('an installation of $name', ({ name, build }) => {
  let host: InstalledCluster;
  let tenants: Tenant[];
  let before: Awaited<ReturnType<typeof describeHost>>;
  let token: string;
  let stop: () => Promise<void>;
  const inKeeper = (script: string) => tenants[0].kubectl('exec', 'keeper-0', '--', 'sh', '-c', script);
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
        .map((object) => {
          const { kind, metadata } = object;
          return [`${kind} ${metadata.namespace}/${metadata.name}`, [metadata.uid, lasting[kind](object)]];
        }),
    );
  }

  beforeAll(async () => {
    const cluster = await startCluster('node', `release-${name}`);
    stop = cluster.stop;
    await Promise.all([startDatabase(cluster), loadUnderDefaultNames(cluster)]);
    await installBuild(cluster, build);
    host = openInstalledCluster(cluster.dir);
    const onEtcd = { controlPlane: { datastore: { type: 'etcd' } } };
    const noPods = { resources: [{ apiVersion: 'v1', kind: 'ConfigMap', direction: 'toHost' }] };
    const example = join(build, 'infra/examples/tenant.yaml');
    tenants = await Promise.all([
      createTenant(host, { example, namespace: 'with-pods' }),
      createTenant(host, { example, namespace: 'on-etcd', spec: onEtcd, policy: noPods }),
    ]);
    for (const mode of ['dedicated', 'private']) {
      await host.apply(tenantManifests({ example, namespace: mode, spec: { mode }, policy: noPods }));
      await eventually(async () => expect(await modeOf(mode)).toMatchObject({ reason: 'ModeNotSupported' }), PATIENTLY);
    }
    await apply(tenants[0], APPLICATION);
    await apply(tenants[1], APPLICATION[0]);
    await eventually(async () => expect(await inKeeper('timeout 10 wget -qO- http://web')).toBe('hello'), PATIENTLY);
    token = await inKeeper('cat /token/token');
    // A container can answer before its kubelet has reported it.
    await host.kubectl('wait', 'pods', '--all', '-n', tenants[0].namespace, '--for=condition=Ready', '--timeout=300s');
    before = await describeHost();

    await installBuild(cluster, projectRoot);
    await eventually(async () => {
      const { spec } = await host.get('lease/slateplane-controller', '-n', 'slateplane-system');
      const pods = await host.pods('controller');
      expect(pods.some(({ metadata }) => spec.holderIdentity?.startsWith(metadata.name))).toBe(true);
    }, PATIENTLY);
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
    await apply(tenants[0], pod('later'));
    await tenants[0].kubectl('wait', 'pod/later', '--for=condition=Ready', '--timeout=300s');
  });

  test('a pod keeps its volume, its DNS, its Service and its identity', async () => {
    const seen = await eventually(() => inKeeper('cat /data/starts; timeout 10 wget -qO- http://web'), PATIENTLY);
    expect(seen).toBe('started\nhello');
    const caller = httpCaller(await host.gatewayUrl(), token);
    await eventually(async () => {
      expect((await caller.get('/v1/whoami')).body).toMatchObject({ identity: 'tenant:with-pods/dev/default/default' });
    }, PATIENTLY);
  });

  test('a tenant that it left unserved is served, or says what it lacks', async () => {
    await host.kubectl('wait', 'tc/dev', '-n', 'dedicated', '--for=condition=Ready', '--timeout=300s');
    expect(await modeOf('dedicated')).toMatchObject({ status: 'False', reason: 'NoDedicatedNodes' });
    await eventually(
      async () =>
        expect(await modeOf('private')).toMatchObject({ status: 'False', reason: 'DistributionNotSupported' }),
      PATIENTLY,
    );
  });

  test('a tenant with pods gets the metrics API', async () => {
    await eventually(async () => expect(await tenants[0].kubectl('top', 'pods')).toContain('keeper'), PATIENTLY);
  });

  test("the release's tenant commands work", async () => {
    for (const [line, shown] of [
      ['tenant kubeconfig dev -n with-pods', 'client-key-data'],
      ['tenant explain dev cm/settings -n with-pods', 'settings-x-default-x-dev'],
    ]) {
      const result = await runCli(line.split(' '), { build, env: { KUBECONFIG: host.kubeconfig } });
      expect(result, line).toMatchObject({ code: 0, stdout: expect.stringContaining(shown) });
    }
  });

  test('no pod of a workload, of DNS or of a control plane has restarted, and no address or key has changed', async () => {
    expect(Object.keys(before).filter((key) => key.startsWith('Pod '))).toHaveLength(6);
    const after = await describeHost();
    expect(Object.fromEntries(Object.keys(before).map((key) => [key, after[key]]))).toEqual(before);
    const { items } = await tenants[0].get('deployments', '--all-namespaces');
    expect(items.map(({ metadata }) => metadata.annotations['deployment.kubernetes.io/revision'])).toEqual(['1', '1']);
  });
});
