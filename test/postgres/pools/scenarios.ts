// The rules of docs/contexts/pools.md. Each scenario is played by every kind of worker.
import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import {
  cut,
  hang,
  internal,
  loseReply,
  notAGateway,
  pass,
  rateLimited,
  unavailable,
  withholdReply,
} from './support/proxy.ts';
import type { Stage } from './support/stage.ts';

export type Scenarios = Record<string, (stage: Stage) => Promise<void>>;

const DONE_AT_ONCE = { state: 'done', attempts: 1, failures: 0 };
/** More failed attempts than a client's own retries cover. */
export const OUTAGE = [unavailable, cut, rateLimited, cut, unavailable, rateLimited, cut, unavailable];
export const numbered = (count: number) => Array.from({ length: count }, (_, index) => `t${index}`);
const lastLine = (text: string) => text.split('\n').at(-1);

/** The pool drains with nothing to report, and each of these tasks has run once and is done. */
async function expectAllDone({ task, ran }: Stage, worker, ids: string[]) {
  expect(await worker.exited, worker.output.stderr).toBe(0);
  expect(ran().toSorted()).toEqual(ids.toSorted());
  for (const id of ids) expect(await task(id), id).toMatchObject(DONE_AT_ONCE);
  expect(worker.errors().filter(({ id }) => id !== null)).toEqual([]);
}

