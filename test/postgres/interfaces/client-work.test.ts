import { expect, test, vi } from 'vitest';
import { UNSET } from '../../../clients/typescript/src/index.ts';
import { eventually } from '../../support/eventually.ts';
import { useGateway, WORK_FILE } from './fixture.ts';

const gateway = useGateway({}, WORK_FILE);
const tickets = (options = {}) => gateway.client(options).class('tickets');
const fieldsOf = async (id) => (await tickets().get(id)).fields;

const refused = new Error('connect ECONNREFUSED');
const unreadable = {
  get message() {
    throw new Error('not even this');
  },
};

test.each(
  [
    [new TypeError('boom'), 'TypeError: boom'],
    ['a\0b\ud800', 'a\ufffdb\ufffd'],
    [{ status: 500 }, '{"status":500}'],
    [new Error(''), 'The job failed.'],
    [unreadable, 'The job failed.'],
    [new Error('😀'.repeat(9000)), '😀'.repeat(1000)],
    [new TypeError('fetch failed', { cause: new AggregateError([refused, new Error('other')]) }), refused.message],
    [new Error('a'.repeat(9000), { cause: new Error('b'.repeat(9000), { cause: 'root' }) }), 'root'],
  ].map(([thrown, cause]) => [() => thrown, cause]),
)('the cause of whatever a job throws ends its failure, case %#', async (thrown, cause) => {
  const { id } = await tickets().create(crypto.randomUUID());
  const caught = await tickets()
    .withClaim(id, 'draft', () => Promise.reject(thrown()))
    .catch((error) => error);
  expect(caught === thrown()).toBe(true);
  const { draft } = await fieldsOf(id);
  expect([draft.state, draft.failures, draft.last_error.split('\n').at(-1)]).toEqual(['delayed', 1, cause]);
});

test('a job that its caller stops has not failed', async () => {
  await tickets().create('stopped');
  const stop = new AbortController();
  await expect(tickets().withClaim('stopped', 'draft', () => stop.abort(), { signal: stop.signal })).rejects.toThrow();
  expect((await fieldsOf('stopped')).draft).toMatchObject({ state: 'ready', failures: 0 });
});

test("a pool leaves the delay to the task's backoff, and stops at its maxAttempts", async () => {
  await Promise.all(['slow', 'fast'].map((group) => tickets().create(group, { group })));
  const fail = (group, more = {}) =>
    tickets().work('draft', () => Promise.reject(new Error('no')), {
      where: { group },
      drain: true,
      onError() {},
      ...more,
    });
  await fail('slow');
  expect(Date.parse((await fieldsOf('slow')).draft.available_at) - Date.now()).toBeGreaterThan(3_000_000);
  await fail('fast', { retry_after_seconds: 0 });
  expect((await fieldsOf('fast')).draft).toMatchObject({
    state: 'failed',
    failures: 2,
    last_error: expect.stringMatching(/client-work.test.ts.*\nno$/),
  });
  await expect(tickets().claim('fast', 'draft')).rejects.toMatchObject({
    code: 'CLOSED',
    details: { state: 'failed' },
  });
  await tickets().reopen('fast', 'draft');
  expect((await fieldsOf('fast')).draft).toMatchObject({ state: 'ready', failures: 0 });
});

test('a hand-off is one call, and one that is refused leaves the task held', async () => {
  await tickets().create('handed', { answer: 'first' });
  await tickets().withClaim('handed', 'draft', () => {});
  await tickets().withClaim('handed', 'check', async (claim) => {
    const blind = claim.release({ writes: { answer: UNSET, log: 'blind' }, reopen: ['draft'] });
    await expect(blind).rejects.toMatchObject({ code: 'CONFLICT' });
    const { fields } = await claim.get();
    expect(fields).toMatchObject({ check: { state: 'held' }, draft: { state: 'done' } });
    const unset = { field: 'answer', unset: true, expected_version: fields.answer.version };
    await claim.release({ writes: [unset, { field: 'log', value: 'again' }], reopen: ['draft'], evidence: 'rude' });
  });
  const fields = await fieldsOf('handed');
  expect(fields).toMatchObject({
    log: { entries: [{ value: 'again', evidence: 'rude' }] },
    draft: { state: 'ready' },
    check: { state: 'blocked', waiting_for: [{ task: 'draft' }] },
  });
  expect(fields.answer).not.toHaveProperty('value');
});

