import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { createClient, SlateplaneError } from '../../../clients/typescript/src/index.ts';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway } from '../../support/gateway.ts';
import { freePort } from '../../support/programs.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const jobs = (options = {}) => gateway.client(options).class('jobs');
const codeOf = (promise) =>
  promise.then(
    () => 'OK',
    (error) => error.code,
  );

test('each route has a method', async () => {
  const records = jobs({ worker: 'w1' });
  expect(await gateway.client().whoami()).toMatchObject({ identity: 'apikey:agent', roles: { jobs: ['agent'] } });
  expect((await gateway.client().classes()).map(({ name }) => name).sort()).toEqual(['5-minute.notes', 'jobs']);
  const { fields } = await records.create(
    'all',
    { status: 'open', cause: 'dns', note: undefined },
    { evidence: 'dig' },
  );
  expect(fields).toMatchObject({ cause: { value: 'dns', evidence: 'dig' }, note: { version: 0 } });
  await records.write('all', [{ field: 'status', value: 'mitigating', expected_version: fields.status.version }]);

  const { version } = await records.claim('all', 'run', { lease_seconds: 60 });
  expect(await records.renew('all', 'run', version)).toMatchObject({ version, owner: expect.stringContaining('w1') });
  await records.checkpoint('all', 'agent', { goal: 'g', progress: 'p' });
  const released = await records.release('all', 'run', version, { done: true });
  expect(await records.claimNext('run', { where: { cause: 'dns' } })).toBeUndefined();
  await records.reopen('all', 'run', released.version);
  expect(await records.claimNext('run', { where: { cause: 'dns' } })).toMatchObject({ id: 'all' });

  expect(Object.keys((await records.get('all', { fields: ['status', 'run'] })).fields)).toEqual(['status', 'run']);
  const { events } = await records.history('all', { field: 'run' });
  expect(events.map(({ action }) => action)).toEqual(['claim', 'release', 'reopen', 'claim']);
});

test('listAll crosses pages, with filters of any type', async () => {
  for (const count of [1, 2, 3, 4, 5]) await jobs().create(`page-${count}`, { count, labels: { a: count > 1 } });
  const where = [{ field: 'labels', value: { a: true } }, ...[1, 2, 3, 5].map((value) => ({ field: 'count', value }))];
  const ids = [];
  for await (const { id } of jobs().listAll({ prefix: 'page-', where, limit: 2 })) ids.push(id);
  expect(ids).toEqual(['page-2', 'page-3', 'page-5']);
});

test('any id and text come back as they were sent', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'a/%?#&+= .:\\é😀'), minLength: 3, maxLength: 8 });
  for (const id of new Set(fc.sample(text, { seed: 6, numRuns: 30 }))) {
    await jobs().create(id, { note: id });
    expect(await jobs().get(id)).toMatchObject({ id, fields: { note: { value: id } } });
    expect((await jobs().list({ prefix: id, where: { note: id } })).records).toMatchObject([{ id }]);
  }
});

test('what a URL or JSON would change is refused before it is sent', async () => {
  const fetch = vi.fn();
  for (const id of ['', '.', '..', '\ud800']) expect(await codeOf(jobs({ fetch }).get(id))).toBe('INVALID_ID');
  expect(await codeOf(jobs({ fetch }).write('a', { labels: { ratio: NaN } }))).toBe('INVALID_VALUE');
  expect(fetch).not.toHaveBeenCalled();
});

test('an option in another spelling is refused, and nothing is sent', async () => {
  const records = jobs({ fetch: () => expect.unreachable() });
  const calls = {
    idempotency_key: () => records.write('a', { note: 'x' }, { idempotencyKey: 'k' }),
    premises: () => records.write('a', { note: 'x' }, { premise: [] }),
    order_by: () => records.list({ orderBy: 'note' }),
    lease_seconds: () => records.withClaim('a', 'work', () => {}, { leaseSeconds: 5 }),
    max_attempts: () => records.work('work', () => {}, { maxAttempts: 1 }),
  };
  for (const [meant, call] of Object.entries(calls)) await expect(call()).rejects.toThrow(`Did you mean "${meant}"?`);
});

test('premises may be versions by field, and one on a versioned field lets it be replaced', async () => {
  const { fields } = await jobs().create('by-field', { status: 'open' });
  const premises = { status: fields.status.version };
  expect(await codeOf(jobs().write('by-field', { status: 'mitigating' }, { premises, mine: true }))).toBe('OK');
  expect(await codeOf(jobs().write('by-field', { status: 'open' }, { premises }))).toBe('CONFLICT');
});

test('a refusal has its code and details, and is not retried', async () => {
  await jobs().create('refused', { count: 1 });
  const fetch = vi.fn(globalThis.fetch);
  const error = await jobs({ fetch })
    .write('refused', { count: 2 })
    .catch((error) => error);
  expect(error).toBeInstanceOf(SlateplaneError);
  expect(error).toMatchObject({ code: 'CONFLICT', status: 409, details: { stale: [{ field: 'count', value: 1 }] } });
  expect(fetch).toHaveBeenCalledOnce();
});

test('a change whose reply was lost is retried, and made once', async () => {
  await jobs().create('lost');
  const faults = [
    () => Promise.reject(new TypeError('fetch failed')),
    () => new Response('Bad Gateway', { status: 502 }),
  ];
  const fetch = async (url, init) => {
    const response = await globalThis.fetch(url, init);
    return faults.shift()?.() ?? response;
  };
  const { versions } = await jobs({ fetch }).write('lost', { log: 'once', count: 1 });
  expect(faults).toEqual([]);
  expect((await jobs().get('lost')).fields.log).toMatchObject({ count: 1, version: versions.log });
});

