import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PLAN } from '../../../examples/coding-swarm/planner.ts';
import { runCli } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { expectSameAfterImport } from '../../support/exports.ts';
import { run } from '../../support/programs.ts';

const example = (name) => join(projectRoot, 'examples/coding-swarm', name);

test('the coding swarm finishes its plan through kills, reviews, a cancellation and a poison task', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-swarm-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { stdout } = await run('npm', ['run', '-s', 'swarm', '--', folder], { cwd: projectRoot, timeout: 280_000 });
  const lines = stdout.split('\n');
  const count = (start) => lines.filter((line) => line.startsWith(start)).length;
  const first = (start) => lines.findIndex((line) => line.startsWith(start));

  expect(stdout).toContain('The planner has created 30 changes.');
  for (const [id, , ...needs] of PLAN.filter(([id]) => count(`${id}: taken`) > 0)) {
    for (const need of needs) expect(lines.slice(0, first(`${id}: taken`)).join('\n')).toContain(`\n${need}: built`);
  }
  for (const id of ['router', 'prices']) {
    const [, victim] = new RegExp(`(builder-\\d+) is killed while it holds ${id}`).exec(stdout);
    expect(lines).toContain(`${id}: the lease of apikey:builder/worker=${victim} lapsed`);
  }
  expect([count('refunds: sent back'), count('refunds: built'), count('refunds: approved')]).toEqual([3, 4, 1]);
  expect(count('legacy-import: taken')).toBe(3);
  expect(stdout).toMatch(/drops rewrite-in-rust: .*Not this quarter/);

  const [, report] = /```text\n(.*?)```/s.exec(readFileSync(example('README.md'), 'utf8'));
  expect(stdout).toContain(report);
  await expectSameAfterImport(folder, 'lead');
}, 400_000);

test("the swarm's types are those of its class", async () => {
  const { stdout } = await runCli(['class', 'types', '-f', example('changes.yaml')]);
  expect(readFileSync(example('classes.ts'), 'utf8').replaceAll("'", '"')).toBe(stdout);
});
