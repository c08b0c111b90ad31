import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { createGateway } from '../../../functions/gateway/gateway.ts';
import { classHistory } from '../../../functions/gateway/operations/feed.ts';
import { claimNext } from '../../../functions/gateway/operations/queue.ts';
import { history } from '../../../functions/gateway/operations/reads.ts';
import { createLogger } from '../../../shared/log.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { connect, type Database } from '../../../shared/store/database.ts';
import { openStream } from '../../support/event-stream.ts';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway, type TestGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { ok, set } from '../records/support/deployments.ts';

const JOBS = classOf('jobs', {
  fields: { kind: { type: 'integer', mode: 'soft' }, log: { type: 'append' }, work: { type: 'task' } },
  roles: { all: { identities: ['apikey:*'], read: ['*'], write: ['*'], claim: ['*'] } },
});
const WAITERS = 60;

let store: TestGateway;
let writer: ReturnType<typeof httpCaller>;
let counted: Database;
let gateway: ReturnType<typeof createGateway>;
let statements: string[] = [];

// The waiters' gateway hears of the writer's changes only by its poll.
beforeAll(async () => {
  store = await startGateway(inject('postgresUrl'));
  await store.apply(JOBS);
  writer = httpCaller(`${store.url}/v1/classes/jobs`, store.key('writer'));
  for (let n = 0; n < WAITERS; n++) ok(await writer.post('/records', { id: `r${n}` }), 201);
  counted = connect(store.databaseUrl, { timeoutSeconds: 60, driver: { debug: (_, text) => statements.push(text) } });
  gateway = createGateway({ database: counted, log: createLogger({ level: 'silent' }) });
});
afterAll(async () => {
  await counted.end();
  await store.stop();
});

/** Starts `count` waiting calls. */
async function crowd(count: number, operation, inputOf: (n: number) => object, name = (_: number) => 'agent') {
  const leaving = new AbortController();
  const answers = [];
  const calls = Array.from({ length: count }, async (_, n) => {
    const options = {
      token: await store.key(name(n)),
      worker: `w${n}`,
      signal: () => AbortSignal.any([leaving.signal]),
    };
    const json = await gateway.perform(operation, { class: 'jobs', wait: 25, ...inputOf(n) }, options);
    answers.push(JSON.parse(json));
  });
  return {
    answers,
    leave() {
      leaving.abort();
      return Promise.all(calls);
    },
  };
}

/** The other statements that are sent during the next `polls` polls. */
async function besidePolls(polls: number) {
  statements = [];
  const isPoll = (text: string) => text.includes('poll_classes');
  await eventually(() => expect(statements.filter(isPoll).length).toBeGreaterThanOrEqual(polls), { interval: 10 });
  return statements.filter((text) => !isPoll(text));
}
const settled = (most: number) =>
  eventually(async () => expect((await besidePolls(3)).length).toBeLessThanOrEqual(most));

test('waiters on many records share one poll, and a change wakes only its own', async () => {
  const waiting = await crowd(WAITERS, history, (n) => ({ id: `r${n}`, field: 'log' }));
  await settled(0);
  statements = [];
  ok(await writer.patch('/records/r7', set('log', 1)));
  await eventually(() => expect(waiting.answers).toMatchObject([{ events: [{ value: 1 }] }]));
  expect(statements.filter((text) => text.includes('read_events'))).toHaveLength(1);
  await waiting.leave();
});

test('followers of a class share their reads, whoever they are, and one more costs nothing', async () => {
  const { next_cursor: cursor } = ok(await writer.get('/history?cursor=now'));
  const name = (n: number) => `follower${n % 5}`;
  const first = await crowd(WAITERS, classHistory, () => ({ cursor }), name);
  await settled(0);
  const [second, during] = await Promise.all([crowd(WAITERS, classHistory, () => ({ cursor }), name), besidePolls(2)]);
  // One, if another database's transaction has made the idle followers' cursor differ.
  expect(during.length).toBeLessThanOrEqual(1);

  statements = [];
  ok(await writer.patch('/records/r1', set('log', 2)));
  await eventually(() => expect([...first.answers, ...second.answers]).toHaveLength(2 * WAITERS));
  for (const { events } of [...first.answers, ...second.answers])
    expect(events).toMatchObject([{ id: 'r1', value: 2 }]);
  expect(statements.filter((text) => text.includes('read_feeds'))).toHaveLength(1);
});

test('idle workers make one call a poll between them, whatever their filters, and each still gets its task', async () => {
  const waiting = await crowd(WAITERS, claimNext, (n) => ({ field: 'work', where: [`kind:${n % 20}`] }));
  await settled(4);
  for (const id of ['r1', 'r2', 'r3', 'r4']) ok(await writer.patch(`/records/${id}`, set('kind', 13)));
  await eventually(() => expect(waiting.answers.map(({ id }) => id).sort()).toEqual(['r1', 'r2', 'r3']));
  await waiting.leave();
});

test('an identity may hold only so many waits, and others are not affected', async () => {
  const waiting = await crowd(LIMITS.waitsPerIdentity, history, () => ({ id: 'r9', field: 'log' }));
  await settled(0);
  const oneMore = async (name: string) =>
    gateway.perform(history, { class: 'jobs', id: 'r9', wait: 1 }, { token: await store.key(name) });
  await expect(oneMore('agent')).rejects.toMatchObject({
    code: 'RATE_LIMITED',
    message: expect.stringContaining('1024'),
  });
  await oneMore('other');
  await waiting.leave();
  await oneMore('agent');
});

test('a stream counts as one wait for as long as it is open', async () => {
  const limit = LIMITS.waitsPerIdentity;
  Object.assign(LIMITS, { waitsPerIdentity: 1 });
  try {
    const open = async () => openStream(`${store.url}/v1/classes/jobs/history?cursor=now`, await store.key('streamer'));
    await writer.send('HEAD', '/history?cursor=now', undefined, {
      authorization: `Bearer ${await store.key('streamer')}`,
      accept: 'text/event-stream',
    });
    const first = await open();
    ok(await writer.patch('/records/r1', set('log', 3)));
    await eventually(() => expect(first.events()).toHaveLength(1));
    expect((await open()).response.status).toBe(429);
    first.close();
    await eventually(async () => {
      const next = await open();
      next.close();
      expect(next.response.status).toBe(200);
    });
  } finally {
    Object.assign(LIMITS, { waitsPerIdentity: limit });
  }
});
