import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/**
 * The folders of test/, named for what their suites need, with the slowest first.
 * The suites of a `shared` group use one setup, so they run in one process.
 */
const GROUPS = [
  { name: 'cluster', shared: true },
  { name: 'postgres', shared: false },
  { name: 'apiserver', shared: false },
  { name: 'packaging', shared: false },
  { name: 'docker', shared: false },
  { name: 'unit', shared: false },
];

const isSuite = (folder: string) => existsSync(join(folder, 'vitest.config.ts'));

/** A suite is a Vitest project, named as its folder is. */
function suitesOf(group: string) {
  const folder = join(import.meta.dirname, group);
  return isSuite(folder) ? [group] : readdirSync(folder).filter((name) => isSuite(join(folder, name)));
}

/** The suites of each process to start, for these names of groups and suites. No name means all. */
export function planRuns(names: string[]): string[][] {
  const known = new Set(GROUPS.flatMap(({ name }) => [name, ...suitesOf(name)]));
  const unknown = names.filter((name) => !known.has(name));
  if (unknown.length > 0) {
    throw new Error(`There is no group or suite ${unknown.join(', ')}. There are: ${[...known].join(', ')}.`);
  }
  return GROUPS.flatMap(({ name, shared }) => {
    const whole = names.length === 0 || names.includes(name);
    const suites = suitesOf(name).filter((suite) => whole || names.includes(suite));
    if (suites.length === 0) return [];
    return shared ? [suites] : suites.map((suite) => [suite]);
  });
}
