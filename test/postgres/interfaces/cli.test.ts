import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { eventually } from '../../support/eventually.ts';
import { freePort } from '../../support/programs.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const jobs = () => gateway.client().class('jobs');
const words = (line, more) => [...line.split(' '), ...more];
async function ok(line, ...more) {
  const { code, stdout, stderr } = await gateway.cli(words(line, more));
  expect(code, stderr).toBe(0);
  return stdout;
}
const json = async (line, ...more) => JSON.parse(await ok(line, ...more, '-o', 'json'));
async function refused(line, ...more) {
  const { code, stdout, stderr } = await gateway.cli(words(line, more));
  expect([code, stdout]).toEqual([1, '']);
  return stderr;
}

test('whoami and class show what the token may do', async () => {
  expect(await ok('whoami')).toMatch(/^IDENTITY +STRENGTH +ROLES\napikey:agent +shared-secret +.*jobs\/agent/);
  expect(await ok('class list')).toMatch(/\njobs +default +agent +11 +1h\n/);
  const described = await ok('class get jobs --token-file', gateway.file('token', gateway.keys.viewer));
  expect(described).toMatch(/\nstatus +string +versioned +read +one of open\|mitigating\|resolved\n/);
  expect(described).not.toContain('cause');
});

test('values are typed by their fields, and printed as JSON and YAML', async () => {
  const created = await ok(
    'record create jobs typed count=8 note=yes labels={"a":[1]} urgent=true log:={"b":2} --evidence',
    'saw it',
    '--from-file',
    `cause=${gateway.file('cause', '\ufeffa=b\r\nc')}`,
  );
  expect(created).toBe('jobs/typed created\n');
  expect((await gateway.cli(words('record write jobs typed --from-file log=-', []), { input: '42' })).code).toBe(0);
  const record = await json('record get jobs typed');
  expect(record.fields).toMatchObject({
    count: { value: 8 },
    note: { value: 'yes' },
    labels: { value: { a: [1] } },
    urgent: { value: true },
    cause: { value: 'a=b\nc', evidence: 'saw it' },
    log: { entries: [{ value: { b: 2 } }, { value: '42' }] },
  });
  expect(parse(await ok('record get jobs typed -o yaml'), { version: '1.1' })).toEqual(record);
});

test('a set field is replaced only with --expect or --overwrite, and a conflict shows what is there', async () => {
  const { fields } = await jobs().create('edited', { status: 'open', count: 1 });
  expect(await refused('record write jobs edited count=2')).toMatch(
    /CONFLICT: .*\n {2}count is at version \d+, by apikey:agent: 1\n/,
  );
  expect(JSON.parse(await refused('record write jobs edited count=2 -o json')).error.code).toBe('CONFLICT');
  await ok(
    `record write jobs edited count=2 --expect count=${fields.count.version} --premise status=${fields.status.version}`,
  );
  await ok('record write jobs edited status=mitigating --overwrite');
  expect(await ok('record get jobs edited')).toMatch(
    /\ncount +\d+ +apikey:agent +\d+[sm] +2 \(stale: status moved\)\n/,
  );
});

test('a change is made once under one idempotency key', async () => {
  await jobs().create('keyed');
  const append = () => json('record write jobs keyed log=a --idempotency-key k');
  expect(await append()).toEqual(await append());
});

test('record list filters, limits and chooses columns', async () => {
  for (const count of [1, 2, 3]) await jobs().create(`list-${count}`, { count });
  expect(await ok('record list jobs --prefix list- --where count=1 --where count=3 --columns count,run')).toMatch(
    /^ID +COUNT +RUN +AGE\nlist-1 +1 +ready +\w+\nlist-3 +3 +ready +\w+\n$/,
  );
  expect((await json('record list jobs --prefix list- --limit 2')).records).toHaveLength(2);
  expect(await gateway.cli(words('record list jobs --prefix none', []))).toEqual({
    code: 0,
    stdout: '',
    stderr: 'No records found.\n',
  });
});

test('a filter outside the enum gets a warning, and one in JSON is read as JSON', async () => {
  await jobs().create('enum', { status: 'mitigating', note: 'enum' });
  for (const command of ['record list jobs', 'task claim-next jobs run']) {
    const { stderr } = await gateway.cli(words(command, ['--where', 'status=opne']));
    expect(stderr).toContain('"opne" is not in the enum of status, which is "open", "mitigating", "resolved"');
  }
  const found = await gateway.cli(
    words('record list jobs --where status:=["open","mitigating"] --where note:="enum"', []),
  );
  expect(found).toMatchObject({ stdout: expect.stringContaining('\nenum '), stderr: '' });
});

