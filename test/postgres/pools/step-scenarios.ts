// The rules of docs/contexts/jobs.md. Each scenario is played by every kind of worker.
import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { numbered, type Scenarios } from './scenarios.ts';
import { internal, invalid, loseReply, pass, unavailable } from './support/proxy.ts';
import type { Stage } from './support/stage.ts';

const step = (name: string, value?: unknown, more = {}) => ({ do: 'step', name, value, ...more });
const fresh = (value: unknown) => ({ value, ran: true });
const stored = (value: unknown) => ({ value, ran: false });
const refused = (text: string) => ({ error: 'INVALID_REQUEST', message: expect.stringContaining(text) });
const LONG_SLEEP = { do: 'sleep', name: 'long', duration: '1h' };

const untilState = ({ task }: Stage, id: string, state: string) =>
  eventually(async () => expect(await task(id)).toMatchObject({ state }));

/** Children here are records of the same class, whose `review` no pool claims. */
async function finishChild({ records }: Stage, id: string, writes = {}) {
  await records.withClaim(id, 'review', (claim) => claim.release({ done: true, writes }));
}

export const STEP_SCENARIOS: Scenarios = {
  async 'a step is saved through an outage, and later runs get the same value without running it'(stage) {
    const { create, start, job, records, proxy } = stage;
    await create('a');
    await records.write('a', { report: 'a draft' });
    const worker = await start();
    const steps = [step('moment', '<epoch>'), step('nothing'), step('write', 'final', { options: { into: 'report' } })];
    const values = [['1970-01-01T00:00:00.000Z'], null, 'final'];
    const first = await job();
    void proxy.next('save_step', internal, unavailable, loseReply);
    for (const [index, each] of steps.entries()) expect(await first.ask(each)).toEqual(fresh(values[index]));
    first.end({ do: 'sleep', name: 'nap', duration: '1ms' });

    const second = await job();
    for (const [index, each] of steps.entries()) expect(await second.ask(each)).toEqual(stored(values[index]));
    expect(await second.ask({ do: 'sleep', name: 'nap', duration: '1ms' })).toEqual(stored(null));
    second.end();
    await untilState(stage, 'a', 'done');
    const { events } = await records.history('a', { field: 'report' });
    expect(events.map(({ value }) => value)).toEqual(['a draft', 'final']);
    expect(worker.errors()).toEqual([]);
  },

  async 'a job that waits frees its worker with no failure, and later runs take the same branch'(stage) {
    const { create, start, job, records, task } = stage;
    await create('answered', 'ignored');
    const worker = await start();
    const [patient, hasty] = ['1h', '1ms'].map((timeout) => ({
      do: 'wait_for',
      field: 'feedback',
      options: { timeout },
    }));
    const first = await job();
    expect(await first.ask({ do: 'wait_for', field: 'approval' })).toEqual(refused('when: { approval'));
    first.end(patient);
    (await job()).end(hasty);

    const late = await job();
    await records.write('ignored', { feedback: 'too late' });
    expect([late.id, await late.ask(hasty)]).toEqual(['ignored', stored(null)]);
    expect(await task('answered')).toMatchObject({ state: 'waiting', failures: 0 });
    await records.write('answered', { feedback: 'good' });
    await records.write('answered', { feedback: 'on second thoughts' });
    late.end();
    const woken = await job();
    expect(await woken.ask(patient)).toEqual(stored('good'));
    woken.end();
    await untilState(stage, 'answered', 'done');
    expect(worker.errors()).toEqual([]);
  },

  async 'a second wait for a field takes a new write'(stage) {
    await stage.create('a');
    await stage.records.write('a', { feedback: 'first' });
    await stage.start();
    const [one, two] = ['one', 'two'].map((name) => ({ do: 'wait_for', field: 'feedback', options: { name } }));
    const first = await stage.job();
    expect(await first.ask(one)).toEqual(stored('first'));
    first.end(two);
    await untilState(stage, 'a', 'waiting');
    await stage.records.write('a', { feedback: 'second' });
    const woken = await stage.job();
    expect([await woken.ask(one), await woken.ask(two)]).toEqual([stored('first'), stored('second')]);
    woken.end();
  },

  async "a step's field is checked before it is paid for, and another's write to it stands"(stage) {
    await stage.create('a');
    await stage.start();
    const write = (into: string) => step('write', 'by the job', { options: { into } });
    const first = await stage.job();
    expect(await first.ask(write('reprot'))).toEqual(refused('"reprot" is not a field that you may write'));
    await stage.records.write('a', { report: 'by a person' });
    expect(await first.ask(write('report'))).toMatchObject({ error: 'CONFLICT' });
    first.end({ do: 'sleep', name: 'nap', duration: '1ms' });
    const second = await stage.job();
    expect(await second.ask(write('report'))).toEqual(stored('by the job'));
    second.end();
    expect((await stage.records.get('a')).fields.report.value).toBe('by a person');
  },

  async 'children come back in order, and one that is not done fails the job unless it asks for it'(stage) {
    const { start, job, records, task } = stage;
    await records.create('parent', { feedback: 'parent' });
    await start({ where: { feedback: 'parent' } });
    const options = { task: 'review', fields: ['verdict'] };
    const ask = { do: 'children', name: 'ask', values: [{ report: 'one' }, { report: 'two' }], options };
    (await job()).end(ask);
    await untilState(stage, 'parent', 'waiting');
    const [one, two] = (await records.listChildren('parent', 'run')).children.map(({ id }) => id);
    const evidence = 'OSError: first\nCaused by:\n  File "a.py"\nStatusError: off topic\nFor more information check: /';
    await records.cancel(two, 'review', { evidence });
    await finishChild(stage, one, { verdict: 'yes' });

    const woken = await job();
    expect((await woken.ask({ ...ask, options: { ...options, return_failed: true } })).value).toMatchObject([
      { id: one, state: 'done', record: { fields: { verdict: { value: 'yes' } } } },
      { id: two, state: 'cancelled', last_error: evidence },
    ]);
    woken.end({ do: 'sleep', name: 'nap', duration: '1ms' });
    (await job()).end(ask);
    await untilState(stage, 'parent', 'delayed');
    expect((await task('parent')).last_error).toMatch(new RegExp(`${two} is cancelled: StatusError: off topic$`));
    expect((await records.list()).records).toHaveLength(3);
  },
};

