import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** The folders of test/, named for what their suites need, with the slowest first. */
const GROUPS = ['cluster', 'postgres', 'apiserver', 'packaging', 'docker', 'unit'];

/**
 * The suites of each list run in one process, and so on one test cluster. Those of the first disturb it, and mostly wait.
 * Any other suite has a process of its own.
 */
const TOGETHER = [
  ['sleep', 'modes', 'drain', 'operations'],
  ['workloads', 'sync-installed', 'tenant-pods', 'network'],
];

const isSuite = (folder: string) => existsSync(join(folder, 'vitest.config.ts'));

/** A suite is a Vitest project, named as its folder is. */
function suitesOf(group: string) {
  const folder = join(import.meta.dirname, group);
  return isSuite(folder) ? [group] : readdirSync(folder).filter((name) => isSuite(join(folder, name)));
}

/** The suites of each process to start, for these names of groups and suites. No name means all. */
export function planRuns(names: string[]): string[][] {
  const known = new Set(GROUPS.flatMap((group) => [group, ...suitesOf(group)]));
  const unknown = names.filter((name) => !known.has(name));
  if (unknown.length > 0) {
    throw new Error(`There is no group or suite ${unknown.join(', ')}. There are: ${[...known].join(', ')}.`);
  }
  const chosen = GROUPS.flatMap((group) =>
    suitesOf(group).filter((suite) => names.length === 0 || names.includes(group) || names.includes(suite)),
  );
  const together = TOGETHER.map((suites) => suites.filter((suite) => chosen.includes(suite)));
  const alone = chosen.filter((suite) => !together.flat().includes(suite)).map((suite) => [suite]);
  return [...together, ...alone].filter((suites) => suites.length > 0);
}
