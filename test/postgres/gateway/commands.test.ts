import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { runCli, startServer } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { EXAMPLE_CLASS_FILE, startGateway, type TestGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { freePort } from '../../support/programs.ts';
import { ok, refusal, set } from '../records/support/deployments.ts';

const RECORDS = '/v1/classes/incidents/records';
const folder = mkdtempSync(join(tmpdir(), 'slateplane-commands-'));
let gateway: TestGateway;
let env: Record<string, string>;
const slateplane = (args: string[], input?: string) => runCli(args, { env, input });

beforeAll(async () => {
  gateway = await startGateway(inject('postgresUrl'));
  env = { DATABASE_URL: gateway.databaseUrl };
});
afterAll(async () => {
  await gateway.stop();
  rmSync(folder, { recursive: true });
});

function classFile(name: string, edit = (text: string) => text) {
  const path = join(folder, `${name}.yaml`);
  writeFileSync(path, edit(readFileSync(EXAMPLE_CLASS_FILE, 'utf8').replace('incidents', name)));
  return path;
}

test('key create prints the key alone, list never shows it, and revoke ends it', async () => {
  const { stdout } = await slateplane(['key', 'create', 'robot']);
  expect(stdout).toMatch(/^slk_[\w-]{43}\n$/);
  const robot = httpCaller(gateway.url, stdout.trim());
  expect(ok(await robot.get('/v1/whoami')).identity).toBe('apikey:robot');
  expect(JSON.stringify(await gateway.database`select * from slateplane.api_keys`)).not.toContain(stdout.trim());
  const [id] = /^\w+(?= +robot )/m.exec((await slateplane(['key', 'list'])).stdout);
  expect((await slateplane(['key', 'revoke', id])).code).toBe(0);
  expect(refusal(await robot.get('/v1/whoami'))).toBe('401 UNAUTHENTICATED');
  const again = await slateplane(['key', 'create', 'robot', '--from-stdin'], stdout);
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining('was revoked') });
});

test('a key from a secret manager is registered however its file ends, and a short one is refused', async () => {
  const key = 'Zm9yIGEgdGVzdCwgYW5kIG5vIG1vcmU=';
  expect(await slateplane(['key', 'create', 'vault', '--from-stdin'], `\ufeff${key}\r\n`)).toMatchObject({
    code: 0,
    stdout: '',
  });
  expect(ok(await httpCaller(gateway.url, key).get('/v1/whoami')).identity).toBe('apikey:vault');
  const short = await slateplane(['key', 'create', 'vault', '--from-stdin'], 'hunter2');
  expect(short).toMatchObject({ code: 1, stderr: expect.stringContaining('20 to 512') });
});

test('apply deletes a class only with --prune, and one invalid class changes nothing', async () => {
  const names = async () => Object.keys(ok(await gateway.as('viewer').get('/v1/whoami')).roles);
  const broken = classFile('broken', (text) => text.replace('idPattern', 'idPatern'));
  const refused = await slateplane(['apply', classFile('other'), broken]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`${broken}:5: spec.idPatern`) });
  expect((await slateplane(['serve', '--policy', broken])).code).toBe(1);
  expect(await names()).toEqual(['incidents']);
  const stays = 'class incidents is not in the files, and stays (--prune deletes it)\n';
  expect(await slateplane(['apply', '-'], '')).toMatchObject({ code: 0, stdout: stays });
  expect((await slateplane(['apply', classFile('other')])).stdout).toBe(`${stays}class other created\n`);
  const server = await startServer(['serve', '--policy', classFile('other')], { env });
  expect((await server.stop()).stderr).toMatch(/not in --policy.*"class":"incidents"/);
  const moved = classFile('other', (text) => text.replace(/namespace: \w+/, 'namespace: elsewhere'));
  expect(await slateplane(['apply', moved])).toMatchObject({ code: 1, stderr: expect.stringContaining('--prune') });
  expect((await slateplane(['apply', '--prune', '--dry-run', '-'], '')).stdout).toContain('other deleted (dry run)');
  expect(await slateplane(['apply', '--prune', '-'], '')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--accept no-classes'),
  });
  expect(await names()).toEqual(['incidents', 'other']);

  expect((await slateplane(['apply', '--prune', classFile('other')])).stdout).toBe(
    'class incidents deleted\nclass other unchanged\n',
  );
  expect(await names()).toEqual(['other']);
  await (await startServer(['serve', '--prune', '--policy', EXAMPLE_CLASS_FILE], { env })).stop();
  expect(await names()).toEqual(['incidents']);
});

