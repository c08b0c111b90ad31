import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openCluster } from './cluster.ts';
import { deployController, install } from './install.ts';
import { databaseUrlInside } from './installed-cluster.ts';
import { buildProduct } from './product-image.ts';
import { startCluster } from './start-cluster.ts';
import { rigScript } from './tools.ts';

const usage = `Usage: npm run cluster -- COMMAND

  up           build, start the test cluster and install slateplane; run it again to apply all changes
  deploy       rebuild, and replace the controller's pods alone
  exec CMD...  run CMD inside the cluster's network, with KUBECONFIG and DATABASE_URL set
  down         stop every cluster in RIG_DIR and delete its data`;

process.env.RIG_DIR ||= join(tmpdir(), 'slateplane-rig');
const root = process.env.RIG_DIR;
const [command, ...args] = process.argv.slice(2);

function rig(name: string, ...words: string[]) {
  const env = { ...process.env, RIG_DIR: join(root, name), DATABASE_URL: databaseUrlInside };
  const { status } = spawnSync(rigScript, words, { env, stdio: 'inherit', cwd: process.env.INIT_CWD });
  process.exitCode ||= status ?? 1;
}

async function up() {
  const [cluster] = await Promise.all([startCluster('node'), buildProduct()]);
  await install(cluster);
  console.log(`export KUBECONFIG=${cluster.kubeconfig}`);
}

async function deploy() {
  const dir = join(root, 'node');
  if (!existsSync(join(dir, 'cluster/ready'))) throw new Error('No cluster is up. Run: npm run cluster -- up');
  await buildProduct();
  await deployController(openCluster(dir));
}

function fail(error: Error) {
  console.error(error.message);
  process.exitCode = 1;
}

if (command === 'up') await up().catch(fail);
else if (command === 'deploy') await deploy().catch(fail);
else if (command === 'exec') rig('node', 'exec', ...args);
else if (command === 'down') for (const name of existsSync(root) ? readdirSync(root) : []) rig(name, 'down');
else {
  console.error(usage);
  process.exitCode = 2;
}
