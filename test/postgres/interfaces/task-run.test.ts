import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadClassFiles } from '../../../shared/classes/load-class-files.ts';
import { eventually } from '../../support/eventually.ts';
import { CLASS_FILE, CLI, useGateway } from './fixture.ts';

const gateway = useGateway();
const jobs = (options = {}) => gateway.client(options).class('jobs');
const taskOf = async (id) => (await jobs().get(id)).fields.run;

/** Runs a shell script for the records whose note is `note`. It has a `slateplane` function, and its own folder as $0. */
function startRunner(note, flags, script, env = {}) {
  const withCommand = `slateplane() { "${process.execPath}" "${CLI}" "$@"; }; ${script}`;
  const args = ['task', 'run', 'jobs', 'run', '--where', `note=${note}`, ...flags];
  const runner = gateway.startCli([...args, '--', 'sh', '-c', withCommand, gateway.folder], { env });
  onTestFinished(() => void runner.child.kill());
  return runner;
}

const written = (name) => eventually(() => /.+/s.exec(readFileSync(join(gateway.folder, name), 'utf8'))[0].trim());

/** A process that has ended may linger until its new parent collects it. */
const isRunning = (pid) => existsSync(`/proc/${pid}`) && !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

test('the command gets the record and the fence, and exit 0 is done', async () => {
  const id = '$(touch pwned); `x` "a=b"';
  await jobs().create(id, { note: 'plain', log: "'; exit 1" });
  const tokenFile = gateway.file('token', gateway.keys.agent);
  const { code, stdout, stderr } = await startRunner(
    'plain',
    ['--drain', '--fields', 'log', '--token-file', tokenFile, '--url', gateway.url],
    `cat; slateplane record write "$SLATEPLANE_CLASS" "$SLATEPLANE_RECORD_ID" "result=$SLATEPLANE_FENCE" >/dev/null`,
    { SLATEPLANE_TOKEN: 'overruled', SLATEPLANE_URL: '' },
  ).exited;
  expect(code, stderr).toBe(0);
  const input = JSON.parse(stdout);
  expect([input.id, Object.keys(input.fields), input.fields.log.entries[0].value]).toEqual([id, ['log'], "'; exit 1"]);
  const { events } = await jobs().history(id);
  const [claim, write, release] = events.slice(-3);
  expect(write).toMatchObject({ value: `run=${claim.version}`, premises: [{ field: 'run', version: claim.version }] });
  expect(release).toMatchObject({ done: true, worker: claim.worker });
});

test('a change to the same record under a stale fence is refused, and one to another record is not', async () => {
  await Promise.all(['stale', 'other'].map((id) => jobs().create(id)));
  const env = { SLATEPLANE_CLASS: 'jobs', SLATEPLANE_RECORD_ID: 'stale', SLATEPLANE_FENCE: 'quick run=1' };
  const outcomes = await Promise.all(
    [
      'record write jobs stale note=late',
      'checkpoint save jobs stale agent goal=a progress=b',
      'record write jobs other note=fine',
    ].map((line) => gateway.cli(line.split(' '), { env })),
  );
  expect(outcomes.map(({ stderr }) => /[A-Z_]{5,}/.exec(stderr)?.[0])).toEqual(['LEASE_LOST', 'LEASE_LOST', undefined]);
});

test('commands run at once up to --concurrency, and what one leaves running is ended', async () => {
  await Promise.all(['pair-1', 'pair-2'].map((id) => jobs().create(id, { note: 'pair' })));
  const script = `sleep 600 & echo $! > "$0/$SLATEPLANE_RECORD_ID"
    until [ -s "$0/pair-1" ] && [ -s "$0/pair-2" ]; do sleep 0.05; done`;
  const { code } = await startRunner('pair', ['--drain', '--concurrency', '2', '--grace', '1s'], script).exited;
  expect(code).toBe(0);
  for (const id of ['pair-1', 'pair-2']) {
    expect(await taskOf(id)).toMatchObject({ done: true });
    expect(isRunning(await written(id))).toBe(false);
  }
});