export const SCENARIOS: Scenarios = {
  async 'a job that throws has failed, with the cause as the last line, and the pool goes on'(stage) {
    const { create, start, job, task } = stage;
    await create('caused', 'grouped', 'healthy');
    const worker = await start({ drain: true });
    (await job()).end({ do: 'throw', message: 'the wrapper', cause: 'disk full' });
    (await job()).end({ do: 'throw', message: 'the group', cause: 'no route', group: true });
    (await job()).end();
    expect(await worker.exited).toBe(0);
    const [caused, grouped] = [await task('caused'), await task('grouped')];
    expect(caused).toMatchObject({ state: 'delayed', failures: 1, last_error: expect.stringContaining('the wrapper') });
    expect([lastLine(caused.last_error), lastLine(grouped.last_error)]).toEqual([
      expect.stringMatching(/disk full$/),
      expect.stringMatching(/no route$/),
    ]);
    if (stage.kind !== 'task-run') expect(caused.last_error).toMatch(/^ {2}.*worker\.(mjs|py)/m);
    expect(await task('healthy')).toMatchObject(DONE_AT_ONCE);
    expect(
      worker
        .errors()
        .map(({ id }) => id)
        .toSorted(),
    ).toEqual(['caused', 'grouped']);
  },

  async "a job's cancelled helper is that job's failure"({ create, start, job, task }) {
    await create('a', 'b');
    const worker = await start({ drain: true });
    (await job()).end({ do: 'cancelled_helper' });
    (await job()).end();
    expect(await worker.exited).toBe(0);
    expect([await task('a'), await task('b')]).toMatchObject([{ state: 'delayed', failures: 1 }, DONE_AT_ONCE]);
  },

  async 'a pool that drains does not end while ready tasks are held back'(stage) {
    await stage.create('a', 'b');
    await stage.records.pause('run');
    stage.letJobsReturn();
    // The second claim shows that the first one's empty answer did not end the pool.
    const askedTwice = stage.proxy.next('claim_next', pass, pass);
    const worker = await stage.start({ drain: true });
    await askedTwice;
    await stage.records.resume('run');
    await expectAllDone(stage, worker, ['a', 'b']);
  },

  async 'a job is told to stop at its timeout, long before its first renewal is due'({ create, start, job, records }) {
    await create('a');
    const worker = await start({ drain: true }, 'timed');
    (await job()).end({ do: 'await_loss' });
    expect(await worker.exited).toBe(0);
    expect((await records.get('a')).fields.timed).toMatchObject({
      state: 'failed',
      last_error: expect.stringContaining('timeout'),
    });
  },

  async 'a job that ends in an outage is done after it'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true });
    const job = await stage.job();
    const over = stage.proxy.next('release', notAGateway, ...OUTAGE);
    job.end();
    await over;
    await expectAllDone(stage, worker, ['a']);
  },

  async 'a job that throws in an outage has its failure after it'({ create, start, job, task, proxy }) {
    await create('a');
    const worker = await start({ drain: true });
    const running = await job();
    void proxy.next('release', ...OUTAGE);
    running.end({ do: 'throw', message: 'disk full' });
    expect(await worker.exited).toBe(0);
    expect(await task('a')).toMatchObject({ state: 'delayed', last_error: expect.stringMatching(/disk full$/) });
  },

  async 'the lease is renewed while its release is turned away'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, lease_seconds: 9 });
    const job = await stage.job();
    const firstEnd = Date.parse((await stage.task('a')).expires_at);
    const heal = stage.proxy.always('release', unavailable);
    job.end();
    await eventually(() => expect(Date.now()).toBeGreaterThan(firstEnd));
    heal();
    await expectAllDone(stage, worker, ['a']);
  },

  async 'a release whose reply is lost, or never comes, counts once'(stage) {
    await stage.create('a', 'b', 'c', 'd');
    const worker = await stage.start({ drain: true, lease_seconds: 18 });
    for (const fault of [loseReply, withholdReply, hang, internal]) {
      const job = await stage.job();
      const met = stage.proxy.next('release', fault);
      job.end();
      await met;
      await eventually(async () => expect((await stage.task(job.id)).state).toBe('done'));
    }
    await expectAllDone(stage, worker, ['a', 'b', 'c', 'd']);
  },

  async 'a renewal that meets its own release is no loss'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, lease_seconds: 12 });
    const job = await stage.job();
    const heal = stage.proxy.always('release', loseReply);
    job.end();
    await eventually(async () => expect((await stage.task('a')).state).toBe('done'));
    await stage.proxy.next('renew', async ({ forward }) => {
      (await forward())();
      heal();
    });
    await expectAllDone(stage, worker, ['a']);
  },

  async 'a lease is kept although renewals hang, are cut or meet a fault'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, lease_seconds: 15 });
    const job = await stage.job();
    const firstEnd = Date.parse((await stage.task('a')).expires_at);
    await stage.proxy.next('renew', hang, cut, internal);
    await eventually(() => expect(Date.now()).toBeGreaterThan(firstEnd));
    job.end();
    await expectAllDone(stage, worker, ['a']);
  },

  async "a job's write waits out an outage, and is made once"(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true });
    const job = await stage.job();
    void stage.proxy.next('write', loseReply, ...OUTAGE.slice(1));
    expect(await job.ask({ do: 'write', writes: { log: 'once' } })).toBe('ok');
    job.end();
    await expectAllDone(stage, worker, ['a']);
    expect((await stage.records.get('a')).fields.log.count).toBe(1);
  },

  async 'a job whose task is cancelled is stopped, and the pool goes on'({ create, start, job, task, records }) {
    await create('a', 'b');
    const worker = await start({ drain: true, lease_seconds: 9 });
    (await job()).end({ do: 'await_loss' });
    await records.cancel('a', 'run');
    (await job()).end();
    expect(await worker.exited).toBe(0);
    expect([await task('a'), await task('b')]).toMatchObject([{ state: 'cancelled', failures: 0 }, DONE_AT_ONCE]);
    expect(worker.errors()).toEqual([{ id: 'a', code: 'LEASE_LOST' }]);
  },

  async 'a job that is cut off for a whole lease is stopped, and does not count as done'(stage) {
    await stage.create('a');
    const worker = await stage.start({ lease_seconds: 6 });
    const job = await stage.job();
    const heal = stage.proxy.always('any', cut);
    job.end({ do: 'await_loss' });
    await eventually(() => expect(worker.errors()).toContainEqual({ id: 'a', code: 'LEASE_LOST' }));
    heal();
    (await stage.job()).end();
    await eventually(async () => expect(await stage.task('a')).toMatchObject({ state: 'done', attempts: 2 }));
  },

  async 'a release that always meets a fault does not hold the task for ever'({ create, start, job, proxy }) {
    await create('a');
    const worker = await start({ lease_seconds: 6 });
    proxy.always('release', internal);
    (await job()).end();
    await eventually(() => expect(worker.errors()).toContainEqual({ id: 'a', code: 'LEASE_LOST' }));
    expect((await job()).id).toBe('a');
  },

  async "another task's fence fails only the call that meets it"(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, ownToken: true });
    const job = await stage.job();
    expect(await job.ask({ do: 'write', writes: { verdict: 'mine' } })).toBe('LEASE_LOST');
    expect(await job.ask({ do: 'release', options: { done: true, writes: { verdict: 'mine' } } })).toBe('LEASE_LOST');
    expect(await job.ask({ do: 'write', writes: { log: 'still here' } })).toBe('ok');
    job.end();
    await expectAllDone(stage, worker, ['a']);
  },

  async "a job's own release stands, whatever it does next"({ create, start, job, task, records }) {
    await create('a');
    const worker = await start({ drain: true });
    const running = await job();
    expect(await running.ask({ do: 'release', options: { done: true, writes: { log: 'handed on' } } })).toBe('ok');
    running.end({ do: 'throw', message: 'too late' });
    expect(await worker.exited).toBe(0);
    expect(await task('a')).toMatchObject(DONE_AT_ONCE);
    expect((await records.get('a')).fields.log.count).toBe(1);
  },

  async 'a job finishes its task in the batch that creates the next ones'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, ownToken: true });
    const job = await stage.job();
    stage.letJobsReturn();
    const calls = [
      { operation: 'create_record', id: 'b', writes: { log: 'planned' } },
      { operation: 'write', writes: { log: 'split' } },
      { operation: 'release', done: true },
    ];
    void stage.proxy.next('release', loseReply);
    expect(await job.ask({ do: 'batch', calls })).toBe('ok');
    job.end();
    await expectAllDone(stage, worker, ['a', 'b']);
    expect((await stage.records.get('a')).fields.log.count).toBe(1);
  },

  async 'one claim serves the free workers, and none is made for a busy one'(stage) {
    await stage.create(...numbered(6));
    const worker = await stage.start({ drain: true, concurrency: 4 });
    const jobs = await Promise.all(numbered(4).map(stage.job));
    expect(stage.proxy.seen.filter(({ operations }) => operations.includes('claim_next'))).toHaveLength(1);
    jobs.pop().end();
    jobs.push(await stage.job());
    expect((await stage.records.counts('run')).counts).toMatchObject({ held: 4, done: 1, ready: 1 });
    stage.letJobsReturn();
    for (const job of jobs) job.end();
    await expectAllDone(stage, worker, numbered(6));
  },

  async 'a claim whose reply is lost, or never comes, still brings its tasks'(stage) {
    await stage.create('a', 'b');
    stage.letJobsReturn();
    void stage.proxy.next('claim_next', withholdReply, loseReply);
    await expectAllDone(stage, await stage.start({ drain: true, concurrency: 2, lease_seconds: 18 }), ['a', 'b']);
  },

  async 'a pool goes on when the lease of a lost claim has ended by the retry'(stage) {
    await stage.create('gone', 'b');
    stage.letJobsReturn();
    void stage.proxy.next('claim_next', async (passage) => {
      await passage.forward();
      await stage.records.cancel('gone', 'run');
      cut(passage);
    });
    await expectAllDone(stage, await stage.start({ drain: true }), ['b']);
  },

  async 'a draining pool outlasts an outage, and tells of it'(stage) {
    await stage.create('a');
    stage.letJobsReturn();
    void stage.proxy.next('read', internal);
    void stage.proxy.next('claim_next', ...OUTAGE, internal, notAGateway);
    const worker = await stage.start({ drain: true });
    await expectAllDone(stage, worker, ['a']);
    expect(worker.errors()).toContainEqual(expect.objectContaining({ id: null }));
  },

  async 'a draining pool gives up on a gateway that it has never reached'({ start, proxy }) {
    proxy.always('any', cut);
    const worker = await start({ drain: true });
    expect([await worker.exited, worker.output.stderr]).toEqual([1, expect.stringContaining(proxy.url)]);
  },

  async 'a draining pool has all its workers for what a job unblocks or creates'(stage) {
    await stage.create('root');
    for (const id of numbered(8)) await stage.records.create(id, { needs: ['root'] });
    const worker = await stage.start({ drain: true, concurrency: 8 });
    const root = await stage.job();
    await stage.create('late');
    (await stage.job()).end();
    root.end();
    for (const job of await Promise.all(numbered(8).map(stage.job))) job.end();
    await expectAllDone(stage, worker, ['root', 'late', ...numbered(8)]);
  },

  async 'a refused claim ends the pool with the refusal'({ start }) {
    const worker = await start({}, 'rnu');
    expect([await worker.exited, worker.output.stderr]).toEqual([1, expect.stringContaining('"rnu"')]);
  },

  async 'a pool that is stopped leaves nothing held, even in an outage'(stage) {
    await stage.create('a');
    const worker = await stage.start({ concurrency: 2 });
    const job = await stage.job();
    void stage.proxy.next('release', ...OUTAGE.slice(0, 3));
    const exited = worker.stop();
    // The runner stops its commands, where a client lets its jobs finish.
    if (stage.kind !== 'task-run') job.end();
    expect(await exited).toBe(0);
    expect(await stage.task('a')).toMatchObject({ state: stage.kind === 'task-run' ? 'ready' : 'done', failures: 0 });
  },

  async 'tasks that arrive as a pool stops get their attempt back'(stage) {
    await stage.create('a', 'b');
    void stage.proxy.next('claim_next', async ({ forward }) => {
      const passOn = await forward();
      void worker.stop();
      // Nothing shows when a process has handled a signal.
      await delay(700);
      passOn();
    });
    void stage.proxy.next('release', unavailable, cut);
    const worker = await stage.start({ concurrency: 2 });
    expect([await worker.exited, stage.ran()]).toEqual([0, []]);
    for (const id of ['a', 'b'])
      expect(await stage.task(id)).toMatchObject({ state: 'ready', attempts: 0, failures: 0 });
  },
};

