import { expect, test } from 'vitest';
import { ok, onEveryDeployment, refusal, set, unique } from './support/deployments.ts';
import { newWorkClass } from './support/work.ts';

const creation = (id: string, more = {}) => ({ operation: 'create_record', id, ...more });
const append = (id: string, value: unknown) => ({ operation: 'write', id, ...set('log', value) });
const codesOf = (response) => ok(response).results.map(({ error }) => error?.code ?? 'ok');

onEveryDeployment(({ newClass }) => {
  test('each call of a batch has its own result, and those on one record keep their order', async () => {
    const { lead, as } = await newWorkClass(newClass);
    const appends = Array.from({ length: 100 }, (_, n) => append('a', n));
    const calls = [
      creation('a'),
      creation('a'),
      append('absent', 1),
      append('a', '\0'),
      { operation: 'claim_next', field: 'build', wait: 1 },
      { operation: 'get_record', id: 'a', class: 'other' },
      { operation: 'claim_next', field: 'build', worker: 'w1' },
      { operation: 'claim_next', field: 'build' },
      ...appends,
      { operation: 'get_record', id: 'a' },
    ];
    const { results } = ok(await lead.post('/batch', { calls }));
    expect(results.slice(0, 8)).toMatchObject([
      { ok: { id: 'a' } },
      { error: { code: 'ALREADY_EXISTS', status: 409 } },
      { error: { code: 'NOT_FOUND' } },
      { error: { code: 'INVALID_VALUE' } },
      { error: { code: 'INVALID_REQUEST', path: 'wait' } },
      { error: { code: 'INVALID_REQUEST', path: 'class' } },
      { ok: { id: 'a', owner: 'apikey:lead/worker=w1' } },
      { ok: null },
    ]);
    const versions = results.slice(8, -1).map((result) => result.ok.versions.log);
    expect(versions).toEqual(versions.toSorted((a, b) => a - b));
    expect(results.at(-1).ok.fields.log.count).toBe(100);

    for (const wrong of [[], [{ operation: 'batch' }], [{ id: 'a' }], Array(257).fill(append('a', 1))]) {
      expect(refusal(await lead.post('/batch', { calls: wrong }))).toBe('400 INVALID_REQUEST');
    }
    for (const atomic of [false, true]) {
      expect(refusal(await as('stranger').post('/batch', { calls: appends, atomic }))).toBe('403 FORBIDDEN');
    }
  });

  test('an atomic batch is whole or absent, and its refusal has the index of the call', async () => {
    const { lead, counts } = await newWorkClass(newClass);
    const plan = [creation('b', set('needs', ['a'])), creation('a'), { operation: 'claim_next', field: 'build' }];
    const refused = {
      ALREADY_EXISTS: creation('a'),
      INVALID_VALUE: { operation: 'write', id: 'a', ...set('needs', ['b']) },
      UNKNOWN_FIELD: creation('c', set('nothing', 1)),
      INVALID_REQUEST: { operation: 'list_records' },
    };
    for (const [code, call] of Object.entries(refused)) {
      const { error } = await lead.post('/batch', { atomic: true, calls: [...plan, call, creation('z')] });
      expect(error).toMatchObject({ code, index: 3 });
    }
    expect(ok(await lead.get('/records')).records).toEqual([]);
    const { results } = ok(
      await lead.post('/batch', { atomic: true, calls: [...plan, { operation: 'get_record', id: 'b' }] }),
    );
    expect(results[2].ok.id).toBe('a');
    expect(results[3].ok.fields.build.waiting_for).toEqual([{ id: 'a', state: 'held' }]);
    expect(await counts()).toEqual({ held: 1, blocked: 1 });
  });

  test.each([false, true])('a batch with atomic: %s is made once under its idempotency key', async (atomic) => {
    const { lead, fields } = await newWorkClass(newClass);
    const key = { 'idempotency-key': unique('key') };
    const calls = [creation('a'), append('a', 1), append('a', 1)];
    const [first, second] = await Promise.all([1, 2].map(() => lead.post('/batch', { atomic, calls }, key)));
    expect(codesOf(first)).toEqual(['ok', 'ok', 'ok']);
    expect(second.body).toEqual(first.body);
    const longer = await lead.post('/batch', { atomic, calls: [...calls, append('a', 1)] }, key);
    expect(refusal(longer)).toBe('422 IDEMPOTENCY_MISMATCH');
    expect((await fields('a')).log.count).toBe(2);
  });

  test("a call's own idempotency key holds whether it travels in a batch or alone", async () => {
    const { lead, create } = await newWorkClass(newClass);
    await create('a');
    const key = unique('key');
    const { results } = ok(await lead.post('/batch', { calls: [{ ...append('a', 1), idempotency_key: key }] }));
    expect(ok(await lead.patch('/records/a', set('log', 1), { 'idempotency-key': key }))).toEqual(results[0].ok);
  });

  test('reads that do not fit the reply are refused one by one', async () => {
    const { lead, create } = await newWorkClass(newClass);
    await create('a', { log: 'x'.repeat(250_000) });
    const reads = Array(60).fill({ operation: 'get_record', id: 'a' });
    const response = await lead.post('/batch', { calls: [...reads, append('a', 1)] });
    expect(response.text.length).toBeLessThan(5_000_000);
    expect([0, 59, 60].map((index) => codesOf(response)[index])).toEqual(['ok', 'TOO_LARGE', 'ok']);
    expect(refusal(await lead.post('/batch', { calls: reads, atomic: true }))).toBe('413 TOO_LARGE');
  });
});
