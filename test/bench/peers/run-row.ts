import { execFileSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { cacheDir } from '../../support/cluster/tools.ts';
import { condaProgram } from '../../support/programs.ts';

/** A row of rows.ts. It installs the peers in this folder, and runs both sides on a Node that they support. */
export const peerRow = (name: string) => async () => {
  const isRecent = Number.parseInt(process.versions.node, 10) >= 22;
  const node = isRecent ? process.execPath : await condaProgram('node', ['nodejs=24'], join(cacheDir, 'node-24'));
  if (!node) throw new Error('The peers need Node 22 or later: use one, or put micromamba on PATH.');
  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
  const here = import.meta.dirname;
  const install = ['ci', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--silent'];
  execFileSync('npm', [...install, '--prefix', here], { cwd: here, env, stdio: 'inherit' });
  execFileSync(node, ['--import=tsx', join(here, 'rows.ts'), name], { env, stdio: 'inherit' });
};
