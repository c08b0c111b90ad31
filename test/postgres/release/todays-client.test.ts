import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { CLASS_FILE, collect, createInstallation, TODAY } from './installation.ts';

const releases = inject('releases');
if (releases.length === 0) test.skip('upgrades need git history');

test.each(releases)("today's client and commands work against a gateway of $name", async ({ build }) => {
  const installation = await createInstallation(build, 'Postgres');
  onTestFinished(() => installation.remove());
  const { url } = await installation.serve(build, '--policy', CLASS_FILE);
  await installation.createKeys('agent');
  const token = installation.keys.agent;
  const jobs = createClient({ url, token, retries: 0, timeoutMs: 120_000 }).class('jobs');

  const ids = Array.from({ length: 12 }, (_, index) => `job-${index + 10}`);
  await Promise.all(ids.map((id, index) => jobs.create(id, { note: index % 2 ? 'odd' : 'even' })));
  await Promise.all(ids.map(() => jobs.update('job-10', ({ fields }) => ({ count: (fields.count.value ?? 0) + 1 }))));
  expect((await jobs.get('job-10')).fields.count.value).toBe(12);
  expect(await collect(jobs.listAll({ where: { note: ['odd', 'even'] }, limit: 5 }))).toHaveLength(12);

  const [onError, boom] = [vi.fn(), new Error('boom')];
  const job = (claim) => (claim.id === 'job-11' ? Promise.reject(boom) : claim.write({ result: 'built' }));
  await jobs.work('run', job, { concurrency: 4, drain: true, onError });
  expect(onError.mock.calls).toEqual([[boom, 'job-11']]);
  const tasks = (await jobs.list()).records.map(({ fields }) => fields.run);
  expect(tasks).toMatchObject(ids.map((id) => ({ owner: null, attempts: 1, done: id !== 'job-11' })));

  await jobs.create('scripted');
  const env = { SLATEPLANE_URL: url, SLATEPLANE_TOKEN: token };
  const command = (line) => installation.command(TODAY, line.split(' '), env);
  expect(await command('task run jobs run --drain -- cat')).toContain('"id":"scripted"');
  expect(await command('record list jobs --prefix scripted --columns run')).toMatch(/\nscripted +done /);
  expect(await command('record history jobs scripted')).toMatch(/create.*claim.*release/s);
});
