import { expect, test } from 'vitest';
import { listAudit } from '../../../shared/store/admin/audit.ts';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { ok, onEveryDeployment, refusal, set } from './support/deployments.ts';
import { newQueue, queueFields } from './support/queues.ts';
import { WORK_ROLES } from './support/work.ts';

const idsOf = (letter: string, count: number) => Array.from({ length: count }, (_, n) => letter + n);
const GROUPED = { groupBy: 'customer', priorityBy: 'priority' };

onEveryDeployment(({ newClass, database }) => {
  test.each([1, 2, 4, 100])('groups take turns, the oldest first in each, with claims of %i', async (limit) => {
    const { fill, create, claimAll } = await newQueue(newClass, GROUPED);
    await fill(idsOf('a', 5));
    await fill(idsOf('b', 3));
    for (const id of ['none0', 'none1']) await create(id);
    await fill(['c0'], { priority: -1 });
    await fill(['b-urgent'], { priority: 1 });
    const order = [];
    for (let ids = await claimAll({ limit }); ids.length > 0; ids = await claimAll({ limit })) order.push(...ids);

    expect([order[0], order.at(-1)]).toEqual(['b-urgent', 'c0']);
    const turns = order.slice(1, -1);
    expect(turns.map((id) => id.at(-1)).join('')).toBe('0001112234');
    expect(turns.filter((id) => id[0] === 'a')).toEqual(idsOf('a', 5));
  });

  test("a new group's task is among the next two claims, and a priority that is written counts at once", async () => {
    const { lead, fill, claimAll } = await newQueue(newClass, GROUPED);
    await fill(idsOf('a', 200));
    await claimAll({ limit: 3 });
    await fill(['b0']);
    expect([...(await claimAll({ limit: 1 })), ...(await claimAll({ limit: 1 }))]).toContain('b0');
    await fill(['c0', 'c1']);
    await claimAll({ limit: 1 });
    ok(await lead.patch('/records/c1', set('priority', 5)));
    expect(await claimAll({ limit: 1 })).toEqual(['c1']);
  });

  test('filters keep the turns and the priorities', async () => {
    const { fill, claimAll } = await newQueue(newClass, GROUPED);
    await fill(['a-other', 'b-other'], { priority: 9 });
    await fill(['a0', 'a1', 'b0', 'b1'], { kind: 'x' });
    await fill(['c0'], { kind: 'x', priority: 1 });
    expect(await claimAll({ where: ['kind:x'], limit: 1 })).toEqual(['c0']);
    expect(await claimAll({ where: ['kind:x'], limit: 3 })).toEqual(['a0', 'b0', 'a1']);
    expect(await claimAll({ where: ['customer:b', 'customer:z'] })).toEqual(['b-other', 'b1']);
  });

  test('concurrency holds for claim and claim-next, and a release, a cancellation or a lapse frees its place', async () => {
    const { fill, act, next, claimAll, task, summary } = await newQueue(newClass, { limits: { concurrency: 2 } });
    await fill(idsOf('a', 6));
    expect(await summary()).toMatchObject({ counts: { ready: 6 }, claimable: 2, paused: false });
    expect(await claimAll()).toEqual(['a0', 'a1']);
    expect(await next()).toEqual({ claims: [], held_back: true });
    expect(refusal(await act('claim', 'a5'))).toBe('409 LIMITED');
    expect([(await task('a5')).state, (await summary()).claimable]).toEqual(['ready', 0]);

    ok(await act('release', 'a0', { version: (await task('a0')).version, done: true }));
    ok(await act('claim', 'a5'));
    ok(await act('cancel', 'a1'));
    expect(await claimAll()).toEqual(['a2']);
    ok(await act('renew', 'a2', { version: (await task('a2')).version, lease_seconds: 0.000001 }));
    ok(await act('claim', 'a4'));
    expect(await claimAll()).toEqual([]);
  });

  test.each([false, true])('claims in one batch, with atomic: %s, share the places', async (atomic) => {
    const limits = { groupBy: 'customer', limits: { concurrency: 3 }, groupLimits: { concurrency: 2 } };
    const { lead, fill, counts } = await newQueue(newClass, limits);
    const ids = ['a0', 'a1', 'a2', 'b0', 'b1'];
    await fill(ids);
    const answer = await lead.post('/batch', {
      atomic,
      calls: ids.map((id) => ({ operation: 'claim', id, field: 'build' })),
    });
    if (atomic) expect([answer.error.code, answer.error.index, await counts()]).toEqual(['LIMITED', 2, { ready: 5 }]);
    else
      expect(ok(answer).results.map(({ error }) => error?.code ?? 'ok')).toEqual([
        'ok',
        'ok',
        'LIMITED',
        'ok',
        'LIMITED',
      ]);
  });

  test('a full group holds back only its own tasks, and its counts say so', async () => {
    const queue = await newQueue(newClass, { ...GROUPED, groupLimits: { concurrency: 2 } });
    const { lead, as, fill, create, claimAll, next, letLapse, finish, summary } = queue;
    await fill(idsOf('a', 4), { priority: 9 });
    await fill(['b0', 'c0']);
    await create('none');
    await finish('c0');
    await letLapse('b0');
    expect((await summary()).claimable).toBe(4);
    expect((await claimAll()).sort()).toEqual(['a0', 'a1', 'b0', 'none']);
    expect(await next()).toEqual({ claims: [], held_back: true });
    await fill(['b1', 'b2']);

    const first = await summary('?by=group&limit=1');
    expect(first).toMatchObject({ claimable: 1, groups: [{ group: null, counts: { held: 1 }, claimable: 0 }] });
    expect(await summary(`?by=group&cursor=${first.next_cursor}`)).toMatchObject({
      groups: [
        { group: 'a', counts: { held: 2, ready: 2 }, claimable: 0 },
        { group: 'b', counts: { held: 1, ready: 2 }, claimable: 1 },
        { group: 'c', counts: { done: 1, ready: 0 }, claimable: 0 },
      ],
      next_cursor: null,
    });
    expect(refusal(await as('watcher').get('/tasks/build?by=group'))).toBe('403 FORBIDDEN');
    for (const query of ['review?by=group', 'build?by=group&cursor=x', 'build?limit=1']) {
      expect(refusal(await lead.get(`/tasks/${query}`)), query).toBe('400 INVALID_REQUEST');
    }

    ok(await lead.send('DELETE', '/records/c0'), 204);
    await sweep(database());
    const kept = await database()`select group_key from slateplane.task_groups where class_key = ${queue.key}`;
    expect(kept.map(({ group_key }) => group_key).sort()).toEqual(['', '"a"', '"b"']);
  });

  test.each([
    ['the task', { limits: { rate: '3/400ms' } }],
    ['each group', { groupBy: 'customer', groupLimits: { rate: '3/400ms' } }],
  ])('no span holds more claims than the rate of %s, and a waiting call hears when it opens', async (_, keys) => {
    const { lead, fill, next } = await newQueue(newClass, keys);
    await fill(idsOf('a', 10));
    for (let claimed = 0; claimed < 10; ) {
      const { claims } = await next({ limit: 2, wait: 20 });
      expect(claims).not.toEqual([]);
      claimed += claims.length;
    }
    const { events } = ok(await lead.get('/history?field=build'));
    const times = events.map(({ at }) => Date.parse(at));
    expect(times).toHaveLength(10);
    for (const [n, time] of times.slice(3).entries()) expect(time - times[n]).toBeGreaterThanOrEqual(400);
  });

  test('a rate holds for claim too, and a release gives nothing back', async () => {
    const { fill, act, finish, summary } = await newQueue(newClass, {
      groupBy: 'customer',
      groupLimits: { rate: '1/1h' },
    });
    await fill(['a0', 'a1', 'b0']);
    await finish('a0');
    expect(refusal(await act('claim', 'a1'))).toBe('409 LIMITED');
    const { claimable, recent_claims, groups } = await summary('?by=group');
    expect([claimable, recent_claims, groups.map((group) => group.recent_claims)]).toEqual([1, undefined, [1, 0]]);
    ok(await act('claim', 'b0'));
  });

  test('adding, changing and removing these keys reaches the records of a class in use', async () => {
    const { edit, fill, claimAll, summary } = await newQueue(newClass, {});
    await fill([...idsOf('a', 5), ...idsOf('b', 5)]);
    expect(await claimAll({ limit: 1 })).toEqual(['a0']);
    const limitTo = (concurrency: number) =>
      edit({ fields: queueFields({ groupBy: 'customer', groupLimits: { concurrency } }) });
    await limitTo(1);
    expect(await claimAll()).toEqual(['b0']);
    await limitTo(2);
    expect((await claimAll()).sort()).toEqual(['a1', 'b1']);
    await edit({ fields: queueFields({}) });
    expect(await claimAll({ limit: 2 })).toEqual(['a2', 'a3']);
    await limitTo(4);
    expect(await claimAll()).toEqual(['b2', 'b3']);
    expect((await summary('?by=group')).groups).toMatchObject(
      ['a', 'b'].map((group) => ({ group, counts: { held: 4, ready: 1 } })),
    );
  });

  test('a renamed task keeps its pause, and what counts against its limits', async () => {
    const keys = { groupBy: 'customer', limits: { rate: '3/1h' }, groupLimits: { concurrency: 1 } };
    const { lead, edit, fill, claimAll } = await newQueue(newClass, keys);
    await fill(['a0', 'a1']);
    expect(await claimAll()).toEqual(['a0']);
    expect(ok(await lead.get('/tasks/build')).recent_claims).toBe(1);
    await fill(['b0', 'c0', 'd0']);
    ok(await lead.post('/tasks/build/pause'));
    const { build, ...others } = queueFields({ ...keys, renamedFrom: 'build' });
    await edit({ fields: { ...others, run: build }, roles: { lead: WORK_ROLES.lead } });
    expect(await claimAll({}, 'run')).toEqual([]);
    ok(await lead.post('/tasks/run/resume'));
    expect(await claimAll({}, 'run')).toEqual(['b0', 'c0']);
  });

  test('nothing is claimed during a pause, leases run on, and a waiting call hears of its end', async () => {
    const { name, lead, peer, edit, fill, act, next, summary } = await newQueue(newClass, {});
    await fill(['a0', 'a1']);
    const { version } = ok(await act('claim', 'a0'));
    expect(refusal(await peer.post('/tasks/build/pause'))).toBe('403 FORBIDDEN');
    for (const _ of [1, 2])
      expect(ok(await lead.post('/tasks/build/pause', { evidence: 'outage' }))).toEqual({ paused: true });
    await edit({ fields: queueFields({ maxAttempts: 3 }) });

    expect(await next()).toEqual({ claims: [], held_back: true });
    expect((await act('claim', 'a1')).error).toMatchObject({ code: 'LIMITED', paused: true });
    expect(await summary()).toMatchObject({ paused: true, claimable: 0, counts: { ready: 1, held: 1 } });
    ok(await act('claim', 'a1', {}, 'review'));
    ok(await act('renew', 'a0', { version }));
    ok(await act('release', 'a0', { version, done: true }));

    const waiting = next({ wait: 20 });
    expect(ok(await lead.post('/tasks/build/resume'))).toEqual({ paused: false });
    expect((await waiting).claims).toMatchObject([{ id: 'a1' }]);
    expect(await next()).toEqual({ claims: [] });
    const entries = (await listAudit(database(), 1000)).filter(
      ({ details }) => details.class === name && details.field,
    );
    expect(entries.map(({ action }) => action).sort()).toEqual(['pause', 'resume']);
  });
});
