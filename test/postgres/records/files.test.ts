import { createHash, randomBytes } from 'node:crypto';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { redact } from '../../../shared/store/admin/redact.ts';
import { PIECE_BYTES } from '../../../shared/store/files/files.ts';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { eventually } from '../../support/eventually.ts';
import { ok, onEveryDeployment, ROLES, refusal, set } from './support/deployments.ts';

const FIELDS = {
  status: { type: 'string', mode: 'soft' },
  summary: { type: 'string', mode: 'soft' },
  report: { type: 'file', mode: 'versioned' },
  chart: { type: 'file', mode: 'soft', reliesOn: ['summary'] },
  build: { type: 'file', mode: 'soft', fencedBy: 'fix' },
  fix: { type: 'task' },
};
const ROLES_HERE = { ...ROLES, lead: { ...ROLES.lead, delete: true } };
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

onEveryDeployment(({ url, newClass, database, keyOf }) => {
  async function newFiles(spec = {}) {
    const made = await newClass({ fields: FIELDS, roles: ROLES_HERE, ...spec });
    await made.create('a');
    const base = `${url}/v1/classes/${made.name}/records`;
    const authorization = `Bearer ${await keyOf('lead')}`;
    return {
      ...made,
      base,
      authorization,
      records: createClient({ url, token: await keyOf('lead') }).class(made.name),
      put: (field: string, body, headers = {}) => made.lead.put(`/records/a/files/${field}`, body, headers),
      async get(field: string, headers = {}, method = 'GET') {
        const response = await fetch(`${base}/a/files/${field}`, { method, headers: { authorization, ...headers } });
        const bytes = Buffer.from(await response.arrayBuffer());
        return { status: response.status, headers: Object.fromEntries(response.headers), bytes };
      },
    };
  }

  /** Whether the database still has these bytes after a sweep. */
  async function isKept(bytes: Buffer) {
    await sweep(database());
    const start = bytes.subarray(0, 32);
    return (await database()`select from slateplane.file_pieces where substring(bytes for 32) = ${start}`).length > 0;
  }

  test('a file of any size comes back as it was, and the record shows what it is', async () => {
    const { put, get, lead } = await newFiles();
    let version = 0;
    for (const size of [0, 1, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 3 * PIECE_BYTES]) {
      const bytes = randomBytes(size);
      const value = { size, sha256: sha256(bytes), media_type: 'application/pdf' };
      const stored = ok(await put(`report?expected_version=${version}`, bytes, { 'content-type': 'Application/PDF' }));
      expect(stored).toEqual({ ...value, version: expect.any(Number) });
      version = stored.version;
      const { status, headers, bytes: read } = await get('report');
      expect([status, sha256(read)]).toEqual([200, value.sha256]);
      expect(headers).toMatchObject({ 'content-type': 'application/pdf', 'slateplane-version': String(version) });
      expect(ok(await lead.get('/records/a')).fields.report).toMatchObject({ version, value });
    }
    const shown = JSON.stringify([ok(await lead.get('/records/a/history')), ok(await lead.get('/history'))]);
    expect(shown).not.toContain('"file"');
  });

  test('a range is served as HTTP has it', async () => {
    const { put, get } = await newFiles();
    const size = 2 * PIECE_BYTES + 10;
    const bytes = randomBytes(size);
    ok(await put('report', bytes));
    const ranges = {
      '0-0': [0, 1],
      [`${PIECE_BYTES - 1}-${2 * PIECE_BYTES}`]: [PIECE_BYTES - 1, 2 * PIECE_BYTES + 1],
      [`${size - 3}-`]: [size - 3, size],
      '-5': [size - 5, size],
      [`7-${'9'.repeat(30)}`]: [7, size],
    };
    for (const [range, [start, end]] of Object.entries(ranges)) {
      const part = await get('report', { range: `bytes=${range}` });
      expect([part.status, part.headers['content-range']]).toEqual([206, `bytes ${start}-${end - 1}/${size}`]);
      expect(part.bytes.equals(bytes.subarray(start, end))).toBe(true);
    }
    for (const range of [`bytes=${size}-`, 'bytes=-0']) expect((await get('report', { range })).status).toBe(416);
    const whole = [{ range: 'bytes=5-1' }, { range: 'bytes=0-1,4-5' }, { range: 'bytes=0-1', 'if-range': '"old"' }];
    for (const headers of whole) expect((await get('report', headers)).bytes.length).toBe(size);
    expect(await get('report', {}, 'HEAD')).toMatchObject({ status: 200, headers: { etag: `"${sha256(bytes)}"` } });
  });

  test('a page that is uploaded is never shown on the origin of the gateway', async () => {
    const { put, get } = await newFiles();
    ok(await put('report', '<script>alert(1)</script>', { 'content-type': 'text/html' }));
    expect((await get('report')).headers).toMatchObject({
      'content-disposition': 'attachment',
      'content-security-policy': expect.stringContaining('sandbox'),
      'x-content-type-options': 'nosniff',
    });
  });

  test('an upload keeps to scopes, versions, premises and fences, and a refused one stores nothing', async () => {
    const { put, lead, viewer, peer } = await newFiles();
    const bytes = randomBytes(100);
    const { version } = ok(await put('report', 'first'));
    expect(refusal(await viewer.put('/records/a/files/report', bytes))).toBe('403 FORBIDDEN');
    expect(refusal(await viewer.get('/records/a/files/report'))).toBe('403 FORBIDDEN');
    expect(refusal(await lead.put('/records/none/files/report', bytes))).toBe('404 NOT_FOUND');
    expect(refusal(await put('report', bytes))).toBe('409 CONFLICT');
    expect(refusal(await put(`report?expected_version=${version}&premises=status:9`, bytes))).toBe('409 CONFLICT');
    expect(refusal(await put('chart', bytes))).toBe('400 INVALID_REQUEST');
    ok(await peer.post('/records/a/tasks/fix/claim', {}));
    expect(refusal(await put('build', bytes))).toBe('409 LEASE_LOST');
    const start = bytes.subarray(0, 32);
    expect(await database()`select from slateplane.file_pieces where substring(bytes for 32) = ${start}`).toEqual([]);
    ok(await peer.put('/records/a/files/build', bytes));
    expect(refusal(await lead.get(`/records/a/files/report?version=${version + 1}`))).toBe('409 CONFLICT');
  });

  test('bad input gets a refusal that names it', async () => {
    const { put, lead } = await newFiles();
    const messages = [
      [await put('summary', 'x'), 'not of the type file'],
      [await put('fix', 'x'), 'is a task'],
      [await put('report?premises=status', 'x'), 'must be field:version'],
      [await put('report?expectedVersion=1', 'x'), 'Did you mean "expected_version"'],
      [await put('report', 'x', { 'content-type': 'pdf' }), 'Give a media type'],
      [await put('report', 'x', { 'content-encoding': 'gzip' }), 'Send the whole file as it is'],
      [await lead.get('/records/a/files/summary'), 'not of the type file'],
      [await lead.get('/records/a/files/report'), 'has no file'],
      [await lead.patch('/records/a', set('report', { size: 1, sha256: 'a', media_type: 'a/b' })), 'Upload its bytes'],
    ];
    for (const [response, words] of messages) expect(response.error.message).toContain(words);
  });

  test('a retry gets the first answer, and other bytes under its key are refused', async () => {
    const { put, get } = await newFiles();
    const key = { 'idempotency-key': randomBytes(8).toString('hex') };
    const first = ok(await put('report', 'one', key));
    expect(ok(await put('report', 'one', key))).toEqual(first);
    expect(refusal(await put('report', 'two', key))).toBe('422 IDEMPOTENCY_MISMATCH');
    await sweep(database());
    expect(String((await get('report')).bytes)).toBe('one');
  });

  test('only the newest bytes are kept, and they go with their value or their record', async () => {
    const { put, lead, create, expire } = await newFiles();
    const [older, newer, chart, deleted, expired] = Array.from({ length: 5 }, () => randomBytes(PIECE_BYTES + 1));
    const { version } = ok(await put('report', older));
    const latest = ok(await put(`report?expected_version=${version}`, newer));
    ok(await put('chart?premises=summary:0', chart));
    expect([await isKept(older), await isKept(newer), await isKept(chart)]).toEqual([false, true, true]);
    ok(await lead.patch('/records/a', set('summary', 'changed')));
    expect([await isKept(newer), await isKept(chart)]).toEqual([true, false]);
    ok(
      await lead.patch('/records/a', { writes: [{ field: 'report', unset: true, expected_version: latest.version }] }),
    );
    expect(await isKept(newer)).toBe(false);

    await Promise.all([create('b'), create('c')]);
    ok(await lead.put('/records/b/files/report', deleted));
    ok(await lead.put('/records/c/files/report', expired));
    ok(await lead.send('DELETE', '/records/b'), 204);
    await expire('c');
    expect([await isKept(deleted), await isKept(expired)]).toEqual([false, false]);
  });

  test('a file outlasts a renaming, a redaction and the move to the archive', async () => {
    const { put, get, edit, tryEdit, expire, name } = await newFiles({ ttl: { after: '1h', onExpire: 'archive' } });
    const [bytes, next] = [randomBytes(12345), randomBytes(12345)];
    const { version } = ok(await put('report', bytes));
    const { report, ...others } = FIELDS;
    const asObject = await tryEdit({ fields: { ...others, report: { ...report, type: 'object' } } });
    expect(asObject.unsafe.problems).toEqual([expect.stringContaining('does not fit')]);
    await edit({ fields: { ...others, paper: { ...report, renamedFrom: 'report' } } });
    await redact(database(), '12345', { operator: 'test', class: name });
    expect((await get('paper')).bytes.equals(bytes)).toBe(true);
    ok(await put(`paper?expected_version=${version}`, next));
    await expire('a');
    expect([await isKept(bytes), await isKept(next)]).toEqual([false, true]);
    expect((await get('paper?archived=true')).bytes.equals(next)).toBe(true);
  });

  test('an upload that is cut off changes nothing', async () => {
    const { put, get, base, authorization } = await newFiles();
    ok(await put('chart?premises=summary:0', 'whole'));
    const bytes = randomBytes(3 * PIECE_BYTES);
    const headers = { authorization, 'content-length': 2 * bytes.length };
    const cut = request(`${base}/a/files/chart?premises=summary:0`, { method: 'PUT', headers }).on('error', () => {});
    await new Promise((resolve) => cut.write(bytes, resolve));
    cut.socket.end();
    await new Promise((resolve) => cut.on('close', resolve));
    await eventually(async () => expect(await isKept(bytes)).toBe(false));
    expect(String((await get('chart')).bytes)).toBe('whole');
  });

  test("a lease token has its own record's files, and no other", async () => {
    const { records, create, name } = await newFiles();
    await create('b');
    await records.upload('b', 'report', 'secret');
    const { token, version } = await records.claim('a', 'fix', { token: true });
    const agent = createClient({ url, token }).class(name);
    await agent.upload('a', 'build', 'mine');
    expect(Buffer.from((await agent.download('a', 'build')).bytes).toString()).toBe('mine');
    await expect(agent.download('b', 'report')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(agent.upload('b', 'build', 'x')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await records.release('a', 'fix', version);
    await expect(agent.upload('a', 'report', 'late')).rejects.toMatchObject({ code: 'LEASE_LOST' });
  });

  test('a role that is limited to some records has only their files', async () => {
    const fields = { ...FIELDS, owner: { type: 'string', mode: 'soft', immutable: true } };
    const own = { identities: ['apikey:peer'], records: { owner: 'peer' }, read: ['*'], write: ['report'] };
    const everywhere = { identities: ['apikey:peer'], read: ['status'] };
    const { put, peer, create } = await newFiles({ fields, roles: { lead: ROLES.lead, own, everywhere } });
    await create('b', { owner: 'peer' });
    const { version } = ok(await put('report', 'secret'));
    ok(await peer.put('/records/b/files/report', '{}'));
    ok(await peer.get('/records/b/files/report'));
    for (const path of ['/records/a/files/report', '/records/a/files/report?version=1']) {
      expect((await peer.get(path)).text).not.toMatch(/secret|CONFLICT/);
    }
    expect((await peer.put(`/records/a/files/report?expected_version=${version}`, 'x')).code).toBe('FORBIDDEN');
  });

  test('a file past the limit is refused', async () => {
    const { records } = await newFiles();
    await expect(records.upload('a', 'report', new Uint8Array(64 * 2 ** 20 + 1))).rejects.toMatchObject({
      code: 'TOO_LARGE',
    });
  });

  test('the client puts a large file together from its parts', async () => {
    const { records, key } = await newFiles();
    const bytes = randomBytes(4 * 2 ** 20);
    await records.upload('a', 'report', bytes);
    // No upload through Lambda is larger, but a file may have come another way.
    await database()`
      with stored as (
        update slateplane.slots set body = jsonb_set(body::jsonb, '{value,size}', ${String(bytes.length + 3)}::text::jsonb)
        where class_key = ${key} and slot = 'value:report' returning (body::jsonb->>'file')::uuid as file)
      insert into slateplane.file_pieces select file, ${bytes.length}::int, 'end' from stored`;
    const file = await records.download('a', 'report');
    expect(sha256(file.bytes)).toBe(sha256(Buffer.concat([bytes, Buffer.from('end')])));
  });
});
