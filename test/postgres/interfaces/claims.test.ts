import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const jobs = (options = {}) => gateway.client(options).class('jobs');
const fieldsOf = async (id) => (await jobs().get(id)).fields;
const offline = () => Promise.reject(new TypeError('fetch failed'));

test.concurrent("withClaim keeps a lease past the field's own length, and marks the task done", async () => {
  await jobs().create('long');
  const result = await jobs().withClaim('long', 'quick run', async (claim) => {
    const expiry = async () => Date.parse((await claim.get()).fields['quick run'].expires_at);
    const first = await expiry();
    await eventually(async () => expect(await expiry()).toBeGreaterThan(first + 4000));
    await claim.update(({ fields }) => ({ count: (fields.count.value ?? 0) + 1 }));
    await claim.checkpoint('agent', { goal: 'g', progress: 'p' });
    return 'finished';
  });
  expect(result).toBe('finished');
  expect(await fieldsOf('long')).toMatchObject({ count: { value: 1 }, 'quick run': { done: true, attempts: 1 } });
  await expect(jobs().withClaim('long', 'quick run', vi.fn())).rejects.toMatchObject({ code: 'DONE' });
});

test.concurrent('a holder that cannot renew is aborted, and each of its late changes is fenced', async () => {
  await jobs().create('cut-off');
  let started = false;
  const cutOff = jobs({ fetch: (url, init) => (started && url.endsWith('/renew') ? offline() : fetch(url, init)) });
  let late = [];
  const job = async (claim) => {
    started = true;
    await once(claim.signal, 'abort');
    // The same owner, so only the fence's version tells the two apart.
    await eventually(() => jobs().claim('cut-off', 'run'));
    late = await Promise.allSettled([
      claim.write({ note: 'late' }),
      claim.update(() => ({ note: 'late' })),
      claim.checkpoint('agent', { goal: 'late', progress: 'late' }),
    ]);
  };
  await expect(cutOff.withClaim('cut-off', 'run', job, { lease_seconds: 4 })).rejects.toMatchObject({
    code: 'LEASE_LOST',
  });
  expect(late.map(({ reason }) => reason?.code)).toEqual(['LEASE_LOST', 'LEASE_LOST', 'LEASE_LOST']);
  expect(await fieldsOf('cut-off')).toMatchObject({
    note: { version: 0 },
    run: { done: false, owner: 'apikey:agent' },
  });
});

test.concurrent('a lease that is taken away aborts the signal at the next renewal', async () => {
  await jobs().create('taken');
  const running = jobs().withClaim('taken', 'quick run', async ({ version, signal }) => {
    await jobs().release('taken', 'quick run', version);
    await delay(60_000, undefined, { signal });
  });
  await expect(running).rejects.toMatchObject({ code: 'LEASE_LOST', status: 409 });
});

test('a task is set free by a job that throws, releases, is aborted, or is only a lock', async () => {
  await jobs().create('freed');
  await expect(jobs().withClaim('freed', 'run', () => Promise.reject(new Error('boom')))).rejects.toThrow('boom');
  await jobs().withClaim('freed', 'run', (claim) => claim.release());
  const stop = new AbortController();
  const aborted = jobs().withClaim('freed', 'run', () => stop.abort(new Error('shutting down')), {
    signal: stop.signal,
  });
  await expect(aborted).rejects.toThrow('shutting down');
  await jobs().withClaim('freed', 'run', (claim) => claim.write({ result: 'fenced' }), { done: false });
  expect((await fieldsOf('freed')).run).toMatchObject({ owner: null, done: false, attempts: 4 });
});

test('two pools do each task once, each within its concurrency', async () => {
  const ids = Array.from({ length: 20 }, (_, index) => `pool-${index + 10}`);
  await Promise.all(ids.map((id) => jobs().create(id, { note: 'pool' })));
  const [done, most] = [[], { a: 0, b: 0 }];
  function pool(worker) {
    let running = 0;
    const job = async (claim) => {
      most[worker] = Math.max(most[worker], ++running);
      await eventually(() => expect(Math.min(most.a, most.b)).toBeGreaterThanOrEqual(3), { interval: 5 });
      await claim.write({ result: worker });
      done.push(claim.id);
      running--;
    };
    return jobs({ worker }).work('run', job, { concurrency: 3, where: { note: 'pool' }, drain: true });
  }
  await Promise.all([pool('a'), pool('b')]);
  expect(most).toEqual({ a: 3, b: 3 });
  expect(done.sort()).toEqual(ids);
});

test('a failing job is reported, and tried up to max_attempts', async () => {
  await jobs().create('failing', { note: 'failing' });
  const [onError, error] = [vi.fn(), new Error('boom')];
  const options = { where: { note: 'failing' }, max_attempts: 2, retry_after_seconds: 0, drain: true, onError };
  await jobs().work('run', () => Promise.reject(error), options);
  expect(onError.mock.calls).toEqual([
    [error, 'failing'],
    [error, 'failing'],
  ]);
});

test('a pool outlasts an outage, takes a task that comes later, and lets it finish when stopped', async () => {
  let down = true;
  const flaky = jobs({ retries: 0, fetch: (url, init) => (down ? offline() : fetch(url, init)) });
  const [stop, onError] = [new AbortController(), vi.fn()];
  const job = async (claim) => {
    stop.abort();
    await claim.write({ result: `aborted: ${claim.signal.aborted}` });
  };
  const pool = flaky.work('run', job, { concurrency: 2, where: { note: 'later' }, signal: stop.signal, onError });
  await eventually(() => expect(onError).toHaveBeenCalledWith(expect.objectContaining({ code: 'UNREACHABLE' })));
  down = false;
  await jobs().create('later', { note: 'later' });
  await pool;
  expect(await fieldsOf('later')).toMatchObject({ result: { value: 'aborted: false' }, run: { done: true } });
});

test('a pool that may not claim ends with the refusal', async () => {
  const pool = jobs({ token: gateway.keys.viewer }).work('run', vi.fn(), { concurrency: 3 });
  await expect(pool).rejects.toMatchObject({ code: 'FORBIDDEN' });
  await expect(jobs().work('rnu', vi.fn())).rejects.toMatchObject({ code: 'UNKNOWN_FIELD' });
});
