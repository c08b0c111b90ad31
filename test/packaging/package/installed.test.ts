import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { runProgram } from '../../support/cluster/run-program.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { commandsUnder } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { startGateway } from '../../support/gateway.ts';

const work = mkdtempSync(join(tmpdir(), 'slateplane-package-'));
const source = join(work, 'source');

// npm tells its scripts of the checkout through npm_* variables and PATH. Those that set up its registry and cache stay.
const inherited = Object.keys(process.env).filter((name) => /^npm_(package|lifecycle|config_local_prefix)/.test(name));
const env = {
  ...Object.fromEntries(inherited.map((name) => [name, undefined])),
  PATH: process.env.PATH?.split(':')
    .filter((folder) => !folder.includes('node_modules/.bin'))
    .join(':'),
  DATABASE_URL: undefined,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};
const runIn = (cwd: string, program: string, ...args: string[]) => runProgram(program, args, { cwd, env });

const agent = (client) => `
import { createClient, SlateplaneError } from '${client}';

const incidents = createClient().class('incidents');
const record = await incidents.create('db-down', { severity: 2 });
const id: string = record.id;
// @ts-expect-error Untyped imports would let this through.
const wrong: number = record.id;
const again = await incidents.create(id).catch((error) => error instanceof SlateplaneError && error.code);
console.log(id, again);
`;

// A copy, since packing runs the build, which would replace the dist/ that other suites are using.
beforeAll(async () => {
  const files = await runIn(projectRoot, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(projectRoot, name)))) {
    cpSync(join(projectRoot, file), join(source, file), { verbatimSymlinks: true });
  }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await runIn(source, 'git', 'init', '--quiet');
  await runIn(source, 'git', 'add', '--all');
  await runIn(source, 'git', ...identity, 'commit', '--quiet', '--no-verify', '--message=Source');
  symlinkSync(join(projectRoot, 'node_modules'), join(source, 'node_modules'));
});

afterAll(() => rmSync(work, { recursive: true, force: true }));

async function pack() {
  await runIn(source, 'npm', 'pack');
  return join(source, `slateplane-${manifest.version}.tgz`);
}

function newProject() {
  const project = mkdtempSync(join(work, 'project-'));
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  return project;
}

async function runAgent(project, client, connection) {
  writeFileSync(join(project, 'agent.ts'), agent(client));
  const tsc = join(projectRoot, 'node_modules/typescript/bin/tsc');
  await runIn(project, process.execPath, tsc, '--strict', '--module', 'nodenext', '--target', 'es2022', 'agent.ts');
  return runProgram(process.execPath, ['agent.js'], { cwd: project, env: connection });
}

async function freshClone() {
  const clone = mkdtempSync(join(work, 'clone-'));
  await runIn(clone, 'git', 'clone', '--quiet', source, '.');
  return clone;
}

test("the manual's steps install the command line from a fresh clone", async () => {
  const prefix = join(work, 'global');
  const steps = commandsUnder('contexts/cli.md', 'Install');
  await runProgram('bash', ['-ec', steps], { cwd: await freshClone(), env: { ...env, npm_config_prefix: prefix } });
  expect(await runIn(work, join(prefix, 'bin/slateplane'), '--version')).toBe(manifest.version);
});

test('the light client packs in a fresh clone, installs alone, and calls a gateway with its types', async () => {
  const clone = await freshClone();
  await runIn(clone, 'npm', 'pack', './clients/typescript');
  const project = newProject();
  await runIn(project, 'npm', 'install', '--offline', join(clone, `slateplane-client-${manifest.version}.tgz`));
  const installed = readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'));
  expect(installed).toEqual(['slateplane-client']);

  const gateway = await startGateway('embedded');
  onTestFinished(gateway.stop);
  const connection = { SLATEPLANE_URL: gateway.url, SLATEPLANE_TOKEN: await gateway.key('triager') };
  expect(await runAgent(project, 'slateplane-client', connection)).toBe('db-down ALREADY_EXISTS');
});

test.each([
  // Both install the same files, so each tries one kind of project.
  ['npm pack', pack, '', /\bpass 1\b/],
  ['a git URL', async () => `git+${pathToFileURL(source)}`, '--python', /\b1 passed\b/],
])(
  'installed from %s, the server runs, the client imports with its types, and a new project passes its tests',
  async (_, specifier, flags, passed) => {
    const project = newProject();
    await runIn(project, 'npm', 'install', await specifier());
    const slateplane = join(project, 'node_modules/.bin/slateplane');
    expect(await runIn(project, slateplane, '--version')).toBe(manifest.version);

    const policy = 'node_modules/slateplane/infra/examples/contexts.yaml';
    const server = spawn(slateplane, ['serve', '--port=0', '--policy', policy], {
      cwd: project,
      env: { ...process.env, ...env },
    });
    const exited = once(server, 'exit');
    onTestFinished(async () => void (server.kill() && (await exited)));
    let log = '';
    server.stderr.on('data', (text) => {
      log += text;
    });
    await eventually(() => expect(log).toContain('"listening"'), { timeout: 180_000 });
    const url = /"url":"([^"]+)"/.exec(log)?.[1];
    const token = await runIn(project, slateplane, 'key', 'create', 'triager');

    const connection = { SLATEPLANE_URL: url, SLATEPLANE_TOKEN: token };
    expect(await runAgent(project, 'slateplane/client', connection)).toBe('db-down ALREADY_EXISTS');

    const PATH = `${join(project, 'node_modules/.bin')}:${env.PATH}`;
    const shell = (cwd: string, commands: string) =>
      runProgram('bash', ['-ec', commands], { cwd, env: { ...env, PATH } });
    const imported = `node -e "import('slateplane/testing').then(({ startGateway }) => console.log(typeof startGateway))"`;
    expect(await shell(project, imported)).toBe('function');
    const folder = mkdtempSync(join(work, 'empty-'));
    const printed = await shell(folder, `slateplane init ${flags} "it's mine"`);
    expect(await shell(folder, printed.match(/^ {2}.*/gm).join('\n'))).toMatch(passed);
  },
);
