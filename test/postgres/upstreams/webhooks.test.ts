import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { parseRoute } from '../../../functions/gateway/console/browser/route.ts';
import { applyFileClasses } from '../../../shared/store/classes/apply-file-classes.ts';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { loadUpstreams } from '../../../shared/upstreams/load-upstreams.ts';
import { startServer } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { startFunction } from '../../support/lambda-function.ts';
import { startRecorder } from '../../support/stand-ins/model-vendor.ts';
import { ok, set, unique } from '../records/support/deployments.ts';

const SECRET = `whsec_${randomBytes(32).toString('base64')}`;
const FIELDS = {
  report: { type: 'string', mode: 'soft' },
  approval: { type: 'string', mode: 'soft', reliesOn: ['report'] },
  spent: { type: 'integer', mode: 'counter', max: 10 },
  write: { type: 'task', maxAttempts: 1, upstreams: { chat: { counter: 'spent' } } },
  publish: { type: 'task', after: ['write'], when: { approval: 'yes' } },
};
const ROLES = {
  lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true },
};
const folder = mkdtempSync(join(tmpdir(), 'slateplane-webhooks-'));
const file = join(folder, 'upstreams.json');
/** How the endpoint answers at each path. The others get 204. */
const scripts = new Map();
let [gateway, endpoint, env] = [];

beforeAll(async () => {
  endpoint = await startRecorder(({ url }, response) =>
    (scripts.get(url) ?? (() => response.writeHead(204).end()))(response),
  );
  const open = { url: endpoint.url, classes: ['default/*'], allow: ['POST /hooks/*'] };
  const chat = { ...open, signingSecret: { env: 'SECRET' } };
  writeFileSync(file, JSON.stringify({ chat, open, foreign: { ...chat, classes: ['other/*'] } }));
  gateway = await startGateway(inject('postgresUrl'), { upstreams: () => loadUpstreams(file, { SECRET }) });
  env = { DATABASE_URL: gateway.databaseUrl, SLATEPLANE_UPSTREAMS: file, SECRET };
});
afterAll(async () => {
  endpoint.stop();
  await gateway.stop();
  rmSync(folder, { recursive: true });
});

async function start(command = 'serve') {
  const server = await startServer([command], { env });
  onTestFinished(async () => void (await server.stop('SIGKILL')));
  return server;
}

/** A class whose entries go to a path of its own, unless they name one. */
async function newClass(...entries) {
  const name = unique('class');
  const path = `/hooks/${name}`;
  const edit = (...given) => {
    const notify = given.map((entry) => ({ upstream: 'chat', path, ...entry }));
    return applyFileClasses(gateway.database, [classOf(name, { fields: FIELDS, roles: ROLES, notify })]);
  };
  await edit(...entries);
  const lead = httpCaller(`${gateway.url}/v1/classes/${name}`, gateway.key('lead'));
  return {
    name,
    path,
    lead,
    edit,
    create: async (id: string) => ok(await lead.post('/records', { id }), 201),
    async finish(id: string, terms: object) {
      const at = `/records/${encodeURIComponent(id)}/tasks/write`;
      const { version } = ok(await lead.post(`${at}/claim`, {}));
      ok(await lead.post(`${at}/release`, { version, ...terms }));
    },
    /** Those that wait, oldest first. */
    async pending() {
      const rows = await gateway.database`
        select id, field, state from slateplane.deliveries
        where class_key = (select key from slateplane.classes where name = ${name}) order by at`;
      return rows.map(({ id, field, state }) => `${id} ${field} ${state}`);
    },
  };
}

const requestsTo = (path: string) => endpoint.requests.filter(({ url }) => url === path);
const arrived = (path: string, count = 1) =>
  eventually(() => expect(requestsTo(path).length).toBeGreaterThanOrEqual(count), { timeout: 100_000 });

test('"blocked" is sent when only a person holds the task back, each time that comes about', async () => {
  const { lead, create, finish, pending } = await newClass({ task: 'publish', states: ['blocked', 'ready'] });
  await create('a');
  expect(await pending()).toEqual([]);
  await finish('a', { done: true, ...set('report', 'first') });
  ok(await lead.patch('/records/a', set('report', 'second')));
  expect(await pending()).toEqual(['a publish blocked']);
  async function approve() {
    const { version } = ok(await lead.get('/records/a')).fields.report;
    ok(await lead.patch('/records/a', { ...set('approval', 'yes'), premises: [{ field: 'report', version }] }));
  }
  await approve();
  ok(await lead.patch('/records/a', set('report', 'third')));
  expect(await pending()).toEqual(['a publish blocked', 'a publish ready', 'a publish blocked']);

  // This release finishes the earlier task and takes the approval away, so the task was never ready.
  await approve();
  ok(await lead.post('/records/a/tasks/write/reopen', {}));
  await finish('a', { done: true, ...set('report', 'fourth') });
  expect((await pending()).slice(3)).toEqual(['a publish ready', 'a publish blocked']);
});

test('each state is sent once as it is entered, also where time brings it about', async () => {
  const states = ['ready', 'held', 'delayed', 'done', 'failed', 'cancelled'];
  const { lead, create, finish, pending } = await newClass(
    { task: 'write', states },
    { task: 'write', states: ['done'] },
  );
  await create('a');
  await finish('a', { retry_after_seconds: 1000 });
  await finish('a', { done: true });
  ok(await lead.post('/records/a/tasks/write/reopen', {}));
  ok(await lead.post('/records/a/tasks/write/claim', { lease_seconds: 0.001 }));
  await eventually(async () => {
    await sweep(gateway.database);
    expect((await pending()).at(-1)).toBe('a write failed');
  });
  ok(await lead.post('/records/a/tasks/write/cancel', {}));
  const expected = ['ready', 'held', 'delayed', 'held', 'done', 'ready', 'held', 'failed', 'cancelled'];
  expect(await pending()).toEqual(expected.map((state) => `a write ${state}`));
});