test('a holder is told of a cancellation, and the record can then be deleted', async () => {
  await tickets().create('dropped');
  const running = tickets().withClaim('dropped', 'draft', async (claim) => {
    await expect(tickets().delete('dropped')).rejects.toMatchObject({ code: 'HELD' });
    await tickets().cancel('dropped', 'draft', { evidence: 'duplicate' });
    await claim.write({ log: 'late' });
  });
  await expect(running).rejects.toMatchObject({
    code: 'LEASE_LOST',
    details: { state: 'cancelled', evidence: 'duplicate' },
  });
  expect((await tickets().counts('draft')).counts.cancelled).toBe(1);
  await tickets().delete('dropped');
  await expect(tickets().get('dropped')).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

test('a draining pool keeps all its workers for what a running job unblocks', async () => {
  await tickets().create('root', { group: 'tree' });
  for (const id of ['left', 'right']) await tickets().create(id, { group: 'tree', subject: id, needs: ['root'] });
  const started = [];
  async function job({ id, record }) {
    started.push(record.fields.subject.value);
    if (id !== 'root') await eventually(() => expect(started).toHaveLength(3), { interval: 5 });
  }
  const onError = vi.fn();
  await tickets().work('draft', job, {
    where: { group: 'tree' },
    fields: ['subject'],
    concurrency: 2,
    drain: true,
    onError,
  });
  expect([started.sort(), onError.mock.calls]).toEqual([['left', 'right', undefined], []]);
});

test('tasks that arrive as a pool stops are set free', async () => {
  await Promise.all(['late-1', 'late-2'].map((id) => tickets().create(id, { group: 'late' })));
  const [stop, job] = [new AbortController(), vi.fn()];
  function stopDuringClaim(url, init) {
    if (url.endsWith('/claim-next')) stop.abort();
    return fetch(url, { ...init, signal: undefined });
  }
  await tickets({ fetch: stopDuringClaim }).work('draft', job, {
    where: { group: 'late' },
    concurrency: 2,
    signal: stop.signal,
  });
  expect(job).not.toHaveBeenCalled();
  expect((await fieldsOf('late-2')).draft).toMatchObject({ state: 'ready', attempts: 0, failures: 0 });
});

test('a batch gives each call its result, and an atomic one is whole or absent', async () => {
  const create = (id) => ({ operation: 'create_record', id, writes: { group: id }, evidence: 'planned' });
  const [made, again, claimed] = await tickets().batch([
    create('batched'),
    create('batched'),
    { operation: 'claim_next', field: 'draft', where: { group: ['batched', 'other'] } },
  ]);
  expect(made.ok.fields.group).toMatchObject({ value: 'batched', evidence: 'planned' });
  expect(again.error).toMatchObject({ name: 'SlateplaneError', code: 'ALREADY_EXISTS', status: 409 });
  expect(claimed.ok.id).toBe('batched');

  const atomic = tickets().batch([create('absent'), create('batched')], { atomic: true });
  await expect(atomic).rejects.toMatchObject({ code: 'ALREADY_EXISTS', details: { index: 1 } });
  await expect(tickets().get('absent')).rejects.toMatchObject({ code: 'NOT_FOUND' });
});

test('a pool stores what each job returns, and a result that is refused is the failure of its task', async () => {
  const group = 'into';
  const ids = ['fresh', 'redone', 'edited', 'mistyped', 'silent'];
  for (const id of ids) await tickets().create(id, { group, ...(id === 'redone' && { answer: 'earlier' }) });
  async function job({ id }) {
    if (id === 'edited') await tickets().write(id, { answer: 'by a person' });
    if (id === 'silent') return undefined;
    return id === 'mistyped' ? 7 : `for ${id}`;
  }
  const options = { where: { group }, concurrency: 3, drain: true, onError: () => {} };
  await expect(tickets().work('draft', job, { ...options, into: 'anser' })).rejects.toThrow('not a field that you may');
  await tickets().work('draft', job, { ...options, into: 'answer' });
  const outcomes = (await Promise.all(ids.map(fieldsOf))).map(({ answer, draft }) => [
    answer.value,
    draft.state,
    draft.attempts,
  ]);
  expect(outcomes).toEqual([
    ['for fresh', 'done', 1],
    ['for redone', 'done', 1],
    ['by a person', 'delayed', 1],
    [undefined, 'delayed', 1],
    [undefined, 'done', 1],
  ]);
  expect((await fieldsOf('mistyped')).draft.last_error).toContain('must be of type string');
});
