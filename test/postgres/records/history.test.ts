import { expect, test } from 'vitest';
import { ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

onEveryDeployment(({ newClass }) => {
  test('history tells who changed what, oldest first, in pages that can always be followed', async () => {
    const { as, lead, create } = await newClass();
    const { status } = await create('a', { status: 'open' });
    const premises = [{ field: 'status', version: status.version }];
    const worker = as('peer', { 'slateplane-worker': 'w1' });
    const { versions } = ok(
      await worker.patch('/records/a', { ...set('findings', { n: 1 }, { evidence: 'log' }), premises }),
    );

    const first = ok(await lead.get('/records/a/history?limit=2'));
    expect(first.events).toMatchObject([
      { action: 'create', by: 'apikey:lead' },
      { action: 'write', field: 'status', value: 'open' },
    ]);
    const second = ok(await lead.get(`/records/a/history?cursor=${first.next_cursor}`));
    expect(second.events).toEqual([
      {
        action: 'write',
        field: 'findings',
        version: versions.findings,
        value: { n: 1 },
        by: 'apikey:peer',
        worker: 'w1',
        strength: 'shared-secret',
        at: expect.any(String),
        evidence: 'log',
        premises,
      },
    ]);
    expect(ok(await lead.get(`/records/a/history?cursor=${second.next_cursor}`))).toEqual({ ...second, events: [] });
    expect(ok(await lead.get('/records/a/history?field=findings')).events).toEqual(second.events);
  });

  test('history reads the same backwards, from any version, and pages through older entries', async () => {
    const { lead, create } = await newClass();
    await create('a');
    const fields = ['findings', 'findings', 'summary', 'findings', 'summary', 'findings', 'findings'];
    for (const field of fields) ok(await lead.patch('/records/a', set(field, 'x')));
    ok(await lead.post('/records/a/tasks/fix/claim'));
    const { events } = ok(await lead.get('/records/a/history'));
    expect(events.map(({ field }) => field)).toEqual([undefined, ...fields, 'fix']);

    for (const limit of [1, 4, 9]) {
      const backwards = [];
      for (let page = { next_cursor: '', more: true }; page.more; backwards.push(...page.events)) {
        page = ok(await lead.get(`/records/a/history?order=newest&limit=${limit}&cursor=${page.next_cursor}`));
        expect(page.events).not.toEqual([]);
      }
      expect(backwards).toEqual(events.toReversed());
    }
    const older = ok(await lead.get(`/records/a/history?order=newest&field=findings&cursor=${events[4].version}`));
    expect(older.events).toEqual([events[2], events[1]]);
    expect(refusal(await lead.get('/records/a/history?order=newest&wait=1'))).toBe('400 INVALID_REQUEST');
  });

  test('wait returns with the next change that the caller may see, or empty at its end', async () => {
    const { lead, viewer, create } = await newClass();
    await create('a');
    const { next_cursor: cursor } = ok(await viewer.get('/records/a/history'));
    const waiting = viewer.get(`/records/a/history?cursor=${cursor}&wait=25`);
    ok(await lead.patch('/records/a', set('cause', 'hidden')));
    expect(ok(await viewer.get(`/records/a/history?cursor=${cursor}&wait=0.3`))).toEqual({
      events: [],
      next_cursor: cursor,
    });
    ok(await lead.patch('/records/a', set('summary', 'shown')));
    expect(ok(await waiting).events).toMatchObject([{ field: 'summary', value: 'shown' }]);
  });

  test('a wait ends when its caller loses the right to read', async () => {
    const { lead, create, edit } = await newClass();
    await create('a');
    const waiting = lead.get('/records/a/history?field=summary&wait=25');
    await edit({ roles: {} });
    expect(refusal(await waiting)).toBe('403 FORBIDDEN');
  });

  test('a wait over 25 seconds, a foreign cursor and a missing record are refused', async () => {
    const { lead } = await newClass();
    expect(refusal(await lead.get('/records/a/history?wait=26'))).toBe('400 INVALID_REQUEST');
    expect(refusal(await lead.get('/records/a/history?cursor=abc'))).toBe('400 INVALID_REQUEST');
    expect(refusal(await lead.get('/records/a/history?wait=25'))).toBe('404 NOT_FOUND');
  });
});
