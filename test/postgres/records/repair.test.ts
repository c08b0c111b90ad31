import { expect, test } from 'vitest';
import { ok, onEveryDeployment, refusal, set, unique } from './support/deployments.ts';
import { newWorkClass, WORK_FIELDS, WORK_ROLES } from './support/work.ts';

const FIELDS = {
  ...WORK_FIELDS,
  due: { type: 'time', mode: 'soft' },
  build: { type: 'task', priorityBy: 'priority', deadlineBy: 'due', maxAttempts: 1 },
};

onEveryDeployment(({ newClass, database }) => {
  /** A class in which each of these records has failed with its error. */
  async function afterOutage(errors: Record<string, string>, spec = {}) {
    const made = await newWorkClass(newClass, { fields: FIELDS, ...spec });
    for (const [id, evidence] of Object.entries(errors)) {
      await made.create(id, { amount: id.length });
      await made.attempt(id, { failed: true, evidence });
    }
    const many = (verb: string, body: object, headers?: object) =>
      made.lead.post(`/tasks/build/${verb}-many`, body, headers);
    async function ids(query: string) {
      const found = [];
      for (let cursor = ''; cursor !== null; ) {
        const page = ok(await made.lead.get(`/records?${query}&fields=&limit=2${cursor && `&cursor=${cursor}`}`));
        found.push(...page.records.map(({ id }) => id));
        cursor = page.next_cursor;
      }
      return found;
    }
    return { ...made, many, ids };
  }

  test("a group's text with exact leaves out the groups that only contain it", async () => {
    const { many } = await afterOutage({ a: 'Timeout', b: 'Timeout in the vendor' });
    const matching = async (more) => ok(await many('reopen', { state: 'failed', dry_run: true, ...more })).changed;
    expect([await matching({ error: 'Timeout' }), await matching({ error: 'Timeout', exact: true })]).toEqual([2, 1]);
    expect(refusal(await many('cancel', { state: 'failed', exact: true }))).toBe('400 INVALID_REQUEST');
  });

  test('errors are grouped by their last line, with the time of the last failure', async () => {
    const { lead, viewer, create, attempt, letLapse } = await afterOutage({
      a: 'trace\n529 overloaded (req_1)',
      b: 'b has no topic',
      cc: 'other trace\n529 overloaded (req_2)',
    });
    await create('fine');
    await create('slow');
    await letLapse('slow');
    ok(await lead.patch('/records/cc', set('priority', 1)));

    const { errors, more } = ok(await lead.get('/tasks/build/errors'));
    const failedAt = ok(await lead.get('/records/cc/history?field=build')).events.at(-1).at;
    expect([errors, more]).toEqual([
      [
        { error: '529 overloaded (#)', count: 2, ids: ['cc', 'a'], last_at: failedAt },
        expect.objectContaining({ error: 'The lease of apikey:lead lapsed.', count: 1 }),
        expect.objectContaining({ error: '# has no topic', ids: ['b'] }),
      ],
      undefined,
    ]);
    expect(ok(await lead.get('/tasks/build/errors?where=amount:2')).errors).toMatchObject([{ ids: ['cc'] }]);
    expect(ok(await lead.get('/tasks/build/errors?prefix=b')).errors).toMatchObject([{ ids: ['b'] }]);
    expect((await viewer.get('/tasks/build/errors')).status).toBe((await viewer.get('/tasks/build')).status);
    await create('backing-off');
    await attempt('backing-off', { retry_after_seconds: 3600 });
    expect(ok(await lead.get('/tasks/build/errors?state=delayed')).errors).toMatchObject([{ ids: ['backing-off'] }]);
    expect(ok(await viewer.get('/tasks/review/errors'))).toEqual({ errors: [] });
  });

  test('reopen-many changes those of one error, with the usual event, and a dry run nothing', async () => {
    const { lead, many, counts, ids } = await afterOutage({
      a: 'Took 29',
      b: 'Took 3',
      c: 'no topic',
      dd: 'Took 50',
    });
    const changed = async (body: object) => ok(await many('reopen', { state: 'failed', ...body })).changed;
    expect(await changed({ dry_run: true })).toBe(4);
    expect(await changed({ dry_run: true, error: 'Took #' })).toBe(3);
    expect(await changed({ dry_run: true, error: 'ok 2' })).toBe(1);
    expect(await changed({ dry_run: true, prefix: 'd' })).toBe(1);
    expect(await counts()).toEqual({ failed: 4 });

    const body = { state: 'failed', error: 'Took #', where: ['amount:1'], evidence: 'It is back', resume: true };
    expect(ok(await many('reopen', body))).toEqual({ changed: 2, refused: [], next_cursor: null });
    expect(await ids('where=build:ready')).toEqual(['a', 'b']);
    expect(ok(await lead.get('/records/a/history?field=build')).events.at(-1)).toMatchObject({
      action: 'reopen',
      by: 'apikey:lead',
      evidence: 'It is back',
      resume: true,
    });
  });

  test('a task that refuses is named, and holds up no other', async () => {
    const { lead, many, counts } = await afterOutage({ late: 'x', other: 'x' });
    ok(await lead.patch('/records/late', set('due', '2001-01-01T00:00:00Z')));
    expect(ok(await many('reopen', { state: 'failed' }))).toMatchObject({
      changed: 1,
      refused: [{ id: 'late', message: expect.stringContaining('deadline') }],
    });
    expect(await counts()).toEqual({ failed: 1, ready: 1 });
  });

  test('a retry does not reopen a task that has been done again', async () => {
    const { create, finish, many, counts } = await afterOutage({});
    await create('a');
    await finish('a');
    const key = { 'idempotency-key': unique('key') };
    ok(await many('reopen', { state: 'done' }, key));
    await finish('a');
    expect(ok(await many('reopen', { state: 'done' }, key)).refused).toEqual([]);
    expect(await counts()).toEqual({ done: 1 });
    expect(refusal(await many('reopen', { state: 'failed' }, key))).toBe('422 IDEMPOTENCY_MISMATCH');
  });

  test('cancel-many goes through its pages, and ends leases only if it is asked to', async () => {
    const { lead, act, many, counts } = await afterOutage({});
    for (const half of ['a', 'b']) {
      const calls = Array.from({ length: 130 }, (_, index) => ({ operation: 'create_record', id: half + index }));
      ok(await lead.post('/batch', { calls, atomic: true }));
    }
    const { version } = ok(await act('claim', 'a0'));
    const first = ok(await many('cancel', { state: 'ready' }));
    const second = ok(await many('cancel', { state: 'ready', cursor: first.next_cursor }));
    expect([first.changed, second.changed, second.next_cursor]).toEqual([250, 9, null]);
    expect(await counts()).toEqual({ cancelled: 259, held: 1 });
    ok(await many('cancel', { state: 'held', evidence: 'Wrong prompt' }));
    expect((await act('renew', 'a0', { version })).error.message).toContain('Wrong prompt');
  });

  test('a call that could choose more than was meant is refused', async () => {
    const { peer, many, counts } = await afterOutage({ a: 'x' });
    for (const verb of ['reopen', 'cancel']) {
      expect(refusal(await peer.post(`/tasks/build/${verb}-many`, { state: 'failed' }))).toBe('403 FORBIDDEN');
      for (const wrong of [
        { state: undefined },
        { error: '' },
        { prefix: '' },
        { where: ['build:done'] },
        { cursor: 'x' },
      ]) {
        expect(refusal(await many(verb, { state: 'failed', ...wrong })), JSON.stringify(wrong)).toBe(
          '400 INVALID_REQUEST',
        );
      }
    }
    expect(await counts()).toEqual({ failed: 1 });
  });

  test("a list goes by a task's last change, and its ready ones as claim-next would take them", async () => {
    const { lead, key, create, act, attempt, claimAll, ids } = await afterOutage({ c: 'x', a: 'x', b: 'x' });
    ok(await lead.patch('/records/c', set('amount', 9)));
    expect(await ids('where=build:failed&order_by=-build')).toEqual(['b', 'a', 'c']);
    expect(await ids('order_by=build')).toEqual(['c', 'a', 'b']);

    const priorities = [0, 2.5, -1, 1e21, 2.5, undefined, 1e-7, 0, -1e21, 7];
    for (const [index, priority] of priorities.entries())
      await create(`r${index}`, priority === undefined ? {} : { priority });
    ok(await act('reopen', 'a'));
    await attempt('r9', { retry_after_seconds: 3600 });
    await database()`update slateplane.tasks set due_at = now() where class_key = ${key} and due_at is not null`;
    const listed = await ids('where=build:ready&order_by=build');
    expect(listed).toEqual(['r3', 'r9', 'r1', 'r4', 'r6', 'a', 'r0', 'r5', 'r7', 'r2', 'r8']);
    expect(await claimAll()).toEqual(listed);
  });

  test('the feed says who deleted each record', async () => {
    const roles = { ...WORK_ROLES, peer: { ...WORK_ROLES.peer, delete: true } };
    const { lead, peer } = await afterOutage({ a: 'x', b: 'x' }, { roles });
    await Promise.all([lead.send('DELETE', '/records/a'), peer.send('DELETE', '/records/b')]);
    const deletions = ok(await lead.get('/history')).events.filter(({ action }) => action === 'delete');
    expect(deletions.map(({ id, by }) => `${id} ${by}`).sort()).toEqual(['a apikey:lead', 'b apikey:peer']);
  });
});
