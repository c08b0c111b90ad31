// Work is counted in rows and in bytes of the log, which a busy machine does not change.
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { connect } from '../../../shared/store/database.ts';
import { classOf, serveGateway, startGateway } from '../../support/gateway.ts';

const roles = { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'] } };
const CLASSES = [
  classOf('plans', {
    fields: { needs: { type: 'array', mode: 'soft' }, run: { type: 'task', dependsOn: 'needs' } },
    roles,
  }),
  classOf('texts', { fields: { text: { type: 'string', mode: 'soft', search: true } }, roles }),
];
const named = (prefix: string, length: number) => Array.from({ length }, (_, index) => `${prefix}${index}`);
let [store, session, gateway, plans, texts] = [];

beforeAll(async () => {
  store = await startGateway(inject('postgresUrl'));
  await store.apply(...CLASSES);
  session = connect(store.databaseUrl, { poolSize: 1, timeoutSeconds: 0 });
  gateway = await serveGateway({ database: session });
  const client = createClient({ url: gateway.url, token: await store.key('agent'), timeoutMs: 120_000 });
  [plans, texts] = [client.class('plans'), client.class('texts')];
});

afterAll(async () => {
  await gateway.stop();
  await session.end();
  await store.stop();
});

/** By how much a sum over the tables' statistics grows. */
async function growthOf(sum: string, work: () => Promise<unknown>) {
  async function read() {
    await session`select pg_stat_force_next_flush()`;
    return (await session.unsafe(`select sum(${sum})::float8 as total from pg_stat_user_tables`))[0].total;
  }
  const before = await read();
  await work();
  return (await read()) - before;
}

test('a task with many dependencies costs each of them no more than one with few', async () => {
  async function lookUpsForEach(count: number) {
    const ids = named(`of-${count}-`, count);
    await Promise.all(ids.map((id) => plans.create(id)));
    await plans.create(`last-${count}`, { needs: ids });
    const finish = async (id: string) =>
      plans.release(id, 'run', (await plans.claim(id, 'run')).version, { done: true });
    const state = async () => (await plans.get(`last-${count}`)).fields.run.state;
    const lookUps = await growthOf('idx_scan', async () => {
      for (const id of ids.slice(0, -1)) await finish(id);
    });
    expect(await state()).toBe('blocked');
    await finish(ids.at(-1));
    expect((await plans.claimMany('run', 5)).map(({ id }) => id)).toEqual([`last-${count}`]);
    return lookUps / count;
  }
  expect(await lookUpsForEach(300)).toBeLessThan(1.5 * (await lookUpsForEach(30)));
}, 300_000);

test('a list of tasks with a thousand dependencies each has shorter pages, and misses none', async () => {
  const ids = named('wide', 25);
  for (const id of ids) await plans.create(id, { needs: named('absent', 1000) });
  expect((await plans.list({ prefix: 'wide' })).records.length).toBeLessThan(ids.length);
  expect((await plans.snapshot({ prefix: 'wide' })).records.map(({ id }) => id)).toEqual(ids.toSorted());
}, 300_000);

test('adding a word to a long text changes the entry of that word alone', async () => {
  const text = named('word', 5000).join(' ');
  await texts.create('long', { text });
  const rows = await growthOf('n_tup_ins + n_tup_upd + n_tup_del', () =>
    texts.write('long', { text: `${text} zebra` }),
  );
  expect(rows).toBeLessThan(10);
  const found = async (search: string) => (await texts.list({ search })).records.map(({ id }) => id);
  expect(await found('"word4999 zebra"')).toEqual(['long']);
  await texts.write('long', { text: 'zebra word7' });
  expect([await found('word8'), await found('"zebra word7"'), await found('"word7 zebra"')]).toEqual([
    [],
    ['long'],
    [],
  ]);
}, 300_000);

test('a phrase is found among its own words, repeated a hundred thousand times', async () => {
  await texts.create('zeros', { text: `${'0,'.repeat(100_000)}1` });
  const found = async (search: string) => (await texts.list({ search, fields: [] })).records.map(({ id }) => id);
  expect([await found('0.0.0.0'), await found('0.0.0.1'), await found('0.1.0')]).toEqual([['zeros'], ['zeros'], []]);
}, 300_000);
