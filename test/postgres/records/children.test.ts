import { expect, test } from 'vitest';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { eventually } from '../../support/eventually.ts';
import { allIds, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';
import { JOB_FIELDS, newJobClass } from './support/jobs.ts';
import { WORK_ROLES } from './support/work.ts';

const needing = (id: string, ...needs: string[]) => ({ id, ...set('needs', needs) });

onEveryDeployment(({ newClass, database }) => {
  test('children of another class are made once, listed in order, and wake their parent when the last has ended', async () => {
    const parents = await newJobClass(newClass);
    const { customer, report } = JOB_FIELDS;
    const questions = await newJobClass(newClass, {
      fields: { customer, report, answer: { type: 'task', maxAttempts: 1 } },
      roles: { lead: WORK_ROLES.lead },
    });
    await parents.create('a', { customer: 'acme' });
    const job = await parents.hold('a');
    const asked = ['x', 'y', 'z'].map((text) => ({ class: questions.name, task: undefined, ...set('report', text) }));
    const { ids } = ok(await job.spawn(asked), 201);
    expect(ids).toEqual(Array(3).fill(expect.stringMatching(/^[0-9a-f]{24}$/)));
    expect(ok(await job.spawn(asked), 201).ids).toEqual(ids);
    expect(await allIds(questions.lead, 'where=customer:acme')).toEqual(ids.toSorted());
    expect(ok(await questions.lead.get(`/records/${ids[0]}`)).parent).toEqual({
      class: parents.name,
      id: 'a',
      task: 'build',
    });
    ok(await job.release({ until: { name: 'joined', children: true } }));

    await questions.finish(ids[2], 'answer');
    await questions.attempt(ids[0], { failed: true, evidence: 'No luck' }, 'answer');
    expect(await parents.counts()).toEqual({ waiting: 1 });
    const waking = parents.lead.post('/tasks/build/claim-next', { wait: 20 });
    await questions.lead.send('DELETE', `/records/${ids[1]}`);
    expect(ok(await waking).steps).toEqual({ parts: ids, joined: { ended_by: 'children' } });

    const first = await parents.children('a', '?name=parts&fields=report&limit=2');
    const second = await parents.children('a', `?cursor=${first.next_cursor}`);
    expect([...first.children, ...second.children]).toMatchObject([
      {
        id: ids[0],
        state: 'failed',
        ended: true,
        last_error: 'No luck',
        record: { fields: { report: { value: 'x' } } },
      },
      { id: ids[1], state: 'missing', ended: true },
      { class: questions.name, id: ids[2], state: 'done', ended: true },
    ]);
    expect([second.next_cursor, (await parents.children('a', '?name=other')).children]).toEqual([null, []]);
    expect((await parents.children('a', '?state=missing')).children).toMatchObject([{ id: ids[1] }]);
    const { events } = ok(await questions.lead.get(`/records/${ids[2]}/history`));
    expect(await parents.children('a', '?state=done&overview=true&limit=1')).toMatchObject({
      children: [{ id: ids[2], created_at: events[0].at, changed_at: events.at(-1).at, parent_tasks: [] }],
      next_cursor: null,
      counts: { done: 1, failed: 1, missing: 1 },
    });
    expect((await parents.children('a', '?name=other&overview=true')).counts).toEqual({});
  });

  test('a refused child leaves no other behind, and the refusal says which it was', async () => {
    const { lead, create, hold } = await newJobClass(newClass);
    const closed = await newClass({ roles: { lead: { identities: ['apikey:lead'], read: ['*'] } } });
    const narrow = await newJobClass(newClass, {
      fields: { ...JOB_FIELDS, customer: { ...JOB_FIELDS.customer, enum: ['other'] } },
    });
    await create('a', { customer: 'acme' });
    const job = await hold('a');
    const refused = [
      ['a', 'ALREADY_EXISTS', 'children[1]'],
      ['one', 'INVALID_REQUEST', 'children[1].id'],
      [set('customer', 'other'), 'INVALID_VALUE', 'children[1]'],
      [{ class: narrow.name }, 'INVALID_VALUE', 'children[1]'],
      [set('report', 5), 'INVALID_VALUE', 'children[1].writes[0].value'],
      [needing('two', 'one'), 'INVALID_VALUE', 'children[1].writes[0].value'],
      [{ task: undefined }, 'INVALID_REQUEST', 'children[1].task'],
      [{ class: closed.name, task: 'fix' }, 'FORBIDDEN', 'children[1]'],
    ];
    for (const [second, code, path] of refused) {
      expect((await job.spawn([needing('one', 'two'), second])).error).toMatchObject({ code, path });
    }
    expect(refusal(await job.spawn(Array(1001).fill({})))).toBe('400 INVALID_REQUEST');
    ok(await job.step('taken', ['looks', 'like', 'ids']));
    expect(refusal(await job.spawn(['one'], 'taken'))).toBe('400 INVALID_REQUEST');
    expect(await allIds(lead, '')).toEqual(['a']);
    expect(ok(await job.spawn([{ id: 'one', ...set('customer', 'acme') }]), 201).ids).toEqual(['one']);
  });

  test('a child that is blocked by a failure, at any remove, has ended, until that is mended', async () => {
    const { parentOf, create, attempt, act, finish, state, children, hold } = await newJobClass(newClass);
    await create('root-cause');
    await create('between', { needs: ['root-cause'] });
    await parentOf('a', [needing('far', 'between'), { ...needing('later', 'far'), task: 'review' }]);
    await attempt('root-cause', { failed: true });
    expect([await state('a'), (await children('a')).children]).toMatchObject([
      'ready',
      Array(2).fill({ state: 'blocked', ended: true }),
    ]);

    // One that is born so has ended too.
    await parentOf('b', [needing('stillborn', 'between')]);
    expect(await state('b')).toBe('ready');

    ok(await act('reopen', 'root-cause'));
    ok(await (await hold('a')).release({ until: { children: true } }));
    for (const id of ['root-cause', 'between', 'far', 'later']) await finish(id);
    expect(await state('a')).toBe('waiting');
    await finish('later', 'review');
    expect(await state('a')).toBe('ready');
  });

  test("a child whose last lease lapses wakes its parent with no worker's help", async () => {
    const { parentOf, letLapse, state } = await newJobClass(newClass);
    await parentOf('a', ['child']);
    await letLapse('child');
    await eventually(async () => {
      await sweep(database());
      expect(await state('a')).toBe('ready');
    });
  });

  const ENDINGS = {
    'was cancelled': ({ act }) => act('cancel', 'a'),
    'has failed': (_, job) => job.release({ failed: true }),
    'is done': (_, job) => job.release({ done: true }),
    'started afresh': ({ act }, job) => job.release().then(() => act('reopen', 'a')),
    'was deleted': ({ lead }, job) => job.release().then(() => lead.send('DELETE', '/records/a')),
    'has expired': ({ expire }) => expire('a').then(() => sweep(database())),
  };

  test.each(Object.keys(ENDINGS))(
    'open children are cancelled at any depth, and say why, when their parent %s',
    async (why) => {
      const jobs = await newJobClass(newClass);
      const { create, hold, fanOut, finish, fields, act, state } = jobs;
      await create('a');
      const job = await hold('a');
      ok(await job.spawn(['done', 'middle']), 201);
      await finish('done');
      await fanOut('middle', ['leaf']);
      const leaf = await hold('leaf');
      await ENDINGS[why](jobs, job);

      await eventually(async () => expect(await state('leaf')).toBe('cancelled'));
      const { build, review, publish } = await fields('middle');
      expect([build, review, publish]).toMatchObject(
        Array(3).fill({ state: 'cancelled', last_error: expect.stringContaining(why) }),
      );
      expect((await leaf.step('late', 1)).error).toMatchObject({ code: 'LEASE_LOST', state: 'cancelled' });
      expect([await state('done'), await state('done', 'review')]).toEqual([
        'done',
        why === 'is done' ? 'ready' : 'cancelled',
      ]);
      for (const id of ['leaf', 'done']) expect(refusal(await act('reopen', id))).toBe('409 CLOSED');
    },
  );

  test('an orphan that no follow-up has reached yet is neither claimed nor renewed', async () => {
    const { key, parentOf, fanOut, hold, act, claimAll, state } = await newJobClass(newClass);
    await parentOf('a', ['held', 'middle']);
    await fanOut('middle', ['leaf']);
    const { version } = await hold('held');
    await database()`
      update slateplane.tasks set stopped = 'cancelled'
      where field = 'build' and record_key = (select key from slateplane.records where class_key = ${key} and id = 'a')`;
    expect(refusal(await act('renew', 'held', { version }))).toBe('409 LEASE_LOST');
    expect([await claimAll(), await state('leaf')]).toEqual([[], 'cancelled']);
  });

  test.each([{}, { groupBy: 'customer' }])(
    'a claim goes past orphans, and leaves them to follow-ups (%j)',
    async (more) => {
      const fields = { ...JOB_FIELDS, build: { ...JOB_FIELDS.build, ...more } };
      const { key, create, parentOf, fanOut, claimAll, counts } = await newJobClass(newClass, { fields });
      const named = (prefix: string) => Array.from({ length: 20 }, (_, index) => prefix + index);
      await parentOf('a', named('child'), { customer: 'acme' });
      await fanOut('child0', named('grandchild'));
      await parentOf('b', ['wanted'], { customer: 'globex' });
      await fanOut('child1', named('late'));
      await create('last', { customer: 'initech' });
      // This makes it the turn of the orphans' group.
      await database()`update slateplane.group_changes set turn = 0 where class_key = ${key} and group_key = '"acme"'`;
      await database()`update slateplane.task_groups set turn = 0 where class_key = ${key} and group_key = '"acme"'`;
      await database()`
      update slateplane.tasks set stopped = 'cancelled'
      where field = 'build' and record_key = (select key from slateplane.records where class_key = ${key} and id = 'a')`;
      expect([await claimAll({ limit: 1 }), await claimAll({ limit: 1 })]).toEqual([['wanted'], ['last']]);
      // A slow machine starts its walk again, at the cost of one more each time.
      expect((await counts()).ready).toBeGreaterThan(30);
      expect(await claimAll()).toEqual([]);
    },
  );

  test('resuming a tree keeps what is done and saved, and reopening it starts a new one', async () => {
    const { parentOf, fanOut, hold, finish, attempt, act, counts, children, claimAll } = await newJobClass(newClass);
    await parentOf('a', ['done', 'failed', 'middle']);
    await finish('done');
    await attempt('failed', { failed: true });
    await fanOut('middle', ['leaf']);
    ok(await act('cancel', 'a'));
    await eventually(async () => expect(await counts()).toEqual({ done: 1, failed: 1, cancelled: 3 }));
    ok(await act('reopen', 'a', { resume: true }));
    await eventually(async () => expect(await counts()).toEqual({ done: 1, ready: 4 }));
    expect((await hold('middle')).steps).toEqual({ parts: ['leaf'] });

    ok(await act('reopen', 'a'));
    expect((await children('a')).children).toEqual([]);
    await fanOut('a', ['new']);
    expect([(await children('a')).children, await claimAll()]).toMatchObject([[{ id: 'new' }], ['new']]);
  });

  test('a tree has at most 16 levels and 100,000 records', async () => {
    const { key, create, hold } = await newJobClass(newClass);
    await create('level-1');
    for (let level = 1; level < 16; level++)
      ok(await (await hold(`level-${level}`)).spawn([`level-${level + 1}`]), 201);
    expect((await (await hold('level-16')).spawn(['deeper'])).error.message).toContain('16 levels');

    await create('wide');
    const job = await hold('wide');
    ok(await job.spawn(['first']), 201);
    await database()`
      update slateplane.trees set size = 99997
      where root_key = (select key from slateplane.records where class_key = ${key} and id = 'wide')`;
    expect((await job.spawn([{}, {}, {}], 'more')).error.message).toContain('100,000');
    ok(await job.spawn([{}, {}], 'more'), 201);
  });

  test('idle records do not expire while a task of theirs waits, nor children while their parent is open', async () => {
    const ttl = { after: '1h', from: 'lastChange' };
    const { lead, parentOf, finish } = await newJobClass(newClass, { ttl });
    const expiring = async () =>
      ok(await lead.get('/records')).records.flatMap(({ id, expires_at }) => (expires_at ? id : []));
    await parentOf('a', ['child']);
    expect(await expiring()).toEqual([]);
    await finish('child');
    expect(await expiring()).toEqual(['a']);
    await finish('a');
    expect(await expiring()).toEqual(['a', 'child']);
  });

  test('nothing is left of a tree whose records are deleted, in any order', async () => {
    const { key, lead, parentOf } = await newJobClass(newClass);
    await parentOf('a', ['before', 'after']);
    const [{ key: root }] = await database()`select key from slateplane.records where class_key = ${key} and id = 'a'`;
    for (const id of ['before', 'a', 'after']) await lead.send('DELETE', `/records/${id}`);
    const left = await database()`
      select from slateplane.children where root_key = ${root} union all select from slateplane.trees where root_key = ${root}`;
    expect(left).toHaveLength(0);
  });
});
