// How soon a gateway follows the cluster, beside how long kubectl itself takes.
import { cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { slateplane, startServer } from '../../apiserver/controller/servers.ts';
import { startCluster } from '../../support/cluster/start-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { createDatabase, startPostgres } from '../../support/postgres.ts';

const ROUNDS = 20;
const BATCH = 200;

const [cluster, postgres] = await Promise.all([startCluster('api', 'controller'), startPostgres({ fsync: true })]);
await cluster.kubectl('apply', '-k', join(projectRoot, 'infra'));
await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
const { url } = await createDatabase(postgres.url);
const key = await slateplane(url, 'key', 'create', 'agent');
const kubeconfig = await cluster.kubeconfigFor('slateplane-system', 'slateplane-controller');
const gateway = await startServer(url, 'serve');
const controller = await startServer(url, 'controller', `--kubeconfig=${kubeconfig}`);
const namespace = `latency-${Date.now()}`;

const classNamed = (name: string) => ({
  apiVersion: 'kslate.dev/v1alpha1',
  kind: 'SharedContext',
  metadata: { name: `${name}-${namespace}`, namespace },
  spec: {
    fields: { notes: { type: 'append' } },
    roles: { agent: { identities: ['apikey:agent', `sa:${namespace}/default`], read: ['*'] } },
  },
});

function answers(path: string, token: string, status: number) {
  const check = async () => {
    if ((await gateway.get(path, token)).status !== status) throw new Error(`${path} never answered ${status}.`);
  };
  return eventually(check, { interval: 5, timeout: 120_000 });
}

const samples = new Map<string, { kubectl: number[]; served: number[] }>();
/** Both times run from the start of kubectl, so the second includes the first. */
async function time(what: string, act: () => Promise<unknown>, followed: () => Promise<unknown>) {
  const times = samples.get(what) ?? { kubectl: [], served: [] };
  samples.set(what, times);
  const started = performance.now();
  await act();
  times.kubectl.push(performance.now() - started);
  await followed();
  times.served.push(performance.now() - started);
}

async function timeApply(what: string, names: string[]) {
  const objects = names.map(classNamed);
  const allServed = async () => {
    for (const { metadata } of objects.toReversed()) await answers(`/v1/classes/${metadata.name}`, key, 200);
  };
  await time(what, () => cluster.apply(objects), allServed);
}

async function timePodDeletion(name: string) {
  const inNamespace = (...args: string[]) => cluster.kubectl(...args, '-n', namespace);
  await eventually(() => inNamespace('run', name, '--image=localhost/none'));
  const bound = ['--audience=slateplane', '--bound-object-kind=Pod', `--bound-object-name=${name}`];
  const token = await inNamespace('create', 'token', 'default', ...bound);
  await answers('/v1/whoami', token, 200);
  const remove = () => inNamespace('delete', 'pod', name, '--wait=false');
  await time('pod deleted, token refused', remove, () => answers('/v1/whoami', token, 401));
}

try {
  await cluster.kubectl('create', 'namespace', namespace);
  await timeApply('first class after the start', ['first']);
  for (let round = 0; round < ROUNDS; round += 1) {
    await timeApply('class applied, served', [`single-${round}`]);
    await timePodDeletion(`pod-${round}`);
  }
  await timeApply(
    `${BATCH} classes applied, all served`,
    Array.from({ length: BATCH }, (_, index) => `batch-${index}`),
  );

  const median = (values: number[]) => Math.round(values.toSorted((one, other) => one - other)[values.length >> 1]);
  const rows = [...samples].map(([what, { kubectl, served }]) => ({
    what,
    'kubectl, ms': median(kubectl),
    'gateway, ms': median(served),
    'slowest, ms': Math.round(Math.max(...served)),
  }));
  console.table(rows);
  console.log(`${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}`);
} finally {
  await Promise.all([gateway.stop(), controller.stop()]);
  await Promise.all([cluster.stop(), postgres.stop()]);
}