test('a task is claimed, renewed, fenced, finished and reopened', async () => {
  await jobs().create('task', { count: 77 });
  const { id, version } = await json('task claim-next jobs run --where count=77 --lease 1m --worker w1');
  expect(await refused(`task claim jobs ${id} run`)).toMatch(/HELD: .*w1/);
  await ok(`task renew jobs task run ${version} --lease 1h --worker w1`);
  expect(await ok('record get jobs task --fields run')).toMatch(/w1 +held for (59|60)m\n/);
  expect(await refused(`record write jobs task result=a --premise run=${version}`)).toContain('LEASE_LOST');
  const done = await json(`task release jobs task run ${version} --done --worker w1`);
  const claimNext = () => gateway.cli(words('task claim-next jobs run --where count=77', []));
  expect(await claimNext()).toMatchObject({ code: 3, stderr: 'No task is free.\n' });
  await jobs().pause('run');
  const whilePaused = await claimNext();
  await jobs().resume('run');
  expect(whilePaused).toMatchObject({ code: 3, stderr: 'No task is free: the queue is paused.\n' });
  await ok(`task reopen jobs task run ${done.version}`);
  expect(await ok('task claim jobs task run')).toMatch(/^ID +VERSION +OWNER +EXPIRES\ntask +\d+ +apikey:agent /);
});

test('a checkpoint is saved, and its text is shown only to those who may read it', async () => {
  await jobs().create('noted');
  await ok('checkpoint save jobs noted agent goal=', 'progress=one\ntwo');
  expect(await ok('checkpoint get jobs noted')).toContain('  progress:\n    one\n    two\n');
  expect((await json('checkpoint get jobs noted agent')).sections).toEqual({ goal: '', progress: 'one\ntwo' });
  expect(await ok('checkpoint get jobs noted --token-file', gateway.file('token', gateway.keys.viewer))).toContain(
    'not shown',
  );
});

test('history --follow prints events as they happen, and ends cleanly when interrupted', async () => {
  await jobs().create('followed', { log: 'old' });
  const { child, output, exited } = gateway.startCli(words('record history jobs followed --field log -f -o json', []));
  onTestFinished(() => void child.kill());
  await eventually(() => expect(output.stdout).toContain('old'));
  await jobs().write('followed', { log: 'new' });
  await eventually(() => expect(output.stdout).toContain('new'));
  child.kill('SIGINT');
  const { code, stdout } = await exited;
  expect([
    code,
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).value),
  ]).toEqual([0, ['old', 'new']]);
});

test("an agent's text cannot control the terminal", async () => {
  const hostile = '\u001b[2J\u009b\u202e\rx';
  await jobs().create(hostile, { status: 'open', note: hostile, log: hostile }, { evidence: hostile });
  await jobs().checkpoint(hostile, 'agent', { goal: hostile, progress: '' });
  for (const command of [
    'record get jobs',
    'record history jobs',
    'checkpoint get jobs',
    'record list jobs --prefix',
  ]) {
    const printed = await ok(command, hostile);
    expect(printed).toContain('\\u001b[2J');
    expect(printed.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});

test.each([
  ['record write jobs a count=many', 'count takes JSON of type integer'],
  ['record write jobs a count=9007199254740993', 'cannot hold exactly'],
  ['record write jobs a count', 'must have the form name=value'],
  ['record write jobs a note=x --expect count=1', 'use --premise'],
  ['record create jobs a nite=x', 'Did you mean "note"?'],
  ['task claim jobs a run --lease 300', 'it needs a unit'],
  ['whoami --url localhost:8080', 'must look like http://'],
  ['record create jobs a cause=x', 'Give it with --evidence'],
  ['whoami -o xml', 'table, json, yaml'],
])('%s is refused: %s', async (line, advice) => {
  expect(await refused(line)).toContain(advice);
});

test('a missing token and a gateway that is down are named', async () => {
  expect((await gateway.cli(['whoami'], { env: { SLATEPLANE_TOKEN: '' } })).stderr).toContain('set SLATEPLANE_TOKEN');
  expect(await refused(`whoami --url http://127.0.0.1:${await freePort()}`)).toContain('Cannot reach the gateway');
});
