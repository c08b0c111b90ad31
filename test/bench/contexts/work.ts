import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from '../../../shared/store/database.ts';
import { runCli } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { startPostgres } from '../../support/postgres.ts';
import { freePort } from '../../support/programs.ts';
import { releasedBuild } from '../../support/releases.ts';
import { median, percentile, report, rounded, sideBySide } from '../support/figures.ts';
import { drive, openConnection, rateOf } from '../support/load.ts';
import { spawnServer } from '../support/spawn-server.ts';
import { CLASS, startSite, versionedWrite } from './site.ts';

export const PLAIN = { note: { type: 'string', mode: 'versioned' }, work: { type: 'task', lease: '1h' } };
const SCHEDULED = {
  ...PLAIN,
  priority: { type: 'integer', mode: 'soft' },
  needs: { type: 'array', mode: 'soft' },
  work: { ...PLAIN.work, priorityBy: 'priority', dependsOn: 'needs', maxAttempts: 3 },
};
export const CLAIM_NEXT = `${CLASS}/tasks/work/claim-next`;

/** A Postgres and a gateway, set up by the commands of `build` alone, so that it may be an earlier release. */
export async function startBuild(build: string, fields: object, variables = {}, spec = {}) {
  const postgres = await startPostgres({ fsync: true, settings: { shared_buffers: '2GB', max_wal_size: '8GB' } });
  const env = { DATABASE_URL: postgres.url, ...variables };
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-bench-'));
  const roles = { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'] } };
  const object = { apiVersion: 'kslate.dev/v1alpha1', kind: 'SharedContext', metadata: { name: 'jobs' } };
  const policy = join(folder, 'jobs.json');
  writeFileSync(policy, JSON.stringify({ ...object, spec: { fields, roles, ...spec } }));
  const key = (await runCli(['key', 'create', 'agent'], { env, build })).stdout.trim();
  const port = await freePort();
  const flags = [`--port=${port}`, `--policy=${policy}`, ...(build === projectRoot ? [] : ['--rate-limit=0'])];
  const args = [join(build, 'dist/cli/main.js'), 'serve', ...flags];
  const server = await spawnServer(process.execPath, args, `http://127.0.0.1:${port}`, env);
  return {
    databaseUrl: postgres.url,
    policy,
    url: server.url,
    key,
    open: () => openConnection(server.url, { authorization: `Bearer ${key}` }),
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      await postgres.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

export type Build = Awaited<ReturnType<typeof startBuild>>;

export async function plainWrites() {
  const [records, clients] = [4000, 16];
  await using today = await startBuild(projectRoot, PLAIN);
  await using released = await startBuild(await releasedBuild(), PLAIN);
  const creation = (prefix: string) => {
    let made = 0;
    return (connection) => connection.send('POST', `${CLASS}/records`, { id: prefix + made++ });
  };
  for (const { open } of [today, released]) {
    const [connection, create] = [await open(), creation('r')];
    for (let n = 0; n < records; n++) await create(connection);
    connection.close();
  }
  const steps = {
    'Versioned writes': () => versionedWrite({ records }, clients),
    Creations: () => creation('new'),
    'Pairs of claim-next and release': () => async (connection) => {
      const { id, version } = JSON.parse(await connection.send('POST', CLAIM_NEXT));
      await connection.send('POST', `${CLASS}/records/${id}/tasks/work/release`, { version, done: true });
    },
  };
  for (const [what, newStep] of Object.entries(steps)) {
    const rate = ({ open }: Build) => rateOf({ open, clients, step: newStep(), during: 1000 });
    const ratio = await sideBySide(rate(today), rate(released));
    const measure = `${what} in a class without rules, against the release`;
    report({ measure, target: { atLeast: 0.95 }, ...ratio('a second') });
  }
}

/**
 * The rows that the gateway would leave, without their history: 3,000 ready tasks, spread evenly, each of which
 * depends on one that is done. The rest are done, failed, or blocked by a failed one, in equal shares.
 */
async function seedQueue({ databaseUrl }: Build, count: number) {
  const database = connect(databaseUrl, { poolSize: 1, timeoutSeconds: 0 });
  await database.unsafe(`
    set session_replication_role = replica;
    create temporary table seed as
    select n as key, (select key from slateplane.classes) as class_key, 'r' || n as id, n * 7919 % 100 as priority,
      case when n > 3 and n % ${Math.floor(count / 3000)} = 0 then 'ready'
           else (array['blocked', 'done', 'failed'])[n % 3 + 1] end as stage
    from generate_series(1::bigint, ${count}) n;
    create temporary view needs as
    select *, case stage when 'ready' then 'r1' else 'r2' end as need from seed where stage in ('ready', 'blocked');
    insert into slateplane.records (key, class_key, id, archives, created_at) overriding system value
    select key, class_key, id, false, now() from seed;
    insert into slateplane.slots (record_key, version, at, class_key, slot, id, digest, body)
    select key, 1, now(), class_key, 'value:priority', id, priority::text, '{"value":' || priority || '}' from seed
    union all
    select key, 2, now(), class_key, 'value:needs', id, '["' || need || '"]', '{"value":["' || need || '"]}' from needs;
    insert into slateplane.dependencies select key, class_key, 'value:needs', need from needs;
    insert into slateplane.tasks (record_key, class_key, field, rank, done, stopped)
    select key, class_key, 'work', -priority, stage = 'done', nullif(nullif(stage, 'ready'), 'done') from seed`);
  await database`vacuum analyze`;
  await database`checkpoint`;
  await database.end();
}

export const claimLatency =
  ({ open }: Build) =>
  async () => {
    const connection = await open();
    const samples = [];
    for (let call = 0; call < 300; call++) {
      const before = performance.now();
      JSON.parse(await connection.send('POST', CLAIM_NEXT));
      samples.push(performance.now() - before);
    }
    connection.close();
    return median(samples);
  };

export async function queueScale() {
  await using small = await startBuild(projectRoot, SCHEDULED);
  await using large = await startBuild(projectRoot, SCHEDULED);
  await Promise.all([seedQueue(small, 10_000), seedQueue(large, 1_000_000)]);
  const ratio = await sideBySide(claimLatency(large), claimLatency(small));
  const measure = 'Latency of claim-next with priorities and dependencies at 1,000,000 records against 10,000';
  report({ measure, target: { atMost: 1.5 }, ...ratio('ms') });
}

export async function fanOut() {
  const dependants = 10_000;
  await using site = await startBuild(projectRoot, SCHEDULED);
  const planner = await site.open();
  const post = async (path: string, body?: object) => JSON.parse(await planner.send('POST', CLASS + path, body));
  await post('/records', { id: 'root' });
  for (let start = 0; start < dependants; start += 50) {
    const writes = [{ field: 'needs', value: ['root'] }];
    const calls = Array.from({ length: 50 }, (_, n) => ({ operation: 'create_record', id: `r${start + n}`, writes }));
    await post('/batch', { atomic: true, calls });
  }
  const { version } = await post('/records/root/tasks/work/claim');

  // The other callers write to the very records that are being unblocked.
  const writers = { open: site.open, clients: 2, step: versionedWrite({ records: dependants }, 2) };
  await drive(writers);
  const calm = (await drive(writers)).latencies;
  const started = performance.now();
  async function finishRoot() {
    await post('/records/root/tasks/work/release', { version, done: true });
    const counts = async () => JSON.parse(await planner.send('GET', `${CLASS}/tasks/work`)).counts;
    while ((await counts()).ready < dependants);
  }
  const { latencies } = await drive({ ...writers, during: finishRoot });
  const seconds = (performance.now() - started) / 1000;
  planner.close();
  const summary = (samples: number[]) =>
    `median ${rounded(median(samples))}, p99 ${rounded(percentile(samples, 0.99))}`;
  report({
    measure: 'The slowest write to a dependant while a task with 10,000 of them is finished',
    value: percentile(latencies, 1),
    unit: 'ms',
    target: { atMost: 100 },
    detail: `${summary(latencies)}, against ${summary(calm)} before; all were ready in ${rounded(seconds)} s`,
  });
}

/** As when a whole fleet of workers has died. The leases are given by the gateway, and are then made to have run out. */
export async function lapsedLeases() {
  const count = 100_000;
  await using site = await startSite(count);
  async function secondsToClaimAll() {
    const started = performance.now();
    const connections = await Promise.all(Array.from({ length: 4 }, site.open));
    const claimed = await Promise.all(
      connections.map(async ({ send, close }) => {
        for (let own = 0; ; ) {
          const { claims } = JSON.parse(await send('POST', CLAIM_NEXT, { limit: 100 }));
          own += claims.length;
          if (claims.length > 0) continue;
          close();
          return own;
        }
      }),
    );
    const total = claimed.reduce((sum, own) => sum + own);
    if (total !== count) throw new Error(`${total} of ${count} tasks were handed out.`);
    return (performance.now() - started) / 1000;
  }
  const first = await secondsToClaimAll();
  await site.database`update slateplane.tasks set lease_until = now(), due_at = now(), asked_until = now()`;
  await site.database`vacuum analyze`;
  const again = await secondsToClaimAll();
  report({
    measure: 'The time to hand out 100,000 lapsed leases again, against that for new tasks',
    value: again / first,
    unit: 'times',
    detail: `${rounded(again)} against ${rounded(first)} s`,
  });
}
