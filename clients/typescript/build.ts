// Builds dist/, which both `slateplane-client` and `slateplane/client` export.
import { execFileSync } from 'node:child_process';
import { copyFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';

const here = import.meta.dirname;
const root = join(here, '../..');
const dist = join(here, 'dist');

await rm(dist, { recursive: true, force: true });
// The client uses only what Node and browsers share, and imports nothing.
await build({
  bundle: true,
  platform: 'neutral',
  target: 'es2022',
  absWorkingDir: here,
  entryPoints: ['src/index.ts'],
  outdir: dist,
});
const tsc = join(root, 'node_modules/typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '-p', here], { stdio: 'inherit' });
await copyFile(join(root, 'LICENSE'), join(dist, 'LICENSE'));
