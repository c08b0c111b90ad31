// Runs the code of the README and the guides as it is printed there.
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { blocksOf, commandsUnder, openTerminal } from '../../support/documented.ts';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

test("the README's agent is held to its budget and its record, and the guides' commands work in their order", async () => {
  const terminal = openTerminal();
  const server = await startServer(['serve'], { cwd: terminal.cwd });
  onTestFinished(async () => {
    await server.stop();
    terminal.close();
  });
  const type = (blocks: string[]) => terminal.type(['exec 2>&1', ...blocks].join('\n'), { SLATEPLANE_URL: server.url });

  const readme = await type([blocksOf('../README.md', 'sh')[1], 'slateplane record get questions q-1']);
  expect(readme).toMatch(
    /LIMIT_REACHED.*\nover its budget\n.*FORBIDDEN.*\nbeyond its one record\n.*\b42\b.*\b80\b.*done/s,
  );

  const pages = ['classes', 'records', 'finding', 'following', 'work', 'pools', 'limits', 'lease-tokens'];
  const blocks = pages.flatMap((page) => blocksOf(`contexts/${page}.md`, 'sh'));
  const printed = await type([...blocks, 'cat copy.txt', 'slateplane record get tickets t-9']);
  expect(printed).toMatch(/answering t-1\n.*answering t-2\n.*\nrefused\n.*All is well\.\n.*Read \d+ bytes/s);
}, 240_000);

test('the service for two customers passes its own test', async () => {
  const terminal = openTerminal();
  onTestFinished(terminal.close);
  await terminal.type('slateplane init my-service');
  const project = join(terminal.cwd, 'my-service');

  // In place of npm install, which the suite "package" runs.
  mkdirSync(join(project, 'node_modules'));
  symlinkSync('../vendor/slateplane-client', join(project, 'node_modules/slateplane-client'));
  for (const name of ['.bin', '@types'])
    symlinkSync(join(projectRoot, 'node_modules', name), join(project, 'node_modules', name));

  const port = String(await freePort());
  const page = 'contexts/projects.md';
  for (const text of [...blocksOf(page, 'yaml'), ...blocksOf(page, 'ts')])
    writeFileSync(join(project, /^\S+ (\S+)/.exec(text)[1]), text.replaceAll('9400', port));
  expect(await terminal.type(`cd my-service\n${commandsUnder(page, 'Test it')}`)).toMatch(/published r-1.*\bpass 1\b/s);
}, 240_000);
