// The installed controller's resident memory, with no tenant and with idle ones.
import { setTimeout as delay } from 'node:timers/promises';
import { install } from '../../support/cluster/install.ts';
import { systemNamespace } from '../../support/cluster/installed-cluster.ts';
import { buildProduct } from '../../support/cluster/product-image.ts';
import { startCluster } from '../../support/cluster/start-cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, ON_K3S, tenantManifests } from '../../support/tenants.ts';
import { median, report, rounded } from '../support/figures.ts';
import { readMetric } from './read-metric.ts';

const TENANTS = Number(process.env.TENANTS ?? 6);
const IDLE_SECONDS = Number(process.env.IDLE_SECONDS ?? 45);
const BUDGET = { baseMib: 150, perTenantMib: 3 };

const [cluster] = await Promise.all([startCluster('node'), buildProduct()]);
await install(cluster);

const leader = await eventually(async () => {
  const { items } = await cluster.get('pods', '-n', systemNamespace, '-l', 'app.kubernetes.io/component=controller');
  for (const { spec, status } of items) {
    const port = spec.containers[0].ports.find(({ name }) => name === 'metrics').containerPort;
    const { address } = await cluster.forward(status.podIP, port);
    if ((await readMetric(address, 'slateplane_controller_leader')) === 1) return address;
  }
  throw new Error('No replica leads.');
});

/** In MiB: the medians over the last ten seconds of a rest. */
async function idleMemory(seconds: number) {
  await delay(Math.max(0, seconds - 10) * 1000);
  const samples = { resident: [] as number[], heap: [] as number[] };
  for (let sample = 0; sample < 5; sample += 1) {
    await delay(2000);
    samples.resident.push((await readMetric(leader, 'process_resident_memory_bytes')) / 2 ** 20);
    samples.heap.push((await readMetric(leader, 'nodejs_heap_size_used_bytes')) / 2 ** 20);
  }
  return { resident: median(samples.resident), heap: median(samples.heap) };
}

const empty = await idleMemory(10);
const namespaces = Array.from({ length: TENANTS }, (_, index) => `idle-${index}`);
await cluster.apply(namespaces.flatMap((namespace) => tenantManifests({ namespace, spec: ON_K3S })));
await eventually(
  async () => {
    const { items } = await cluster.get('tenantclusters', '--all-namespaces');
    const synced = items.filter(
      (one) => namespaces.includes(one.metadata.namespace) && conditionOf(one, 'Synced')?.status === 'True',
    );
    if (synced.length < TENANTS) throw new Error(`Only ${synced.length} tenants are synced.`);
  },
  { timeout: 900_000, interval: 2000 },
);
const full = await idleMemory(IDLE_SECONDS);
await cluster.stop();

for (const [tenants, { resident, heap }] of [
  [0, empty],
  [TENANTS, full],
] as const) {
  report({
    measure: `Controller memory with ${tenants} idle tenants`,
    value: resident,
    unit: 'MiB',
    target: { atMost: BUDGET.baseMib + BUDGET.perTenantMib * tenants },
    detail: `${rounded(heap)} MiB of it is heap in use`,
  });
}
process.exit();
