import { createHash } from 'node:crypto';
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Cluster } from './cluster.ts';
import { runProgram } from './run-program.ts';
import { projectRoot } from './tools.ts';

export const buildProduct = () => runProgram('npm', ['run', '--silent', 'build'], { cwd: projectRoot });

/** Loads Node and dist/cli, laid out as infra/Dockerfile does. The tag is a hash, so pods restart only for new code. */
export async function loadProductImage(cluster: Cluster, build = projectRoot) {
  const root = mkdtempSync(join(cluster.dir, 'cluster/product-'));
  try {
    const bundle = join(root, 'app/dist/cli');
    cpSync(join(build, 'dist/cli'), bundle, { recursive: true });
    cpSync(join(build, 'package.json'), join(root, 'app/package.json'));
    chmodSync(join(bundle, 'main.js'), 0o755);
    for (const folder of ['usr/bin', 'usr/local/bin']) mkdirSync(join(root, folder), { recursive: true });
    symlinkSync('/bin/env', join(root, 'usr/bin/env'));
    symlinkSync('/app/dist/cli/main.js', join(root, 'usr/local/bin/slateplane'));
    const hash = createHash('sha256');
    for (const entry of readdirSync(bundle, { recursive: true, withFileTypes: true })) {
      if (entry.isFile()) hash.update(readFileSync(join(entry.parentPath, entry.name)));
    }
    const image = { repository: 'localhost/slateplane', tag: `dev-${hash.digest('hex').slice(0, 12)}` };
    const entrypoint = ['slateplane'];
    await cluster.loadImage('slateplane', ['node', root], { tag: `${image.repository}:${image.tag}`, entrypoint });
    return image;
  } finally {
    rmSync(root, { recursive: true });
  }
}