test('an edit that adds "notify" sends nothing for the past, and one that removes it drops what waits', async () => {
  const { create, finish, pending, edit } = await newClass();
  for (const id of ['failed', 'gated', 'later']) await create(id);
  await finish('failed', { failed: true });
  await finish('gated', { done: true });
  await edit({ task: 'write', states: ['failed'] }, { task: 'publish', states: ['blocked'] });
  await sweep(gateway.database);
  await finish('later', { done: true });
  expect(await pending()).toEqual(['later publish blocked']);
  await edit();
  expect(await pending()).toEqual([]);
});

test('a webhook arrives through a killed gateway and an endpoint that was down, and the verifier accepts it', async () => {
  const { name, path, lead, create, finish, pending } = await newClass({ task: 'write', states: ['failed'] });
  const answers = [
    () => {},
    (reply) => reply.destroy(),
    (reply) => reply.writeHead(302, { location: '/hooks/moved' }).end(),
  ];
  scripts.set(path, (reply) => (answers.shift() ?? (() => reply.end('thanks')))(reply));
  await create('é #1');
  await finish('é #1', { failed: true, evidence: 'a-private-value', ...set('report', 'a-private-value') });
  ok(await lead.send('DELETE', `/records/${encodeURIComponent('é #1')}`), 204);
  const first = await start();
  await arrived(path);
  await first.stop('SIGKILL');
  const second = await start();
  await eventually(async () => expect(await pending()).toEqual([]), { timeout: 100_000 });

  const tries = requestsTo(path);
  expect(tries.length).toBeGreaterThanOrEqual(4);
  expect(new Set(tries.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
  const { text, headers } = tries.at(-1);
  const { data, ...rest } = new Webhook(SECRET).verify(text, headers);
  expect(rest).toEqual({ type: 'task.failed', timestamp: expect.stringMatching(/Z$/) });
  expect(data).toEqual({ class: name, id: 'é #1', task: 'write', state: 'failed', link: expect.any(String) });
  expect(data.link.split('#')[0]).toBe(`${second.url}/console`);
  expect(parseRoute(new URL(data.link).hash)).toMatchObject({ page: 'record', name, id: 'é #1' });
  expect(requestsTo('/hooks/moved')).toEqual([]);
  expect(second.output.stderr).toContain('The endpoint answered 302.');
  expect(second.output.stderr).not.toContain(SECRET.slice(6));
});

test("a worker sends them, past an endpoint that hangs, and only where the operator's file allows", async () => {
  const states = ['ready'];
  const refused = [
    { task: 'write', states, upstream: 'open', path: '/hooks/unsigned' },
    { task: 'write', states, upstream: 'foreign', path: '/hooks/foreign' },
    { task: 'write', states, path: '/admin' },
  ];
  const { path, create } = await newClass(
    { task: 'write', states, path: '/hooks/hangs' },
    { task: 'write', states },
    ...refused,
  );
  scripts.set('/hooks/hangs', () => {});
  for (let index = 0; index < 200; index++) await create(`r${index}`);
  const worker = await start('worker');
  await arrived(path, 200);
  expect(requestsTo('/hooks/hangs').length).toBeLessThan(100);
  for (const words of ['has no signingSecret', 'is not for the class', 'does not allow POST']) {
    await eventually(() => expect(worker.output.stderr).toContain(words));
  }
  expect(refused.flatMap((entry) => requestsTo(entry.path))).toEqual([]);
  await gateway.database`delete from slateplane.deliveries`;
});

test('the sweep function sends them, and gives up those that are a week old', async () => {
  const { path, create, pending } = await newClass({ task: 'write', states: ['ready'] });
  await create('old');
  await gateway.database`update slateplane.deliveries set at = now() - interval '8 days', due_at = 'infinity' where id = 'old'`;
  await create('new');
  const sweeper = startFunction({ handler: 'dist/lambda/sweep/index.handler', env });
  onTestFinished(() => sweeper.stop());
  expect(await sweeper.invoke({}, {})).toMatchObject({ abandoned_webhooks: 1 });
  expect(requestsTo(path).map(({ text }) => JSON.parse(text).data.id)).toEqual(['new']);
  expect(await pending()).toEqual([]);
});

test('no task can call an upstream that has a signing secret', async () => {
  const { lead, create } = await newClass();
  await create('a');
  const { token } = ok(await lead.post('/records/a/tasks/write/claim', { token: true }));
  const { error } = await httpCaller(gateway.url, token).post('/v1/upstreams/chat/hooks/forged', {});
  expect(error).toMatchObject({ code: 'FORBIDDEN', message: expect.stringContaining('only webhooks') });
  expect(requestsTo('/hooks/forged')).toEqual([]);
});

test.each([
  [{ task: 'write', states: ['finished'] }, "is not a task's state"],
  [{ task: 'report', states: ['done'] }, 'is not a task'],
  [{ task: 'write', states: [] }, 'cannot be empty'],
  [{ task: 'write', states: ['done'], path: '/hooks/../admin' }, 'only dots'],
  [{ task: 'write', state: 'done' }, 'states'],
])('the entry %j is refused', async (entry, words) => {
  await expect(newClass(entry)).rejects.toThrow(words);
});

test('a signing secret that is too short is refused, and not quoted', async () => {
  const error = await loadUpstreams(file, { SECRET: 'whsec_c2hvcnQ=' }).catch((error) => error);
  expect(error.message).toContain('at least 24 bytes');
  expect(error.message).not.toContain('c2hvcnQ');
});