test('an unsafe edit stops apply and serve until its code is given, by the flag or the annotation', async () => {
  const fixer = gateway.as('fixer');
  const withSeverity = (type: string, code = '') =>
    classFile('risky', (text) =>
      text
        .replace(/(severity:.*type: )integer/, `$1${type}`)
        .replace('name: risky', `name: risky, annotations: { kslate.dev/accept: "${code}" }`),
    );
  const severity = async () => ok(await fixer.get('/v1/classes/risky')).fields.severity.type;
  await slateplane(['apply', withSeverity('integer')]);
  ok(await gateway.as('triager').post('/v1/classes/risky/records', { id: 'a', ...set('severity', 2) }), 201);

  const effect = 'The value of "severity" does not fit its type on 1 record';
  const dryRun = await slateplane(['apply', '--dry-run', withSeverity('string')]);
  expect(dryRun).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`risky configured (dry run)\n  ${effect}\n`),
  });
  const [, code] = /--accept ([a-z]{8})"/.exec(dryRun.stderr);
  for (const command of [['apply'], ['apply', '--accept', 'mistaken'], ['serve', '--policy']]) {
    const { code: exit, stderr } = await slateplane([
      ...command,
      withSeverity('string'),
      ...(command[0] === 'apply' ? [classFile('bystander')] : []),
    ]);
    expect([exit, stderr]).toEqual([1, dryRun.stderr]);
  }
  expect(dryRun.stderr).toContain(`${effect} ("a")`);
  expect((await slateplane(['apply', '--dry-run', '--accept', code, withSeverity('string')])).code).toBe(0);
  expect((await slateplane(['apply', '--accept', code, withSeverity('boolean')])).code).toBe(1);
  expect([await severity(), (await fixer.get('/v1/classes/bystander')).status]).toEqual(['integer', 404]);

  expect((await slateplane(['apply', '--accept', code, '--operator=ann', withSeverity('string')])).code).toBe(0);
  expect(await severity()).toBe('string');
  expect(JSON.parse((await slateplane(['admin', 'audit', '--limit=1'])).stdout)).toMatchObject({
    operator: 'ann',
    action: 'edit-class',
    details: { class: 'risky', accepted: code, effects: [effect] },
  });
  const [, next] = /kslate.dev\/accept: (\w+)/.exec((await slateplane(['apply', withSeverity('boolean')])).stderr);
  await (await startServer(['serve', '--policy', withSeverity('boolean', next)], { env })).stop();
  expect(await severity()).toBe('boolean');
});

test('a dry run does not upgrade the database', async () => {
  await gateway.database`update slateplane.routines set version = '{0,0,1}'`;
  const dryRun = await slateplane(['apply', '--dry-run', EXAMPLE_CLASS_FILE]);
  const [{ version }] = await gateway.database`select version::text from slateplane.routines`;
  await slateplane(['migrate']);
  expect([dryRun.code, dryRun.stderr, version]).toEqual([1, expect.stringContaining('slateplane migrate'), '{0,0,1}']);
});

test('the trial server leaves the database that DATABASE_URL names alone', async () => {
  const stored = () =>
    gateway.database`select version, (select count(*) from slateplane.api_keys) from slateplane.rules`;
  const before = await stored();
  const server = await startServer(['serve', '--policy', classFile('trial'), '--example-keys'], { env, cwd: folder });
  const key = await eventually(() => /FIXER=(\S+)/.exec(server.output.stdout)[1]);
  const { roles } = ok(await httpCaller(server.url, key).get('/v1/whoami'));
  expect((await server.stop()).stderr).toContain('DATABASE_URL is ignored');
  expect([Object.keys(roles), await stored()]).toEqual([['trial'], before]);
});

test('on SIGTERM serve answers the calls that wait, and exits with 0', async () => {
  const server = await startServer(['serve'], { env });
  const fixer = httpCaller(server.url, gateway.key('fixer'));
  ok(await fixer.post(RECORDS, { id: 'stopping' }), 201);
  const path = `${RECORDS}/stopping/history?field=findings`;
  const waiting = fixer.get(`${path}&wait=25`);
  ok(await fixer.get(`${path}&wait=1`));
  const { code, stderr } = await server.stop();
  expect([code, ok(await waiting).events]).toEqual([0, []]);
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.at(-1)).toMatchObject({ operation: 'history', status: 200 });
});

test('worker sweeps on a timer, and serves health and metrics on separate ports', async () => {
  const metricsPort = await freePort();
  const worker = await startServer(['worker', '--sweep-interval=100ms', `--metrics-port=${metricsPort}`], { env });
  ok(await gateway.as('fixer').post(RECORDS, { id: 'expiring' }), 201);
  await gateway.database`update slateplane.records set expires_at = now() where id = 'expiring'`;
  await eventually(async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    expect(metrics).toContain('slateplane_swept_records_total{action="archived"} 1');
  });
  const statuses = ['/healthz', '/readyz', '/metrics'].map(async (path) => (await fetch(worker.url + path)).status);
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
  expect((await worker.stop()).code).toBe(0);
  expect(JSON.parse((await slateplane(['sweep'])).stdout)).toMatchObject({ archived: 0, finished: true });
});

test('the admin commands act, and each shows in the audit log', async () => {
  const fixer = gateway.as('fixer');
  ok(await fixer.post(RECORDS, { id: 'leak', ...set('findings', 'the password is hunter2') }), 201);
  ok(await fixer.post(`${RECORDS}/leak/tasks/remediation/claim`));
  expect((await slateplane(['admin', 'release', 'incidents', 'leak', 'remediation'])).stdout).toContain('apikey:fixer');
  expect((await slateplane(['admin', 'redact'], 'hunter2\n')).code).toBe(0);
  expect(ok(await fixer.get(`${RECORDS}/leak`)).fields.findings.entries[0].value).toBe('the password is [redacted]');
  await slateplane(['admin', 'delete-record', 'incidents', 'leak', '--reason', 'asked']);
  await slateplane(['admin', 'after-restore']);
  const entries = (await slateplane(['admin', 'audit', '--limit=4'])).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries.map(({ action }) => action)).toEqual(['release', 'redact', 'delete-record', 'after-restore']);
});

test('a command that cannot work says why, and never shows the password', async () => {
  const closed = `postgres://user:hunter2@127.0.0.1:${await freePort()}/db`;
  const cases = [
    [['migrate'], { DATABASE_URL: closed }, 'ECONNREFUSED'],
    [['serve'], { DATABASE_URL: 'mysql://user:hunter2@127.0.0.1/db' }, 'must have the form'],
    [['serve'], { ...env, SLATEPLANE_PORT: new URL(gateway.url).port }, 'Choose another --port'],
    [['serve'], { ...env, SLATEPLANE_SWEEP_INTERVAL: '7d' }, '168h'],
  ];
  for (const [args, env, cause] of cases) {
    const { code, stderr } = await runCli(args, { env });
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(cause) });
    expect(stderr).not.toContain('hunter2');
  }
});