test('the lease is renewed, and a shutdown ends even a deaf command and sets the task free', async () => {
  await jobs().create('deaf', { note: 'deaf' });
  const script = `trap '' TERM; sleep 600 & echo $! > "$0/deaf"; wait`;
  const { child, exited } = startRunner('deaf', ['--lease', '6s', '--grace', '1s'], script);
  const grandchild = await written('deaf');
  const first = await taskOf('deaf');
  await eventually(async () => expect((await taskOf('deaf')).expires_at > first.expires_at).toBe(true));
  child.kill('SIGTERM');
  expect((await exited).code).toBe(0);
  expect(isRunning(grandchild)).toBe(false);
  expect(await taskOf('deaf')).toMatchObject({ owner: null, done: false });
  expect(await jobs().claimNext('run', { where: { note: 'deaf' } })).toMatchObject({ id: 'deaf' });
});

test('a command that cannot be started ends the runner, and costs the task nothing', async () => {
  await jobs().create('typo', { note: 'typo' });
  const { code, stderr } = await gateway.cli('task run jobs run --where note=typo -- no-such-program'.split(' '));
  expect([code, stderr]).toEqual([1, expect.stringContaining('cannot start "no-such-program"')]);
  expect(await taskOf('typo')).toMatchObject({ state: 'ready', attempts: 0, failures: 0 });
});

test('a slip in --fields costs the task nothing either', async () => {
  await jobs().create('slip', { note: 'slip' });
  const { code, stderr } = await startRunner('slip', ['--fields', 'ntoe'], 'true').exited;
  expect([code, stderr]).toEqual([1, expect.stringContaining('UNKNOWN_FIELD')]);
  expect(await taskOf('slip')).toMatchObject({ state: 'ready', attempts: 0, failures: 0 });
});

test.each([
  ['dies of it', 'exec sleep 600'],
  ['passes it on as its status', `trap 'exit 143' TERM; sleep 600 & wait`],
])('a shutdown that reaches the command first is no failure, if the command %s', async (id, rest) => {
  await jobs().create(id, { note: id });
  const { child, exited } = startRunner(id, [], `echo $$ > "$0/$SLATEPLANE_RECORD_ID"; ${rest}`);
  const command = await written(id);
  process.kill(Number(command), 'SIGTERM');
  await eventually(() => expect(existsSync(`/proc/${command}`)).toBe(false), { interval: 5 });
  child.kill('SIGTERM');
  expect((await exited).code).toBe(0);
  expect(await taskOf(id)).toMatchObject({ state: 'ready', failures: 0 });
});

test('a command that had finished is done, although a shutdown comes while its leftovers are ended', async () => {
  await jobs().create('finished', { note: 'finished' });
  const leftover = `trap 'echo told > "$0/told"' TERM; echo up > "$0/up"; until [ -e "$0/go" ]; do sleep 0.05; done`;
  const script = `(${leftover}) & until [ -s "$0/up" ]; do sleep 0.05; done`;
  const { child, exited } = startRunner('finished', ['--grace', '3s'], script);
  await written('told');
  child.kill('SIGTERM');
  await exited;
  expect(await taskOf('finished')).toMatchObject({ state: 'done' });
});

/** A runner whose output nobody reads yet. Its command writes 300 MB to standard error. */
async function startFlood(id, redirection) {
  await jobs().create(id, { note: id });
  const flood = `echo > "$0/${id}"; head -c 300000000 /dev/zero >&2; echo ended > "$0/${id}"`;
  const args = ['task', 'run', 'jobs', 'run', `--where=note=${id}`, '--drain', '--lease=6s', '--', 'sh', '-c', flood];
  const runner = spawn('sh', ['-c', `exec "$@" ${redirection}`, 'sh', process.execPath, CLI, ...args, gateway.folder], {
    env: { ...process.env, ...gateway.env() },
  });
  onTestFinished(() => void runner.kill('SIGKILL'));
  const exited = once(runner, 'exit');
  const progress = () => readFileSync(join(gateway.folder, id), 'utf8');
  await eventually(progress);
  for (let renewals = 0; renewals < 2; renewals++) {
    const { expires_at } = await taskOf(id);
    await eventually(async () => expect((await taskOf(id)).expires_at > expires_at).toBe(true));
  }
  expect(progress()).toBe('\n');
  return { runner, exited };
}

