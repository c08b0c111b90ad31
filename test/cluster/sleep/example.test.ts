import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { openCluster } from '../../support/cluster/cluster.ts';
import { runProgram } from '../../support/cluster/run-program.ts';
import { projectRoot, toolsDir } from '../../support/cluster/tools.ts';

const dir = inject('installedClusterDir');

test.skipIf(!dir)('the sleeping team sleeps, wakes for 50 tasks, grows, finishes them and sleeps again', async () => {
  const env = {
    KUBECONFIG: openCluster(dir).kubeconfig,
    PATH: `${process.env.PATH}:${join(toolsDir, 'bin')}`,
    NO_PROXY: '*',
  };
  const story = await runProgram('npm', ['run', '-s', 'sleeping-team'], { cwd: projectRoot, env });
  console.log(story);

  const asleep = String.raw`Sleeping \(Idle\)\. Pods on the host: 0\.`;
  const steps = [
    asleep,
    'Someone uploads 50',
    String.raw`\(Waking\)`,
    'Agents among them: [2-5]',
    'All 50 are done',
    asleep,
  ];
  expect(story).toMatch(new RegExp(steps.join('.*'), 's'));
  const shares = [
    ...story.matchAll(/(\d+) by reader-\S+, as tenant:sleeping-team\/readers\/agents\/reader \(pod-bound\)/g),
  ];
  expect(shares.length).toBeGreaterThan(1);
  expect(shares.reduce((sum, [, count]) => sum + Number(count), 0)).toBe(50);
  expect(story).not.toContain('Degraded');
});
