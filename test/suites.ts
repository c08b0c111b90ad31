import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** The folders of test/, named for what their suites need, with the slowest first. */
const GROUPS = ['cluster', 'postgres', 'apiserver', 'packaging', 'docker', 'unit'];

/** With these, two cores would take over half an hour. They run only when they, their group or `long` is named. */
export const LONG = ['recovery', 'sleep', 'modes', 'drain', 'operations'];

/** The suites of each list run in one process, and so on one test cluster. Any other has a process of its own. */
const TOGETHER = [LONG, ['workloads', 'sync-installed', 'tenant-pods', 'network']];

const isSuite = (folder: string) => existsSync(join(folder, 'vitest.config.ts'));

/** A suite is a Vitest project, named as its folder is. */
function suitesOf(group: string) {
  const folder = join(import.meta.dirname, group);
  return isSuite(folder) ? [group] : readdirSync(folder).filter((name) => isSuite(join(folder, name)));
}

/** The suites of each process to start, for these names of groups and suites. No name means all but the long ones. */
export function planRuns(names: string[]): string[][] {
  const known = new Set(['long', ...GROUPS.flatMap((group) => [group, ...suitesOf(group)])]);
  const unknown = names.filter((name) => !known.has(name));
  if (unknown.length > 0) {
    throw new Error(`There is no group or suite ${unknown.join(', ')}. There are: ${[...known].join(', ')}.`);
  }
  const isImplied = (suite: string) => (LONG.includes(suite) ? names.includes('long') : names.length === 0);
  const chosen = GROUPS.flatMap((group) =>
    suitesOf(group).filter((suite) => names.includes(group) || names.includes(suite) || isImplied(suite)),
  );
  const together = TOGETHER.map((suites) => suites.filter((suite) => chosen.includes(suite)));
  const alone = chosen.filter((suite) => !together.flat().includes(suite)).map((suite) => [suite]);
  return [...together, ...alone].filter((suites) => suites.length > 0);
}
