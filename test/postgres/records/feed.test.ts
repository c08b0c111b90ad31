import { expect, test } from 'vitest';
import { createKey } from '../../../shared/identity/api-keys.ts';
import { decodePosition, encodePosition } from '../../../shared/records/feed-position.ts';
import { deleteRecord } from '../../../shared/store/admin/delete-record.ts';
import { openStream } from '../../support/event-stream.ts';
import { eventually } from '../../support/eventually.ts';
import { ok, onEveryDeployment, ROLES, refusal, set } from './support/deployments.ts';

const told = (events) => events.map(({ id, action, field }) => [id, action, field].filter(Boolean).join(' '));
const now = async (caller) => ok(await caller.get('/history?cursor=now')).next_cursor;

async function readAll(caller, cursor = '', query = '') {
  const events = [];
  for (let more = true; more; ) {
    const page = ok(await caller.get(`/history?cursor=${cursor}&${query}`));
    events.push(...page.events);
    [cursor, more] = [page.next_cursor, page.more];
  }
  return events;
}

onEveryDeployment(({ url, newClass, database }) => {
  test("a class's history has each record's events with its id, in pages of any size", async () => {
    const { lead, create } = await newClass();
    await create('a', { status: 'open' });
    await create('b');
    ok(await lead.patch('/records/a', set('findings', { n: 1 }, { evidence: 'log' })));
    await (await newClass()).create('elsewhere');

    const events = await readAll(lead);
    expect(told(events)).toEqual(['a create', 'a write status', 'b create', 'a write findings']);
    const own = ok(await lead.get('/records/a/history')).events.map((event) => ({ id: 'a', ...event }));
    expect(events.filter(({ id }) => id === 'a')).toEqual(own);
    expect(await readAll(lead, '', 'limit=1')).toEqual(events);
    expect(told(await readAll(lead, '', 'prefix=b'))).toEqual(['b create']);
    expect(told(await readAll(lead, '', 'field=status'))).toEqual(['a write status']);
    expect(ok(await lead.get('/history?order=newest&limit=2')).events).toEqual([events[3], events[2]]);
  });

  test('the newest events page back to the first, also past more than one call looks at', async () => {
    const { lead, create } = await newClass();
    await create('a', { status: 'open' });
    await create('noisy');
    const noise = { writes: Array.from({ length: 128 }, () => ({ field: 'findings', value: 1 })) };
    for (let calls = 0; calls < 40; calls++) ok(await lead.patch('/records/noisy', noise));
    await create('ab');
    const pages = [];
    for (let before = ''; before !== undefined; ) {
      const page = ok(await lead.get(`/history?order=newest&prefix=a&limit=2${before && `&before=${before}`}`));
      pages.push(told(page.events));
      before = page.next_before;
    }
    expect(pages).toEqual([['ab create'], ['a write status', 'a create']]);
  });

  test('now, a list and the newest events each give a cursor from which nothing is missed', async () => {
    const { lead, create } = await newClass();
    await create('before');
    const cursors = [
      await now(lead),
      ok(await lead.get('/records')).history_cursor,
      ok(await lead.get('/history?order=newest&limit=1')).next_cursor,
    ];
    await create('after');
    for (const cursor of cursors) expect(told(await readAll(lead, cursor))).toEqual(['after create']);
  });

  test('a wait ends with the next event that the caller may see, and with the loss of its role', async () => {
    const { lead, viewer, create, edit } = await newClass();
    const { cause } = await create('a', { cause: 'hidden' });
    const waiting = viewer.get(`/history?cursor=${await now(viewer)}&wait=25`);
    ok(await lead.patch('/records/a', set('severity', 1)));
    const premises = [{ field: 'cause', version: cause.version }];
    ok(await lead.patch('/records/a', { ...set('summary', 'shown'), premises }));
    const page = ok(await waiting);
    expect(told(page.events)).toEqual(['a write summary']);
    expect(JSON.stringify(await readAll(viewer))).not.toMatch(/cause|hidden|severity/);
    expect(refusal(await viewer.get('/history?field=cause'))).toBe('403 FORBIDDEN');

    const doomed = viewer.get(`/history?cursor=${page.next_cursor}&wait=25`);
    await edit({ roles: { lead: ROLES.lead } });
    expect(refusal(await doomed)).toBe('403 FORBIDDEN');
  });

  test('events go with their record, and expire and delete come before the id is used again', async () => {
    const { name, lead, create, expire } = await newClass({ ttl: { after: '1h', onExpire: 'archive' } });
    for (const id of ['a', 'b', 'c']) await create(id, { summary: 'secret' });
    const waiting = lead.get(`/history?cursor=${await now(lead)}&wait=25`);
    await expire('a');
    const [expired] = ok(await waiting).events;
    expect(expired).toEqual({ id: 'a', action: 'expire', version: expect.any(Number), at: expect.any(String) });
    await deleteRecord(database(), { class: name, id: 'b' }, { operator: 'oncall' });
    await expire('c');
    await create('c');
    expect(told(await readAll(lead))).toEqual(['a expire', 'b delete', 'c expire', 'c create']);
    expect(told(await readAll(lead, '', 'field=summary&prefix=b'))).toEqual(['b delete']);
    expect(ok(await lead.get('/records/a/history?archived=true')).events).toHaveLength(2);
  });

  test('a cursor that is too old or of another class has expired, and other text is no cursor', async () => {
    const { lead } = await newClass();
    const position = decodePosition(await now(lead));
    const from = (change) => lead.get(`/history?cursor=${encodePosition({ ...position, ...change })}`);
    ok(await from({ hour: position.hour - 7 * 24 + 1 }));
    expect(refusal(await from({ hour: position.hour - 7 * 24 - 1 }))).toBe('410 CURSOR_EXPIRED');
    expect(refusal(await from({ version: 10 ** 15 }))).toBe('410 CURSOR_EXPIRED');
    expect(refusal(await from(decodePosition(await now((await newClass()).lead))))).toBe('410 CURSOR_EXPIRED');
    for (const query of ['cursor=17', 'cursor=%27', 'order=newest&wait=1', 'order=newest&cursor=now', 'before=5']) {
      expect(refusal(await lead.get(`/history?${query}`)), query).toBe('400 INVALID_REQUEST');
    }
  });

  test('server-sent events carry the same events, and resume after any one of them', async () => {
    const { name, lead, create } = await newClass();
    const { key } = await createKey(database(), 'lead');
    const address = `${url}/v1/classes/${name}/history`;
    await create('a', { summary: 'two\n\nlines', severity: 1 });
    const first = await openStream(address, key);
    expect(first.response.headers.get('content-type')).toBe('text/event-stream');
    await eventually(() => expect(first.events()).toHaveLength(3));
    first.close();
    expect(first.events()).toEqual(await readAll(lead));

    const rest = await openStream(`${address}?cursor=now`, key, { 'last-event-id': first.frames[0].id });
    await eventually(() => expect(rest.events()).toEqual(first.events().slice(1)));
    rest.close();

    const opening = openStream(address, key, { 'last-event-id': first.frames[2].id });
    await create('b');
    const later = await opening;
    await eventually(() => expect(told(later.events())).toEqual(['b create']));
    later.close();
    expect((await openStream(`${address}?cursor=x`, key)).response.status).toBe(400);
  });
});
