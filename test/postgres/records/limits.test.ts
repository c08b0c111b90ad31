import { expect, test } from 'vitest';
import { FIELDS, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

const append = (json: string) => `{"writes":[{"field":"findings","value":${json}}]}`;
const nested = (depth: number) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
const asLambdaEncodes = ({ text }) => Buffer.byteLength(JSON.stringify(text));
/** The largest value there may be, of a character that every layer of JSON doubles. */
const QUOTES = '"'.repeat(128 * 1024 - 1);

onEveryDeployment(({ as, newClass }) => {
  test('a value is stored exactly', async () => {
    const { lead, create } = await newClass();
    await create('a');
    const values = [
      '{"z":1,"a":{"__proto__":{"x":1}},"":[]}',
      '9007199254740991',
      '1e+21',
      '5e-324',
      '0.1',
      '"😀\u2028\\u0001\\\\u0000\'$1"',
      nested(64),
    ];
    for (const json of values) ok(await lead.patch('/records/a', append(json)));
    const { text } = await lead.get('/records/a');
    for (const json of values) expect(text).toContain(`"value":${json},`);
  });

  test('a value that cannot be stored exactly is refused, with its path', async () => {
    const { lead, create } = await newClass();
    await create('a');
    for (const json of ['"\\u0000"', '"\\ud83d"', '9007199254740993', '1e400', '1e-400', '0.12345678901234567890']) {
      const { error } = await lead.patch('/records/a', append(`{"a":[0,${json}]}`));
      expect(error, json).toMatchObject({ code: 'INVALID_VALUE', path: 'writes[0].value.a[1]' });
    }
    for (const json of ['{"\\u0000":1}', '{"a":1,"a":2}', nested(65), nested(200_000)]) {
      expect(refusal(await lead.patch('/records/a', append(json)))).toBe('400 INVALID_VALUE');
    }
    expect(ok(await lead.get('/records/a')).fields.findings.count).toBe(0);
  });

  test('any id that the class allows travels in a path', async () => {
    const { lead, create } = await newClass({ idPattern: '(?s).+' });
    for (const id of [
      'a/b',
      'a%2Fb',
      '100%',
      'a b+c?d#e&f',
      '__proto__',
      "'; drop table x",
      '...',
      'é'.repeat(128),
      'a\nb',
    ]) {
      await create(id);
      expect(ok(await lead.get(`/records/${encodeURIComponent(id)}`)).id).toBe(id);
    }
    for (const id of ['', '.', '..', `${'é'.repeat(128)}x`, 'a\0', '\ud83d', 7]) {
      expect(refusal(await lead.post('/records', { id }))).toBe('400 INVALID_ID');
    }
    for (const path of ['%00', '%ff', '%']) expect(refusal(await lead.get(`/records/${path}`))).toBe('400 INVALID_ID');
  });

  test('an id must match the whole pattern, and by default has no slash', async () => {
    const { lead, edit } = await newClass();
    expect(refusal(await lead.post('/records', { id: 'a/b' }))).toBe('400 INVALID_ID');
    await edit({ idPattern: 'a|b' });
    for (const id of ['ab', 'a\n']) expect(refusal(await lead.post('/records', { id }))).toBe('400 INVALID_ID');
  });

  test('__proto__ is an ordinary field name', async () => {
    const { lead, create } = await newClass({ fields: { ...FIELDS, ['__proto__']: FIELDS.summary } });
    await create('a');
    expect((await lead.patch('/records/a', set('__proto__', 'x'))).text).toMatch(
      /^\{"versions":\{"__proto__":\d+\}\}$/,
    );
    expect((await lead.get('/records?where=__proto__:x')).text).toMatch(/"__proto__":\{"version":\d+,"value":"x"/);
    expect(refusal(await lead.patch('/records/a', set('constructor', 'x')))).toBe('400 UNKNOWN_FIELD');
  });

  test('a malformed request is refused, and told what is wrong', async () => {
    const { lead, create } = await newClass();
    await create('a');
    const write = { field: 'findings', value: 1 };
    const cases = [
      ['{"writes":', 'not valid JSON'],
      ['[]', 'JSON object'],
      [new Uint8Array([0x7b, 0xff, 0x7d]), 'not UTF-8'],
      [{}, 'writes is required'],
      [{ writes: [] }, 'at least 1'],
      [{ write: [write] }, 'Did you mean "writes"'],
      [{ writes: [{ ...write, expectedVersion: 1 }] }, 'Did you mean "expected_version"'],
      [{ writes: [{ ...write, expected_version: -1 }] }, 'writes[0].expected_version must be at least 0'],
      [{ writes: [write], id: 'b' }, 'outside the path'],
      [{ writes: Array(129).fill(write) }, 'at most 128'],
      [{ writes: [write], premises: Array(129).fill({ field: 'status', version: 0 }) }, 'at most 128'],
    ];
    for (const [body, message] of cases) {
      const { error } = await lead.patch('/records/a', body);
      expect(error).toMatchObject({ code: 'INVALID_REQUEST', message: expect.stringContaining(message) });
    }
    expect(refusal(await lead.send('PUT', '/records/a'))).toBe('404 NOT_FOUND');
    expect(refusal(await as('lead').get('/v2'))).toBe('404 NOT_FOUND');
  });

  test('a value over 256 KiB and a body over 1 MiB are too large', async () => {
    const { lead, create } = await newClass();
    await create('a', { summary: QUOTES });
    expect(refusal(await lead.patch('/records/a', set('summary', `${QUOTES}x`)))).toBe('413 TOO_LARGE');
    expect(refusal(await lead.patch('/records/a', append('1').padEnd(1024 * 1024 + 1)))).toBe('413 TOO_LARGE');
    ok(await lead.patch('/records/a', append('1').padEnd(1024 * 1024)));
  });

  test('entry lists, history and pages shorten to fit a reply, and lose nothing', async () => {
    const { lead, create } = await newClass();
    for (const id of ['a', 'b']) await create(id);
    for (let n = 0; n < 4; n++)
      ok(await lead.patch('/records/a', { writes: Array(3).fill({ field: 'findings', value: QUOTES }) }));
    const record = await lead.get('/records/a');
    expect(asLambdaEncodes(record)).toBeLessThan(5_000_000);
    const { count, entries, version } = ok(record).fields.findings;
    expect([count, entries.at(-1).version]).toEqual([12, version]);

    for (const [path, key, total] of [
      ['/records/a/history', 'events', 13],
      ['/records', 'records', 2],
    ]) {
      let seen = 0;
      for (let cursor = ''; seen < total; ) {
        const page = await lead.get(`${path}?cursor=${cursor}`);
        expect(asLambdaEncodes(page)).toBeLessThan(5_000_000);
        expect(ok(page)[key].length).toBeGreaterThan(0);
        [seen, cursor] = [seen + page.body[key].length, page.body.next_cursor];
      }
      expect(seen).toBe(total);
    }
  });

  test('a record whose values alone outgrow a reply is read in parts, and marked in a list', async () => {
    const names = Array.from({ length: 12 }, (_, index) => `f${index}`);
    const { lead, create } = await newClass({
      fields: { ...FIELDS, ...Object.fromEntries(names.map((name) => [name, FIELDS.summary])) },
    });
    await create('a');
    for (const name of names) ok(await lead.patch('/records/a', set(name, QUOTES)));
    expect(refusal(await lead.get('/records/a'))).toBe('413 TOO_LARGE');
    const partial = ok(await lead.get('/records/a?partial=true')).fields;
    expect(names.filter((name) => partial[name].omitted)).toHaveLength(3);
    expect(ok(await lead.get('/records/a?fields=f0')).fields.f0.value).toBe(QUOTES);
    const { fields } = ok(await lead.get('/records')).records[0];
    expect(names.filter((name) => fields[name].omitted)).toHaveLength(3);
    const conflict = await lead.patch('/records/a', {
      ...set('summary', 'x'),
      premises: names.map((field) => ({ field, version: 0 })),
    });
    expect(conflict.error.stale).toHaveLength(12);
    expect(asLambdaEncodes(conflict)).toBeLessThan(5_000_000);
  });
});