test('a retry waits for Retry-After', async () => {
  const times = [];
  const limited = () => new Response('', { status: 429, headers: { 'retry-after': '1' } });
  await jobs({ fetch: (url, init) => (times.push(performance.now()) > 1 ? fetch(url, init) : limited()) }).describe();
  expect(times[1] - times[0]).toBeGreaterThan(1000);
});

test('a gateway that is down, hung or not one is named in the error', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  await expect(jobs({ url, retries: 1 }).describe()).rejects.toMatchObject({
    code: 'UNREACHABLE',
    message: expect.stringMatching(/127.0.0.1.*ECONNREFUSED/),
  });
  const hang = (_, { signal }) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  await expect(jobs({ fetch: hang, timeoutMs: 10, retries: 0 }).describe()).rejects.toThrow('no answer in 0.01 s');
  expect(await codeOf(jobs({ fetch: async () => new Response('<html>') }).describe())).toBe('BAD_RESPONSE');
});

test('a token file is read again for each request, however it was saved', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'token-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const tokenFile = join(folder, 'token');
  const client = createClient({ url: gateway.url, tokenFile });
  await expect(client.whoami()).rejects.toThrow('cannot read the token file');
  writeFileSync(tokenFile, `\ufeff${gateway.keys.agent}\n`);
  expect((await client.whoami()).identity).toBe('apikey:agent');
  writeFileSync(tokenFile, `\ufeff${gateway.keys.viewer}\r\n`, 'utf16le');
  expect((await client.whoami()).identity).toBe('apikey:viewer');
  writeFileSync(tokenFile, 'secret\nsecond line');
  expect((await client.whoami().catch((error) => error)).message).toMatch(/^the token must be one word(?!.*secret)/);
});

test('simultaneous updates of a counter are all counted', async () => {
  await jobs().create('counter');
  const add = () => jobs().update('counter', ({ fields }) => ({ count: (fields.count.value ?? 0) + 1, log: 'added' }));
  await Promise.all(Array.from({ length: 12 }, add));
  expect((await jobs().get('counter')).fields).toMatchObject({ count: { value: 12 }, log: { count: 12 } });
});

test('update runs again when a field that it looked at has moved, and not for another', async () => {
  await jobs().create('skew', { note: 'first' });
  const seen = [];
  await jobs().update('skew', async ({ fields }) => {
    seen.push([fields.note.value, fields.run.owner]);
    await jobs().write('skew', seen.length === 1 ? { note: 'second' } : { urgent: true, log: 'meanwhile' });
    return { status: 'open', log: 'decided' };
  });
  expect(seen).toEqual([
    ['first', null],
    ['second', null],
  ]);
  await jobs().write('skew', { note: 'third' });
  expect((await jobs().get('skew')).fields.status.stale_premises).toMatchObject([{ field: 'note' }]);
});

test('update may write an approval together with the field that it relies on', async () => {
  const fields = {
    amount: { type: 'integer', mode: 'versioned' },
    approval: { type: 'string', mode: 'versioned', reliesOn: ['amount'] },
  };
  const roles = { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'] } };
  const own = await startGateway(inject('postgresUrl'));
  onTestFinished(() => own.stop());
  await own.apply(classOf('refunds', { fields, roles }));
  const refunds = createClient({ url: own.url, token: await own.key('agent') }).class('refunds');
  await refunds.create('a', { amount: 10 });
  await refunds.update('a', (record) => ({ amount: record.fields.amount.value / 2, approval: 'half' }));
  expect((await refunds.get('a')).fields).toMatchObject({ amount: { value: 5 }, approval: { value: 'half' } });
});

test('update gives up after its attempts, and at once on a field that it cannot read', async () => {
  await jobs().create('busy', { count: 1 });
  const spoiled = vi.fn(async () => {
    await jobs().write('busy', { note: 'theirs' });
    return { note: 'mine' };
  });
  expect(await codeOf(jobs().update('busy', spoiled, { attempts: 3 }))).toBe('CONFLICT');
  expect(spoiled).toHaveBeenCalledTimes(3);
  const blind = vi.fn(() => ({ count: 2 }));
  expect(await codeOf(jobs({ token: gateway.keys.viewer }).update('busy', blind))).toBe('CONFLICT');
  expect(blind).toHaveBeenCalledOnce();
  expect(await jobs().update('busy', () => undefined)).toEqual({ versions: {} });
});

test('follow gives old and new events once each, through an outage, until it is aborted', async () => {
  await jobs().create('followed', { log: 0 });
  let failures = 0;
  const flaky = (url, init) => (failures-- > 0 ? Promise.reject(new TypeError('fetch failed')) : fetch(url, init));
  const stop = new AbortController();
  const values = [];
  for await (const { value } of jobs({ fetch: flaky, retries: 0 }).follow('followed', {
    field: 'log',
    signal: stop.signal,
  })) {
    failures = values.push(value) === 2 ? 2 : 0;
    if (value < 3) await jobs().write('followed', { log: value + 1 });
    else setImmediate(() => stop.abort());
  }
  expect(values).toEqual([0, 1, 2, 3]);
});

test('following an archived record ends with its history', async () => {
  const notes = gateway.client().class('5-minute.notes');
  await notes.create('old', { text: 'a' });
  await eventually(() => notes.get('old', { archived: true }));
  const actions = [];
  for await (const { action } of notes.follow('old', { archived: true, limit: 1 })) actions.push(action);
  expect(actions).toEqual(['create', 'write']);
});
