import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { useWorld } from './world.ts';

const JOBS = {
  fields: {
    title: { type: 'string', mode: 'soft', search: true },
    rank: { type: 'integer', mode: 'versioned', index: true },
    needs: { type: 'array', mode: 'versioned' },
    approval: { type: 'string', mode: 'versioned', enum: ['yes', 'no'], reliesOn: ['rank'] },
    build: { type: 'task', priorityBy: 'rank', dependsOn: 'needs' },
    review: { type: 'task', after: ['build'] },
  },
  roles: {
    agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'] },
    lead: { identities: ['apikey:lead'], read: ['*'], manage: ['build'], delete: true },
  },
};
const world = useWorld({}, { jobs: JOBS });
const connect = (options = {}) => world.connect({ path: '/mcp/classes/jobs', ...options });
const creation = (id, values) => ({ operation: 'create_record', arguments: JSON.stringify({ id, values }) });

test("a class's tools plan, hand off, approve, cancel and delete", async () => {
  const [{ call }, lead] = await Promise.all([connect(), connect({ as: 'lead' })]);
  const calls = [creation('a', { rank: [1] }), creation('b', { rank: [9], needs: [['a']] })];
  expect((await call('batch', { calls, atomic: true })).results).toMatchObject([
    { ok: { id: 'a' } },
    { ok: { id: 'b' } },
  ]);
  expect((await call('count_tasks', { field: 'build' })).counts).toMatchObject({ ready: 1, blocked: 1 });

  const { id, version, record } = await call('claim_next', { field: 'build', fields: ['rank'] });
  const premises = [{ field: 'rank', version: record.fields.rank.version }];
  await call('release', { id, field: 'build', version, done: true, values: { approval: ['yes'] }, premises });
  const review = await call('claim', { id, field: 'review' });
  await call('release', { id, field: 'review', version: review.version, reopen: ['build'], values: { title: [] } });
  expect((await call('get_record', { id })).fields).toMatchObject({
    approval: { value: 'yes' },
    build: { state: 'ready' },
  });
  await call('write', { id, unset: ['rank'], premises });
  expect((await call('get_record', { id })).fields.approval).not.toHaveProperty('value');

  await lead.call('cancel', { id, field: 'build', version: 0, evidence: 'not needed' });
  expect((await call('claim', { id, field: 'build' })).error.code).toBe('CLOSED');
  expect(await lead.call('delete_record', { id })).toBeNull();
});

test("a class's tools find records by range, state and words, and follow from a list", async () => {
  const { call } = await connect();
  const titles = Array.from({ length: 30 }, (_, rank) => `Disk ${rank % 2 ? 'full' : 'slow'}`);
  await call('batch', {
    calls: titles.map((title, rank) => creation(`find-${rank}`, { title: [title], rank: [rank] })),
  });
  await call('claim', { id: 'find-3', field: 'build' });
  async function find(args) {
    const ranks = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await call('list_records', {
        prefix: 'find-',
        fields: ['rank'],
        max_characters: 2000,
        cursor,
        ...args,
      });
      ranks.push(...page.records.map(({ fields }) => fields.rank.value));
      cursor = page.next_cursor;
    }
    return ranks;
  }
  const below = (rank) => [{ field: 'rank', op: 'lt', value: String(rank) }];
  expect(await find({ order_by: '-rank' })).toEqual([...titles.keys()].reverse());
  expect(await find({ where: { build: ['held', 'done'] }, conditions: below(10) })).toEqual([3]);
  expect(await find({ conditions: [{ field: 'title', op: 'set', value: 'false' }] })).toEqual([]);
  expect((await find({ search: 'full' })).sort((a, b) => a - b)).toEqual([...titles.keys()].filter((rank) => rank % 2));

  let { history_cursor: cursor } = await call('list_records', { prefix: 'find-' });
  await call('batch', { calls: titles.map((_, rank) => creation(`later-${rank}`, {})) });
  const created = [];
  while (created.length < titles.length) {
    const page = await call('class_history', { cursor, wait: 20, max_characters: 1000 });
    expect(page.events.length).toBeLessThan(10);
    created.push(...page.events.map(({ id }) => id));
    cursor = page.next_cursor;
  }
  expect(created.sort()).toEqual(titles.map((_, rank) => `later-${rank}`).sort());
});

test('only a role that may cancel or delete has a destructive tool', async () => {
  const destructive = async (as) =>
    (await (await connect({ as })).client.listTools()).tools
      .filter(({ annotations }) => annotations.destructiveHint)
      .map(({ name }) => name);
  expect([await destructive('agent'), (await destructive('lead')).sort()]).toEqual([
    [],
    ['batch', 'cancel', 'delete_record'],
  ]);
});

test('a batch reads its calls as their tools do, and its answer keeps to the size', async () => {
  const { call } = await world.connect();
  const writes = [{ field: 'rank', value: '3', evidence: null }];
  const calls = Array.from({ length: 40 }, (_, id) => ({ operation: 'create_record', id: 100 + id, writes }));
  const answer = await call('batch', { class: 'jobs', calls });
  expect(answer.results.map(({ ok }) => ok.id)).toEqual(calls.map(({ id }) => String(id)));
  expect([answer.results[0].ok.fields.rank.value, answer.results[39].ok.omitted]).toEqual([3, true]);
  expect(JSON.stringify(answer).length).toBeLessThan(10_500);
});

test('a claim keeps its lease when its record is too large to come whole', async () => {
  await world.records('jobs').create('large', { title: 't'.repeat(50_000), rank: 77 });
  const { call } = await connect();
  const lease = await call('claim_next', { field: 'build', where: { rank: [77] }, fields: ['title'] });
  expect([lease.owner, lease.record.fields.title.omitted]).toEqual(['apikey:agent', true]);
});

test("a host's fence holds inside a batch, and the bridge frees what a batch claimed", async () => {
  await world.records('jobs').create('fenced');
  const { call } = await connect({ headers: { 'slateplane-fence': 'class=jobs&id=fenced&field=build&version=1' } });
  const write = { operation: 'write', arguments: '{"id":"fenced","values":{"title":["late"]}}' };
  expect((await call('batch', { calls: [write] })).results[0].error.code).toBe('LEASE_LOST');

  const bridge = await world.bridge(['--class', 'jobs']);
  await bridge.call('batch', { calls: [{ operation: 'claim', arguments: '{"id":"fenced","field":"build"}' }] });
  await bridge.client.close();
  const task = async () => (await world.records('jobs').get('fenced')).fields.build;
  await eventually(async () => expect(await task()).toMatchObject({ state: 'ready', attempts: 1, failures: 0 }));
});
