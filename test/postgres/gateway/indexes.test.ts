import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { connect, type Database } from '../../../shared/store/database.ts';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { serveGateway, startGateway, type TestGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { JOBS, seedRecords } from '../../support/seed-records.ts';
import { set } from '../records/support/deployments.ts';

const RECORDS = 10_000;
let store: TestGateway;
let session: Database;
let gateway: Awaited<ReturnType<typeof serveGateway>>;
let agent: ReturnType<typeof httpCaller>;
let made = 0;

const claimNext = (...where: string[]) => agent.post('/tasks/work/claim-next', { where });
const CALLS = {
  get: () => agent.get('/records/r7777'),
  history: () => agent.get('/records/r7777/history'),
  'the feed from its start': () => agent.get('/history?limit=20'),
  'the feed from now': () => agent.get('/history?cursor=now&wait=0.3'),
  write: () => agent.patch('/records/r7777', set('log', 1)),
  create: () => agent.post('/records', { id: `new${made++}`, ...set('status', 'open') }),
  'a list by prefix': () => agent.get('/records?prefix=r77&limit=5'),
  'a common where': () => agent.get('/records?where=status:open&limit=5'),
  'a common and a rare where': () => agent.get('/records?where=status:open&where=batch:777'),
  'a where that nothing matches': () => agent.get('/records?where=status:open&where=note:none'),
  'an empty archive': () => agent.get('/records?archived=true'),
  'claim-next behind done and held tasks': () => claimNext(),
  'claim-next with a common where': () => claimNext('status:open'),
  'claim-next with a rare where': () => claimNext('status:open', 'batch:999'),
  'claim-next after a lapse': async () => {
    const { body } = await claimNext();
    await agent.post(`/records/${body?.id}/tasks/work/renew`, { version: body?.version ?? 0, lease_seconds: 0.000001 });
    return claimNext();
  },
  'a sweep of two records': async () => {
    for (const archives of [true, false]) {
      await agent.post('/records', { id: `new${made++}`, ...set('status', 'open') });
      await session`
      update slateplane.records set expires_at = now(), archives = ${archives}
      where key = (select max(key) from slateplane.records)`;
    }
    await sweep(session);
  },
};

/** Rows and index entries that the gateway's one connection has read so far. */
/** Each transaction of a sweep reads the list of migrations, which does not grow with the data. */
async function rowsRead() {
  await session`select pg_stat_force_next_flush()`;
  const [{ rows }] = await session`
    select (select sum(seq_tup_read) from pg_stat_user_tables where relname <> 'migrations') + (select sum(idx_tup_read) from pg_stat_user_indexes) as rows`;
  return Number(rows);
}

beforeAll(async () => {
  store = await startGateway(inject('postgresUrl'));
  await store.apply(JOBS);
  session = connect(store.databaseUrl, { poolSize: 1, timeoutSeconds: 0 });
  gateway = await serveGateway({ database: session });
  agent = httpCaller(`${gateway.url}/v1/classes/jobs`, store.key('agent'));
  await seedRecords(session, { count: RECORDS });
  await session`update slateplane.tasks set done = true where record_key <= ${RECORDS * 0.4}::int`;
  await session`
    update slateplane.tasks set owner = 'other', lease_until = now() + '1h', due_at = now() + '1h'
    where not done and record_key <= ${RECORDS * 0.8}::int`;
  await sweep(session);
});

afterAll(async () => {
  await gateway.stop();
  await session.end();
  await store.stop();
});

describe.each(['none', 'current'])('among 10,000 records, with %s statistics', (statistics) => {
  beforeAll(async () => {
    await session`vacuum analyze`;
    if (statistics === 'none')
      await session`delete from pg_statistic where starelid in (select relid from pg_stat_user_tables)`;
    await session`discard plans`;
  });

  test.each(Object.keys(CALLS))('%s reads few rows', async (name) => {
    const before = await rowsRead();
    expect((await CALLS[name]())?.error).toBeUndefined();
    const read = (await rowsRead()) - before;
    expect(read).toBeGreaterThan(0);
    expect(read).toBeLessThan(400);
  });
});

test('claim-next walks past expired records once, however far behind the sweep is', async () => {
  await session`update slateplane.records set expires_at = now() where key <= ${RECORDS * 0.9}::int`;
  expect((await claimNext()).body.id).toBe(`r${RECORDS * 0.9}`);
  await session`vacuum slateplane.tasks`;
  const before = await rowsRead();
  await claimNext();
  expect((await rowsRead()) - before).toBeLessThan(600);
});

test('plans that were made in a new database do not walk the backlog once there is one', async ({ onTestFinished }) => {
  const fresh = await startGateway(inject('postgresUrl'));
  await fresh.apply(JOBS);
  const database = connect(fresh.databaseUrl, { poolSize: 1, timeoutSeconds: 0 });
  const served = await serveGateway({ database });
  onTestFinished(() =>
    served
      .stop()
      .then(() => database.end())
      .then(fresh.stop),
  );
  await database`alter table slateplane.tasks set (autovacuum_enabled = off)`;
  const caller = httpCaller(`${served.url}/v1/classes/jobs`, fresh.key('agent'));
  async function poll() {
    await caller.get('/tasks/work');
    return (await caller.post('/tasks/work/claim-next', {})).body;
  }
  await poll();
  for (let batch = 0; batch < 4; batch++) {
    const calls = Array.from({ length: 250 }, (_, n) => ({ operation: 'create_record', id: `${batch}-${n}` }));
    await caller.post('/batch', { calls });
  }
  async function tasksRead() {
    await database`select pg_stat_force_next_flush()`;
    const [{ rows }] =
      await database`select sum(idx_tup_read) as rows from pg_stat_user_indexes where relname = 'tasks'`;
    return Number(rows);
  }
  const before = await tasksRead();
  expect((await poll()).id).toBe('0-0');
  expect((await tasksRead()) - before).toBeLessThan(100);
});