/** A command has no `claim.batch`, and its calls come from processes of its own. */
export const NOT_FOR_THE_RUNNER: Scenarios = {
  async 'the root cause of a long chain is the last line'({ create, start, job, task }) {
    await create('a');
    const worker = await start({ drain: true });
    (await job()).end({ do: 'throw', message: 'the wrapper', cause: 'disk full', wrappers: 30 });
    expect(await worker.exited).toBe(0);
    expect((await task('a')).last_error).toMatch(/disk full$/);
  },

  async "a job that returns after its agent's release has not failed, with a result or without"(stage) {
    await stage.create('a', 'b');
    const worker = await stage.start({ drain: true, token: true, into: 'report', lease_seconds: 600 });
    for (const value of [undefined, 'late']) {
      const job = await stage.job();
      await stage.recordsAs(await job.ask({ do: 'token' })).release(job.id, 'run', job.version, { done: true });
      job.end({ do: 'return', value });
    }
    await expectAllDone(stage, worker, ['a', 'b']);
    expect((await stage.records.get('b')).fields.report.value).toBeUndefined();
  },

  async "a job that returns after a renewal has met its agent's release has not failed"(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true, token: true, lease_seconds: 18 });
    const job = await stage.job();
    const agent = stage.recordsAs(await job.ask({ do: 'token' }));
    job.end({ do: 'await_loss', stubborn: true });
    await agent.release('a', 'run', job.version, { done: true });
    await expectAllDone(stage, worker, ['a']);
  },

  async "a claim's batch commits only under the lease"({ create, start, job, records }) {
    await create('a');
    const worker = await start({ lease_seconds: 600 });
    const running = await job();
    const creation = (id) => ({ do: 'batch', calls: [{ operation: 'create_record', id }] });
    expect(await running.ask(creation('in-time'))).toBe('ok');
    await records.cancel('a', 'run');
    // An async job may be cancelled before it can give its result.
    void running.ask(creation('late')).then(() => running.end());
    await eventually(() => expect(worker.errors()).toEqual([{ id: 'a', code: 'LEASE_LOST' }]));
    expect((await records.list()).records.map(({ id }) => id)).toEqual(['a', 'in-time']);
  },

  async "a fault fails a job's write only if it repeats"(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true });
    const job = await stage.job();
    void stage.proxy.next('write', internal, notAGateway);
    expect(await job.ask({ do: 'write', writes: { log: 'second try' } })).toBe('ok');
    stage.proxy.always('write', internal);
    expect(await job.ask({ do: 'write', writes: { log: 'poison' } })).toBe('INTERNAL');
    job.end();
    await expectAllDone(stage, worker, ['a']);
  },

  async "another record's lease in a claim's batch fails only that batch"(stage) {
    await stage.create('a', 'other');
    await stage.records.cancel('other', 'run');
    const worker = await stage.start({ drain: true });
    const job = await stage.job();
    const calls = [{ operation: 'renew', id: 'other', field: 'run', version: 1 }];
    expect(await job.ask({ do: 'batch', calls })).toBe('LEASE_LOST');
    job.end();
    await expectAllDone(stage, worker, ['a']);
  },

  async 'releases and the next claim share a request, also after a fault'(stage) {
    const exchanges = () =>
      stage.proxy.seen.filter(({ operations }) => operations[0] === 'release' && operations.at(-1) === 'claim_next');
    await stage.create(...numbered(6));
    stage.letJobsReturn();
    void stage.proxy.next('release', internal);
    await expectAllDone(stage, await stage.start({ drain: true }), numbered(6));
    expect(exchanges().length).toBeGreaterThanOrEqual(5);
  },

  async 'other calls wait while a renewal is turned away'({ create, start, job, proxy }) {
    await create('a');
    await start({ lease_seconds: 15 });
    const running = await job();
    const turnedAway = proxy.next('renew', rateLimited, rateLimited);
    proxy.always('renew', rateLimited);
    await turnedAway;
    const askedAt = performance.now();
    expect(await running.ask({ do: 'write', writes: { log: 'patient' } })).toBe('ok');
    expect(proxy.seen.find(({ operations }) => operations[0] === 'write').at - askedAt).toBeGreaterThan(900);
  },
};
