import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { POSTGRES_IMAGE } from '../../../../infra/trial/postgres.ts';
import type { Cluster } from '../../cluster/cluster.ts';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** Loads Debian's Postgres under the name of the image that a trial runs. */
export async function loadPostgres(cluster: Cluster) {
  const version = Math.max(...(await readdir(DEBIAN_POSTGRES)).map(Number));
  const home = join(DEBIAN_POSTGRES, String(version));
  const tree = await mkdtemp(join(cluster.dir, 'postgres-image-'));
  const isNeeded = (path: string) => !/\/(bitcode|llvmjit.*|man)$/.test(path);
  for (const folder of [`/usr/share/postgresql/${version}`, '/usr/share/zoneinfo']) {
    await cp(folder, join(tree, folder), { recursive: true, verbatimSymlinks: true, filter: isNeeded });
  }
  // The programs land in /usr/local/bin, and look for their libraries beside that.
  await cp(join(home, 'lib'), join(tree, 'usr/local/lib'), { recursive: true, filter: isNeeded });
  await mkdir(join(tree, 'etc'));
  await writeFile(join(tree, 'etc/passwd'), 'postgres:x:999:999::/var/lib/postgresql:/bin/sh\n');
  await cp(join(import.meta.dirname, 'docker-entrypoint.sh'), join(tree, 'docker-entrypoint.sh'));

  const programs = ['postgres', 'initdb'].map((name) => join(home, 'bin', name));
  const options = { tag: POSTGRES_IMAGE, entrypoint: ['/docker-entrypoint.sh'] };
  await cluster.loadImage('postgres', [...programs, tree], options);
  await rm(tree, { recursive: true });
}
