import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** The folders of test/, named for what their suites need. */
const GROUPS = ['cluster', 'postgres', 'apiserver', 'packaging', 'docker', 'unit'];

/** With these, two cores would take over 45 minutes. They run only when they, their group or `long` is named. */
export const LONG = ['sleep', 'modes', 'drain', 'recovery', 'operations'];

/** The suites of each list run in one process, and so on one test cluster. Any other has a process of its own. */
const TOGETHER = [LONG, ['workloads', 'sync-installed', 'tenant-pods', 'network']];

/** These start before the rest, so that no lane is left with a slow suite when the others have ended. */
const SLOWEST = [
  'faults',
  'console',
  'records',
  'tenants',
  'gateway',
  'interfaces',
  'sync',
  'release',
  'controller',
  'package',
  'clients',
];

const isSuite = (folder: string) => existsSync(join(folder, 'vitest.config.ts'));

/** A suite is a Vitest project, named as its folder is. */
function suitesOf(group: string) {
  const folder = join(import.meta.dirname, group);
  return isSuite(folder) ? [group] : readdirSync(folder).filter((name) => isSuite(join(folder, name)));
}

/** The suites of each process to start, in order, for these names of groups and suites. No name means all but the long ones. */
export function planRuns(names: string[]): { withPods: string[][]; withoutPods: string[][] } {
  const known = new Set(['long', ...GROUPS.flatMap((group) => [group, ...suitesOf(group)])]);
  const unknown = names.filter((name) => !known.has(name));
  if (unknown.length > 0) {
    throw new Error(`There is no group or suite ${unknown.join(', ')}. There are: ${[...known].join(', ')}.`);
  }
  const isImplied = (suite: string) => (LONG.includes(suite) ? names.includes('long') : names.length === 0);
  const chosen = GROUPS.flatMap((group) =>
    suitesOf(group).filter((suite) => names.includes(group) || names.includes(suite) || isImplied(suite)),
  );
  const alone = [...new Set([...SLOWEST, ...chosen])].filter((suite) => !TOGETHER.flat().includes(suite));
  const runs = [...TOGETHER, ...alone.map((suite) => [suite])]
    .map((suites) => suites.filter((suite) => chosen.includes(suite)))
    .filter((suites) => suites.length > 0);
  const hasPods = ([suite]: string[]) => suitesOf('cluster').includes(suite);
  return { withPods: runs.filter(hasPods), withoutPods: runs.filter((run) => !hasPods(run)) };
}