/** A command's steps are processes of their own, which know nothing of each other. */
export const STEPS_IN_ONE_PROCESS: Scenarios = {
  async 'a job that catches everything can change nothing once it has begun to wait'(stage) {
    await stage.create('a');
    const worker = await stage.start({ drain: true });
    const job = await stage.job();
    expect(await job.ask(step('twice', 1))).toEqual(fresh(1));
    expect(await job.ask(step('twice', 2))).toEqual(refused('"twice" was already used'));
    expect(await job.ask(step('x'.repeat(121)))).toEqual(refused('120'));
    const tries = [
      LONG_SLEEP,
      { do: 'write', writes: { log: 'late' } },
      { do: 'batch', calls: [{ operation: 'create_record', id: 'late' }] },
      step('late', 'late', { options: { into: 'report' } }),
      { do: 'release', options: { done: true } },
    ];
    for (const each of tries) expect(await job.ask({ ...each, stubborn: true }), each.do).toBe('Waiting');
    job.end({ do: 'throw', message: 'a wrapper' });
    expect(await worker.exited).toBe(0);
    expect((await stage.records.list()).records).toMatchObject([
      { fields: { run: { state: 'waiting', failures: 0 }, log: { count: 0 }, report: { version: 0 } } },
    ]);
    expect(worker.errors()).toEqual([]);
  },

  async 'a step that is running when its job fails or begins to wait is still saved'(stage) {
    const { create, start, job, records } = stage;
    await create('failing', 'waiting');
    const worker = await start({ drain: true, lease_seconds: 600 });
    for (const ending of [{ do: 'throw', message: 'no disk' }, LONG_SLEEP]) {
      const running = await job();
      expect(await running.ask({ do: 'start', step: step('slow', 'paid', { directed: true }) })).toBe('ok');
      const slow = await job();
      if (ending.do === 'sleep') expect(await running.ask({ ...ending, stubborn: true })).toBe('Waiting');
      running.end(ending);
      expect((await stage.task(running.id)).state).toBe('held');
      slow.end();
      await untilState(stage, running.id, ending.do === 'sleep' ? 'waiting' : 'delayed');
      expect((await records.listSteps(running.id, 'run')).steps).toMatchObject([{ name: 'slow', value: 'paid' }]);
    }
    expect([await worker.exited, worker.errors()]).toEqual([0, [{ id: 'failing', code: null }]]);
  },

  async 'steps side by side share a request'(stage) {
    await stage.create('a');
    await stage.start({ lease_seconds: 600 });
    const job = await stage.job();
    const names = numbered(24);
    expect(await job.ask({ do: 'together', steps: names.map((name) => step(name, name)) })).toEqual(names.map(fresh));
    const saves = stage.proxy.seen.filter(({ operations }) => operations[0] === 'save_step');
    // Threads need not reach their saves in one turn.
    if (stage.kind !== 'python-blocking') expect(saves).toHaveLength(1);
  },

  async 'a save that always meets a fault lets the lease lapse'({ create, start, job, proxy, task }) {
    await create('a');
    const worker = await start({ lease_seconds: 3 });
    proxy.always('save_step', internal);
    const running = await job();
    // An async job is cancelled before it can give its result.
    void running.ask(step('poison', 1)).then(() => running.end());
    await eventually(() => expect(worker.errors()).toContainEqual({ id: 'a', code: 'LEASE_LOST' }));
    await eventually(async () => expect((await task('a')).failures).toBeGreaterThan(0));
  },

  async 'over a thousand children are made once, although a part is lost'(stage) {
    const { records, proxy } = stage;
    await records.create('parent', { feedback: 'parent' });
    await stage.start({ where: { feedback: 'parent' }, lease_seconds: 600 });
    const ids = numbered(1001);
    // The last two are too large for one call.
    const values = ids.map((_, index) => (index < 999 ? {} : { report: 'x'.repeat(200_000) }));
    const ask = { do: 'children', name: 'many', values, options: { task: 'review', ids, return_failed: true } };
    void proxy.next('children', loseReply, pass, invalid);
    const first = await stage.job();
    expect(await first.ask(ask)).toMatchObject({ error: 'INVALID_VALUE' });
    first.end({ do: 'sleep', name: 'nap', duration: 0 });
    (await stage.job()).end(ask);
    await untilState(stage, 'parent', 'waiting');
    for (let start = 0; start < ids.length; start += 256) {
      await records.batch(ids.slice(start, start + 256).map((id) => ({ operation: 'cancel', id, field: 'review' })));
    }
    const { value: children } = await (await stage.job()).ask({ ...ask, values: [], options: { return_failed: true } });
    expect(children.map(({ id }) => id)).toEqual(ids);
  },
};
