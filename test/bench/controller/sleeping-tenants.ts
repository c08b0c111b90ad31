// What sleeping tenants cost the controller. The host is an API server without nodes, since two cores cannot start 500
// control planes. So the controller makes each tenant's objects, and this program then says that it has served and is idle.
import assert from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { loadConnection } from '../../../controller/kube/connection.ts';
import { createKubeClient } from '../../../controller/kube/kube-client.ts';
import { NAMESPACES, STATEFUL_SETS } from '../../../controller/kube/resources.ts';
import { TENANT_CLUSTERS } from '../../../controller/model/crds.ts';
import { connect } from '../../../shared/store/database.ts';
import { faultyProxy } from '../../apiserver/sync/support/faulty-proxy.ts';
import { spawnCli } from '../../support/built-cli.ts';
import { startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { createDatabase, startPostgres } from '../../support/postgres.ts';
import { freePort } from '../../support/programs.ts';
import { conditionOf, ON_K3S, tenantManifests } from '../../support/tenants.ts';
import { median, report, rounded } from '../support/figures.ts';

const TENANTS = Number(process.env.TENANTS ?? 500);
const REST_SECONDS = Number(process.env.REST_SECONDS ?? 60);
/** Tenants that are awake at once. */
const BATCH = 50;
const SLOWLY = { timeout: 900_000, interval: 2000 };

const [cluster, postgres] = await Promise.all([startCluster('api', 'sleeping-tenants'), startPostgres()]);
const { url } = await createDatabase(postgres.url);
const database = connect(url, { timeoutSeconds: 60 });
const admin = createKubeClient(await loadConnection(cluster.kubeconfig));
await cluster.kubectl('apply', '-k', join(projectRoot, 'infra'));
await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');

// The controller reaches the host through this, which notes each request.
const account = await cluster.kubeconfigFor('slateplane-system', 'slateplane-controller');
const proxy = await faultyProxy(createKubeClient(await loadConnection(account)), { onTestFinished() {} });
const kubeconfig = `${account}.proxied`;
writeFileSync(
  kubeconfig,
  JSON.stringify({
    'current-context': 'bench',
    contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench', namespace: 'slateplane-system' } }],
    clusters: [{ name: 'bench', cluster: { server: proxy.url, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'bench', user: {} }],
  }),
);

async function withController<Result>(use: (metric: (name: string) => Promise<number>) => Promise<Result>) {
  const port = await freePort();
  const args = ['controller', `--kubeconfig=${kubeconfig}`, '--host=127.0.0.1', '--port=0', `--metrics-port=${port}`];
  const { child, exited } = spawnCli(args, { env: { DATABASE_URL: url } });
  async function metric(name: string) {
    const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    return Number(new RegExp(`^${name} (\\S+)$`, 'm').exec(text)?.[1] ?? 0);
  }
  try {
    await eventually(async () => assert.equal(await metric('slateplane_controller_leader'), 1));
    return await use(metric);
  } finally {
    child.kill();
    await exited;
  }
}

/** A new controller takes over, and rests. Its Lease, its access reviews and its dry runs store nothing of a tenant. */
function measure(sleeping: number) {
  const firstRequest = proxy.requests.length;
  const transactions = async () =>
    Number((await database`select pg_snapshot_xmax(pg_current_snapshot())::text as id`)[0].id);
  return withController(async (metric) => {
    await eventually(async () => {
      assert.equal(await metric('slateplane_tenants{phase="Sleeping"}'), sleeping);
      assert((await metric('slateplane_reconcile_seconds_count{queue="tenants"}')) >= sleeping);
    }, SLOWLY);
    await delay(5000);
    const before = { commits: await transactions(), cpu: await metric('process_cpu_seconds_total') };
    const samples = { resident: [] as number[], heap: [] as number[] };
    for (let sample = 0; sample < 10; sample += 1) {
      await delay(REST_SECONDS * 100);
      samples.resident.push((await metric('process_resident_memory_bytes')) / 2 ** 20);
      samples.heap.push((await metric('nodejs_heap_size_used_bytes')) / 2 ** 20);
    }
    return {
      resident: median(samples.resident.slice(5)),
      heap: Math.min(...samples.heap),
      cpu: ((await metric('process_cpu_seconds_total')) - before.cpu) / REST_SECONDS,
      commits: (await transactions()) - before.commits,
      writes: proxy.requests.slice(firstRequest).filter((line) => !/^GET |\/leases|reviews|dryRun=/.test(line)),
    };
  });
}

const namespaces = Array.from({ length: TENANTS }, (_, index) => `sleeper-${index}`);
const sleep = { afterIdle: '30m', wakeOn: [{ class: 'jobs', task: 'run' }] };
const [, profile, policy, { spec }] = tenantManifests({ namespace: 'sleepers', spec: { ...ON_K3S, sleep } });
const tenants = () => admin.list(TENANT_CLUSTERS);

async function addSleepers(batch: string[]) {
  for (const namespace of batch) {
    await admin.create(NAMESPACES, { metadata: { name: namespace } });
    await admin.create(TENANT_CLUSTERS, { metadata: { name: 'dev', namespace }, spec });
  }
  const count = (await tenants()).length;
  await eventually(
    async () => assert.equal((await admin.list(STATEFUL_SETS, { metadataOnly: true })).length, count),
    SLOWLY,
  );
  const status = { endpoint: 'https://api.invalid', sleep: { state: 'FallingAsleep', cause: 'Idle' } };
  // The controller may write its own status over this one.
  await eventually(async () => {
    const awake = (await tenants()).filter(({ status }) => status?.phase !== 'Sleeping');
    for (const { metadata } of awake.filter(({ status }) => status?.sleep?.state === 'Awake'))
      await admin.patch(TENANT_CLUSTERS, metadata, { status }, { subresource: 'status' });
    assert.equal(awake.length, 0);
  }, SLOWLY);
}

const identities = namespaces.map((namespace) => `tenant:${namespace}/dev/agents/*`);
const roles = Object.fromEntries(
  Array.from({ length: Math.ceil(TENANTS / BATCH) }, (_, index) => [
    `workers-${index}`,
    { identities: identities.slice(index * BATCH, (index + 1) * BATCH), read: ['*'], claim: ['run'] },
  ]),
);
await cluster.apply([
  profile,
  policy,
  {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'slateplane.test/none',
  },
  {
    apiVersion: 'kslate.dev/v1alpha1',
    kind: 'SharedContext',
    metadata: { name: 'jobs', namespace: 'default' },
    spec: { fields: { run: { type: 'task' } }, roles },
  },
]);
const empty = await measure(0);
await withController(async () => {
  for (let start = 0; start < TENANTS; start += BATCH) await addSleepers(namespaces.slice(start, start + BATCH));
});
assert((await tenants()).every((tenant) => conditionOf(tenant, 'WakesOnWork').status === 'True'));
const full = await measure(TENANTS);
await Promise.all([cluster.stop(), postgres.stop()]);

const percent = ({ cpu }) => `${rounded(cpu * 100)}%`;
report({
  measure: `Controller memory for each of ${TENANTS} sleeping tenants`,
  value: (full.resident - empty.resident) / TENANTS,
  unit: 'MiB',
  target: { atMost: 0.2 },
  detail:
    `${rounded(full.resident)} against ${rounded(empty.resident)} MiB resident, and ${rounded(full.heap)} against ` +
    `${rounded(empty.heap)} MiB of heap; ${percent(full)} against ${percent(empty)} of a core`,
});
report({
  measure: `Writes to the host by a controller that takes over ${TENANTS} sleeping tenants and rests for ${REST_SECONDS} s`,
  value: full.writes.length,
  unit: 'writes',
  target: { atMost: 0 },
  detail: [
    `Postgres had ${full.commits} commits, against ${empty.commits} with no tenant`,
    ...full.writes.slice(0, 3),
  ].join('; '),
});
process.exit();
