// `npm run sleeping-team`, on the cluster of kubectl's current context. With --keep it removes nothing at the end.
import { setTimeout as delay } from 'node:timers/promises';
import { type ClassClient, createClient } from 'slateplane-client';
import { kubectl, look, type Sight, TENANT, withGateway, withTenant } from './cluster.ts';

const TASKS = 50;
const PATIENCE_MS = 600_000;
const started = Date.now();

function say(line: string): void {
  console.log(`${String(Math.round((Date.now() - started) / 1000)).padStart(4)} s  ${line}`);
}

/** Tells each change of the tenant until `isOver`. */
async function watch(isOver: (sight: Sight) => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (let last = ''; ; await delay(1000)) {
    const sight = await look();
    const line = `  ${sight.phase} (${sight.reason}). Pods on the host: ${sight.pods}. Agents among them: ${sight.agents}.`;
    if (line !== last && sight.phase) say(line);
    last = line;
    if (await isOver(sight)) return;
    if (Date.now() > deadline) throw new Error(`This takes too long. See: kubectl describe tc -n ${TENANT.namespace}`);
  }
}

const isAsleep = ({ phase, pods }: Sight): boolean => phase === 'Sleeping' && pods === 0;

async function work(scans: ClassClient): Promise<void> {
  const run = Date.now().toString(36);
  const ids = Array.from({ length: TASKS }, (_, index) => `scan-${run}-${index + 1}`);
  const doneBefore = (await scans.counts('summarize')).counts.done;
  say(`Someone uploads ${TASKS} scans. Each is a task.`);
  await scans.batch(
    ids.map((id) => ({ operation: 'create_record' as const, id })),
    { atomic: true },
  );
  await watch(async () => {
    const { ready, held, done } = (await scans.counts('summarize')).counts;
    return ready + held === 0 && done > doneBefore;
  });

  const finished = new Map<string, number>();
  for (const id of ids) {
    const { events } = await scans.history(id);
    const write = events.find((event) => 'field' in event && event.field === 'summary');
    if (!write || !('by' in write)) throw new Error(`${id} has no summary.`);
    const who = `${String(write.value).replace(/^Read by |\.$/g, '')}, as ${write.by} (${write.strength})`;
    finished.set(who, (finished.get(who) ?? 0) + 1);
  }
  say(`All ${TASKS} are done, by ${finished.size} pods:`);
  for (const [who, count] of finished) say(`  ${count} by ${who}`);
}

async function main(): Promise<void> {
  say(`Making a queue and a tenant on the cluster "${await kubectl('config', 'current-context')}".`);
  await kubectl('apply', '-f', 'host.yaml');
  await watch(({ phase }) => phase === 'Ready' || phase === 'Sleeping');
  say('The team deploys its agents and an autoscaler, and goes home.');
  await withTenant((kubeconfig) => kubectl('--kubeconfig', kubeconfig, 'apply', '-f', 'agents.yaml'));
  await watch(isAsleep);

  const token = await kubectl('create', 'token', 'uploader', '-n', 'scans', '--audience=slateplane');
  await withGateway((url) => work(createClient({ url, token }).class('scans')));
  await watch(isAsleep);
  say('It is asleep again.');
  if (!process.argv.includes('--keep')) await kubectl('delete', '-f', 'host.yaml', '--wait=false');
}

await main().catch((error: Error) => {
  console.error(error.message);
  console.error('To remove what was made: kubectl delete -f examples/sleeping-team/host.yaml');
  process.exitCode = 1;
});