test('a command whose standard error nobody reads is paused under its lease, and nothing of it is lost', async () => {
  const { runner, exited } = await startFlood('unread', '');
  let bytes = 0;
  for await (const chunk of runner.stderr) bytes += chunk.length;
  expect([await exited, bytes]).toEqual([[0, null], 300_000_000 + 'slateplane: jobs/unread: done\n'.length]);
});

test('a task is finished although the reader of standard error has gone', async () => {
  const { runner, exited } = await startFlood('closed', '');
  runner.stderr.destroy();
  expect(await exited).toEqual([0, null]);
  expect(await taskOf('closed')).toMatchObject({ state: 'done', failures: 0 });
});

test('a runner whose one pipe for all output is full still renews, and still shuts down', async () => {
  const { runner, exited } = await startFlood('full', '2>&1');
  runner.kill('SIGTERM');
  await exited;
  expect(await taskOf('full')).toMatchObject({ state: 'ready', failures: 0 });
});

test("the command gets a lease token, and the runner's own only if asked", async () => {
  const { classes } = await loadClassFiles([CLASS_FILE]);
  const upstreams = [{ name: 'model', counter: 'spent' }];
  const fields = classes[0].fields.map((field) => (field.name === 'run' ? { ...field, upstreams } : field));
  const misspelt = await startRunner('confined', ['--upstream', 'model=VENDOR'], 'true').exited;
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('has no upstream "model"') });
  const spent = { name: 'spent', type: 'integer', mode: 'counter', max: 1, evidenceRequired: false };
  await gateway.apply({ ...classes[0], fields: [...fields, spent] });
  await Promise.all(['confined', 'trusted'].map((id) => jobs().create(id, { note: id })));
  const tokenFile = gateway.file('runner-token', gateway.keys.agent);
  const env = {
    SLATEPLANE_TOKEN: undefined,
    SLATEPLANE_TOKEN_FILE: tokenFile,
    COPY: `Bearer ${gateway.keys.agent}`,
    SAME_FILE: tokenFile,
    DATABASE_URL: 'postgres://operator@127.0.0.1:1/slateplane',
  };
  const script = `env; slateplane record get jobs confined >/dev/null 2>&1 && slateplane record get jobs trusted 2>&1; true`;
  const run = async (note, flags) =>
    (await startRunner(note, ['--drain', '--upstream', 'model=VENDOR', ...flags], script, env).exited).stdout;
  const [confined, trusted] = await Promise.all([run('confined', []), run('trusted', ['--own-token'])]);

  const [, token] = /^SLATEPLANE_TOKEN=(slt_.+)$/m.exec(confined);
  expect(confined).toContain(`VENDOR_API_KEY=${token}\n`);
  expect(confined).toContain(`VENDOR_BASE_URL=${gateway.url}/v1/upstreams/model\n`);
  expect(confined).toContain('NOT_FOUND');
  expect(confined).not.toContain(gateway.keys.agent);
  expect(confined).not.toContain(tokenFile);
  expect(confined).not.toContain(env.DATABASE_URL);
  expect(trusted).toContain(`DATABASE_URL=${env.DATABASE_URL}\n`);
  expect(trusted).toContain(`SLATEPLANE_TOKEN_FILE=${tokenFile}\n`);
  expect(trusted).toContain('VENDOR_API_KEY=slt_');
  expect(trusted).not.toContain('NOT_FOUND');
});
