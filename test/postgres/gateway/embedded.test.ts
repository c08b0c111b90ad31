import { execSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { openEmbedded } from '../../../shared/store/embedded/open-embedded.ts';
import { runCli, startServer } from '../../support/built-cli.ts';
import { blocksOf } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { ok, set } from '../records/support/deployments.ts';

const root = resolve(import.meta.dirname, '../../..');
const temporary = mkdtempSync(join(tmpdir(), 'slateplane-start-'));
// Longer than a socket's path may be.
const cwd = join(temporary, `a checkout ${'deep'.repeat(25)}`);
mkdirSync(cwd);
symlinkSync(join(root, 'infra'), join(cwd, 'infra'));

const [, , ...startArguments] = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).scripts.start.split(' ');
let server: Awaited<ReturnType<typeof startServer>>;

/** Runs what `npm start` runs, and gives what it printed. */
async function start() {
  server = await startServer(startArguments, { cwd });
  return eventually(() => {
    expect(server.output.stdout).toContain('curl');
    return server.output.stdout;
  });
}
const keysIn = (printed: string) =>
  Object.fromEntries([...printed.matchAll(/export (\w+)=(\S+)/g)].map((found) => found.slice(1)));

afterAll(async () => {
  await server.stop();
  rmSync(temporary, { recursive: true });
});

test("npm start prints a key for each role and a curl that works, and so does the guide's walk over HTTP", async () => {
  const printed = await start();
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const keys = keysIn(printed);
  expect(Object.keys(keys)).toEqual(['TRIAGER', 'FIXER', 'VIEWER']);
  const shell = (script: string) =>
    execSync(script, { encoding: 'utf8', stdio: 'pipe', env: { ...process.env, ...keys, no_proxy: '*' } });
  expect(JSON.parse(shell(/curl .*/.exec(printed)[0])).identity).toBe('apikey:triager');

  const [walk] = blocksOf('contexts/http-api.md', 'sh');
  const answers = shell(walk.replace('http://127.0.0.1:8080', server.url))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(answers.map(({ error }) => error?.code ?? 'OK')).toEqual(['OK', 'CONFLICT', 'OK', 'OK', 'HELD']);
});

test('commands work beside the server, and a second server is refused', async () => {
  const { stdout } = await runCli(['key', 'create', 'beside'], { cwd });
  expect(ok(await httpCaller(server.url, stdout.trim()).get('/v1/whoami')).identity).toBe('apikey:beside');
  const second = await runCli(['serve', '--port=0'], { cwd });
  expect(second).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Another server (process ${server.child.pid})`),
  });
});

test("a client's errors, and a transaction that it abandons, leave no trace for others", async () => {
  const { database, close } = await openEmbedded(join(cwd, '.slateplane'), 'command');
  await expect(database`select 1 / ${0}::int`).rejects.toThrow('division by zero');
  await expect(database`selec ${1}`).rejects.toThrow('syntax error');
  expect([...(await database`select ${7}::int as seven`)]).toEqual([{ seven: 7 }]);
  const session = await database.reserve();
  await session`begin`;
  await session`update slateplane.api_keys set revoked_at = now()`;
  await database.end({ timeout: 0 });
  await close();
  ok(await httpCaller(server.url, keysIn(server.output.stdout).VIEWER).get('/v1/whoami'));
});

test.each(['SIGTERM', 'SIGKILL'] as const)('records and keys are there after %s and a restart', async (signal) => {
  const keys = keysIn(server.output.stdout);
  const triager = () => httpCaller(`${server.url}/v1/classes/incidents/records`, keys.TRIAGER);
  const id = signal.toLowerCase();
  const record = ok(await triager().post('', { id, ...set('summary', 'kept') }), 201);
  expect((await server.stop(signal)).code).toBe(signal === 'SIGTERM' ? 0 : null);
  expect(keysIn(await start())).toEqual(keys);
  expect(ok(await triager().get(`/${id}`))).toEqual(record);
});

test('with no server, commands that race share the database', async () => {
  await server.stop('SIGKILL');
  const results = await Promise.all([1, 2, 3].map(() => runCli(['key', 'create', 'racer'], { cwd })));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect((await runCli(['key', 'list'], { cwd })).stdout.match(/ racer /g)).toHaveLength(3);
});
