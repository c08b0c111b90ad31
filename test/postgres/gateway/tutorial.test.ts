import { copyFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { commandsUnder, openTerminal } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';

test('the tutorial works as it is written, from npm start to two agents', async () => {
  const terminal = openTerminal();
  const { cwd } = terminal;
  copyFileSync(join(projectRoot, 'package.json'), join(cwd, 'package.json'));
  for (const folder of ['dist', 'clients']) symlinkSync(join(projectRoot, folder), join(cwd, folder));
  const server = await startServer(['serve', '--policy', 'infra/examples/contexts.yaml', '--example-keys'], { cwd });
  onTestFinished(async () => {
    await server.stop();
    terminal.close();
  });
  await eventually(() => expect(server.output.stdout).toContain('curl'));

  const step = (heading: string) => commandsUnder('tutorial.md', heading);
  const script = [
    ...server.output.stdout.match(/export \w+=\S+/g),
    step('Share a record'),
    step('Declare some work'),
    step('Run two agents'),
    'echo "Once more"',
    step('Run two agents'),
  ];
  const [first, second] = (await terminal.type(script.join('\n'), { SLATEPLANE_URL: server.url })).split('Once more');
  expect(first).toMatch(/refused.*mitigating.*accepted leases\nsent back fences\n/s);
  expect(first).toMatch(/^fences .* ready +blocked/m);
  expect(second).toMatch(/accepted fences.*\nfences .* done +done.*\nleases .* done +done/s);
});
