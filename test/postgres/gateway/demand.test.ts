import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { claimableQueues } from '../../../controller/tenants/sleep/claimable.ts';
import { tasksReadyApi } from '../../../controller/tenants/sleep/tasks-ready-metric.ts';
import { createLogger } from '../../../shared/log.ts';
import { listClasses } from '../../../shared/store/classes/classes.ts';
import { countTasks, haveClaimableTasks, secondsSinceWork } from '../../../shared/store/queue/demand.ts';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway, type TestGateway } from '../../support/gateway.ts';

const NAMES = ['stages', 'lapses', 'expiry', 'history', 'counted'];
let gateway: TestGateway;

beforeAll(async () => {
  gateway = await startGateway(inject('postgresUrl'));
  const fields = { note: { type: 'append' }, fix: { type: 'task' }, review: { type: 'task', after: ['fix'] } };
  const roles = {
    all: { identities: ['apikey:*'], read: ['*'], write: ['*'], claim: ['*'] },
    team: { identities: ['tenant:team/dev/agents/*'], read: ['*'], claim: ['fix'] },
  };
  const ttlOf = (name) => (name === 'expiry' ? { ttl: { after: '2s' } } : {});
  const limited = {
    team: { type: 'string', mode: 'soft', immutable: true },
    fix: { type: 'task', groupBy: 'team', groupLimits: { concurrency: 1 } },
  };
  await gateway.apply(
    ...NAMES.map((name) => classOf(name, { fields, roles, ...ttlOf(name) })),
    classOf('limited', { fields: limited, roles: { ...roles, all: { ...roles.all, manage: ['*'] } } }),
    classOf('owned', { fields: limited, roles: { ...roles, team: { ...roles.team, records: { team: '$tenant' } } } }),
  );
});
afterAll(() => gateway.stop());

async function open(name: string) {
  const { key } = (await listClasses(gateway.database)).find((stored) => stored.name === name);
  async function post(path: string, body = {}, as = 'ours') {
    const answer = await gateway.as(as).post(`/v1/classes/${name}/records${path}`, body);
    expect(answer.error).toBeUndefined();
    return answer.body;
  }
  return {
    post,
    ready: () =>
      haveClaimableTasks(
        gateway.database,
        ['fix', 'review'].map((field) => ({ class: key, field })),
      ),
    since: (prefix: string, seconds = 600) =>
      secondsSinceWork(gateway.database, { class: key, field: 'fix', prefix, seconds }),
  };
}

test('a task is ready unless it is blocked, held or done', async () => {
  const { post, ready } = await open('stages');
  expect(await ready()).toEqual([false, false]);
  await post('', { id: 'a' });
  expect(await ready()).toEqual([true, false]);
  const { version } = await post('/a/tasks/fix/claim');
  expect(await ready()).toEqual([false, false]);
  await post('/a/tasks/fix/release', { version, done: true });
  expect(await ready()).toEqual([false, true]);
});

test('a task whose lease lapses turns ready though nobody asks the gateway', async () => {
  const { post, ready } = await open('lapses');
  await post('', { id: 'a' });
  await post('/a/tasks/fix/claim', { lease_seconds: 1 });
  await eventually(async () => expect(await ready()).toEqual([true, false]));
});

test('the task of an expired record is not ready, though no sweep has run', async () => {
  const { post, ready } = await open('expiry');
  await post('', { id: 'a' });
  await eventually(async () => expect(await ready()).toEqual([false, false]));
});

test("work counts while it is ready or the asker holds it, and afterwards from its last claim or the asker's release", async () => {
  const { post, since } = await open('history');
  expect(await since('apikey:ours')).toBeNull();
  await post('', { id: 'a' });
  expect(await since('apikey:ours')).toBe(0);

  const { version } = await post('/a/tasks/fix/claim');
  await eventually(async () => expect(await since('apikey:theirs')).toBeGreaterThan(1));
  expect([await since('apikey:ours', 1), await since('apikey:theirs', 1)]).toEqual([0, null]);

  await post('/a/tasks/fix/release', { version, done: true });
  const [ours, theirs] = [await since('apikey:ours'), await since('apikey:theirs')];
  expect(ours).toBeGreaterThan(0);
  expect(theirs - ours).toBeGreaterThan(1);
});

test('the metric counts what a tenant may claim, and tells another tenant nothing', async () => {
  const { post } = await open('counted');
  for (const id of ['a', 'b', 'c']) await post('', { id });
  await post('/a/tasks/fix/claim');
  const api = tasksReadyApi(gateway.database, createLogger({ level: 'silent' }));
  const read = (name: string, resource = 'slateplane_tasks_ready') =>
    api.list({ tenant: { namespace: 'team', name }, resource, labelSelector: { matchLabels: { class: 'counted' } } });
  expect((await read('dev')).items).toMatchObject([{ metricLabels: { class: 'counted', task: 'fix' }, value: '2' }]);
  expect((await read('dev', 'slateplane_tasks_active')).items).toMatchObject([{ value: '3' }]);
  expect((await read('other')).items).toEqual([]);
  expect(await read('dev', 'other_metric')).toBeUndefined();
});

test('tasks that a limit or a pause holds back wake no tenant, and add no agent', async () => {
  const { post, ready } = await open('limited');
  async function demand() {
    const api = tasksReadyApi(gateway.database, createLogger({ level: 'silent' }));
    const asked = { tenant: { namespace: 'team', name: 'dev' }, labelSelector: { matchLabels: { class: 'limited' } } };
    const { items } = await api.list({ ...asked, resource: 'slateplane_tasks_active' });
    return [(await ready())[0], items[0].value];
  }
  for (const id of ['a', 'b', 'c']) await post('', { id });
  expect(await demand()).toEqual([true, '1']);
  const { version } = await post('/a/tasks/fix/claim');
  expect(await demand()).toEqual([false, '1']);
  await post('/a/tasks/fix/renew', { version, lease_seconds: 0.000001 });
  expect(await demand()).toEqual([true, '1']);
  await gateway.as('ours').post('/v1/classes/limited/tasks/fix/pause');
  expect(await demand()).toEqual([false, '0']);
});

test('a tenant wakes on, and counts, only the tasks of records on which its role holds', async () => {
  const { post } = await open('owned');
  const tenant = { namespace: 'team', name: 'dev' };
  async function demand() {
    const { stored } = claimableQueues(await listClasses(gateway.database), tenant).find(
      (one) => one.class === 'owned',
    );
    const since = await secondsSinceWork(gateway.database, { ...stored, prefix: 'tenant:team/dev/', seconds: 600 });
    const { counts } = await countTasks(gateway.database, stored);
    return [...(await haveClaimableTasks(gateway.database, [stored])), since, counts];
  }
  const create = (id, value) => post('', { id, writes: [{ field: 'team', value }] });
  await create('a', 'team/other');
  await create('b', 'team/other');
  await post('/a/tasks/fix/claim');
  expect(await demand()).toEqual([false, null, {}]);
  await create('c', 'team/dev');
  expect(await demand()).toEqual([true, 0, { ready: 1 }]);
  await create('d', 'team/dev');
  await post('/c/tasks/fix/claim');
  expect(await demand()).toEqual([false, expect.any(Number), { ready: 1, held: 1 }]);
});
