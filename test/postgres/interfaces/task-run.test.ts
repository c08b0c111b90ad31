import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { CLI, useGateway } from './fixture.ts';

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
  expect(await jobs().claimNext('run', { where: { note: 'typo' } })).toMatchObject({ id: 'typo' });
});
