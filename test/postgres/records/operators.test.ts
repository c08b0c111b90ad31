import { expect, test } from 'vitest';
import { listAudit } from '../../../shared/store/admin/audit.ts';
import { deleteRecord } from '../../../shared/store/admin/delete-record.ts';
import { forceRelease } from '../../../shared/store/admin/force-release.ts';
import { redact } from '../../../shared/store/admin/redact.ts';
import { ok, onEveryDeployment, refusal, set, unique } from './support/deployments.ts';

const who = { operator: 'oncall', reason: 'ticket 7' };
const archiving = { ttl: { after: '1h', onExpire: 'archive' } };

onEveryDeployment(({ newClass, database }) => {
  const lastAudit = async () => (await listAudit(database(), 1))[0];

  test('a forced release breaks the fence, frees the task, and is on record', async () => {
    const { name, lead, peer, create } = await newClass();
    await create('a');
    const task = { class: name, id: 'a', field: 'fix' };
    await expect(forceRelease(database(), task, who)).rejects.toThrow('Nobody holds');
    const { version } = ok(await lead.post('/records/a/tasks/fix/claim'));
    expect(await forceRelease(database(), task, who)).toBe('apikey:lead');
    expect(refusal(await lead.post('/records/a/tasks/fix/renew', { version }))).toBe('409 LEASE_LOST');
    const { events } = ok(await lead.get('/records/a/history'));
    expect(events.at(-1)).toMatchObject({
      action: 'admin',
      field: 'fix',
      by: 'operator:oncall',
      evidence: 'forced release: ticket 7',
    });
    expect(await lastAudit()).toMatchObject({
      operator: 'oncall',
      action: 'release',
      details: { ...task, reason: 'ticket 7' },
    });
    expect(ok(await peer.post('/tasks/fix/claim-next')).id).toBe('a');
  });

  test('deleting the live record leaves the archive, and the other way round', async () => {
    const { name, lead, create, expire } = await newClass(archiving);
    const secret = unique('secret');
    await create('a', { summary: secret });
    await expire('a');
    ok(await lead.post('/records', { id: 'a', ...set('summary', secret) }, { 'idempotency-key': secret }), 201);
    await deleteRecord(database(), { class: name, id: 'a' }, who);
    expect(refusal(await lead.get('/records/a'))).toBe('404 NOT_FOUND');
    ok(await lead.get('/records/a?archived=true'));
    await create('a');
    await deleteRecord(database(), { class: name, id: 'a', archived: true }, who);
    ok(await lead.get('/records/a'));
    expect(await tablesHolding(database(), secret)).toEqual([]);
    expect((await lastAudit()).action).toBe('delete-record');
    await expect(deleteRecord(database(), { class: name, id: 'b' }, who)).rejects.toThrow('no live record "b"');
  });

  test('two texts of one write are redacted one after the other', async () => {
    const { lead, create } = await newClass();
    const secrets = [unique('first'), unique('second'), unique('third')];
    await create('a');
    ok(await lead.patch('/records/a', set('cause', `${secrets[0]} ${secrets[1]}`, { evidence: secrets[2] })));
    for (const secret of secrets) {
      await redact(database(), secret, who);
      expect(await tablesHolding(database(), secret)).toEqual([]);
    }
  });

  test('a redacted text is left in no table, and everything around it stays', async () => {
    const { name, lead, create, expire } = await newClass(archiving);
    const mark = unique('s');
    const secret = `"${mark}"\n\\é`;
    await create('old', { summary: secret });
    await expire('old');
    await create('old');
    const creation = {
      id: 'a',
      writes: [
        { field: 'cause', value: `key ${secret}!`, evidence: secret },
        { field: 'findings', value: [secret, 1] },
      ],
    };
    const key = { 'idempotency-key': unique('key') };
    const { cause } = ok(await lead.post('/records', creation, key), 201).fields;
    ok(await lead.patch('/records/a', set('data', { [secret]: 1, '[redacted]': 2 })));
    ok(await lead.put('/records/a/checkpoints/lead', { sections: { goal: secret } }));
    ok(await lead.post('/records/a/tasks/fix/claim', { evidence: secret }));
    await forceRelease(database(), { class: name, id: 'a', field: 'fix' }, { ...who, reason: secret });
    expect(await tablesHolding(database(), mark)).toEqual(['audit', 'events', 'replies', 'slots']);

    const report = await redact(database(), secret, { ...who, reason: secret });
    expect(report).toEqual({ records: 2, events: 7, replies: 1, ids: 0 });
    expect(await tablesHolding(database(), mark)).toEqual([]);
    expect(ok(await lead.get('/records/a')).fields).toMatchObject({
      cause: { value: 'key [redacted]!' },
      findings: { count: 1, entries: [{ value: ['[redacted]', 1] }] },
      data: { value: { '[redacted]*': 1, '[redacted]': 2 } },
    });
    expect(ok(await lead.get('/records?archived=true&where=summary:[redacted]')).records).toHaveLength(1);
    expect(ok(await lead.post('/records', creation, key), 201).fields.cause.value).toBe('key [redacted]!');
    const writeBack = set('cause', cause.value, { expected_version: cause.version });
    expect(refusal(await lead.patch('/records/a', writeBack))).toBe('409 CONFLICT');
    expect((await lastAudit()).action).toBe('redact');
  });
});

async function tablesHolding(database, text: string) {
  const holding = [];
  for (const {
    name,
  } of await database`select tablename as name from pg_tables where schemaname = 'slateplane' order by 1`) {
    const rows =
      await database`select from slateplane.${database(name)} whole where strpos(whole::text, ${text}) > 0 limit 1`;
    if (rows.length > 0) holding.push(name);
  }
  return holding;
}
