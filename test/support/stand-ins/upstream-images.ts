// Images like registry.k8s.io's, from conda-forge's builds of the same programs: no shell, and the same file capability.
import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { machine } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { TAGS } from '../../../controller/tenants/control-plane/versions.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { cacheDir, toolsDir } from '../cluster/tools.ts';
import { condaProgram, run } from '../programs.ts';

/**
 * The patch release that stands under each version's usual tag. Other versions cannot be pulled.
 * The examples' v1.37 is a stand-in: it runs the programs of 1.34.
 */
export const UPSTREAM_RELEASES = { 'v1.33': '1.33.4', 'v1.34': '1.34.3', 'v1.37': '1.34.3' };
const PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
/** Every container of the test cluster has the tools there, which spares the images 100 MB each. */
const TOOLS_MOUNT = '/.rig-tools';

async function programFile(program: string, release: string) {
  const file = join(toolsDir, 'upstream', release, program);
  if (existsSync(file)) return file;
  const source = await condaProgram(
    program,
    [`kubernetes-server=${release}`],
    join(cacheDir, `kubernetes-server-${release}`),
  );
  if (!source) throw new Error(`Kubernetes ${release} comes from conda-forge: put micromamba on PATH.`);
  const unfinished = `${file}.${process.pid}`;
  await mkdir(dirname(file), { recursive: true });
  await copyFile(source, unfinished);
  if (program === 'kube-apiserver') await run('setcap', ['cap_net_bind_service=+ep', unfinished]);
  await rename(unfinished, file);
  return file;
}

export async function fetchUpstreamPrograms() {
  for (const release of Object.values(UPSTREAM_RELEASES)) {
    for (const program of PROGRAMS) await programFile(program, release);
  }
}

/** Loads kube-apiserver, kube-controller-manager and kube-scheduler, as images of a registry. */
export async function loadUpstreamImages(cluster: Cluster, registry = 'localhost') {
  for (const [version, release] of Object.entries(UPSTREAM_RELEASES)) {
    const tree = await mkdtemp(join(cluster.dir, 'upstream-image-'));
    await mkdir(join(tree, 'usr/local/bin'), { recursive: true });
    for (const program of PROGRAMS) {
      const mounted = join(TOOLS_MOUNT, relative(toolsDir, await programFile(program, release)));
      await symlink(mounted, join(tree, 'usr/local/bin', program));
    }
    const [tag, ...aliases] = PROGRAMS.map((program) => `${registry}/${program}:${TAGS.kubernetes[version]}`);
    await cluster.loadImage('kubernetes', [tree], { tag, aliases, shell: false });
    await rm(tree, { recursive: true });
  }
}

/** Loads localhost/kube-proxy for v1.33. Like upstream's, it brings its own iptables. */
export async function loadKubeProxy(cluster: Cluster) {
  const tree = await mkdtemp(join(cluster.dir, 'proxy-image-'));
  // iptables loads its extensions as it needs them, so ldd names neither them nor their library.
  for (const name of ['xtables', 'libm.so.6']) {
    const path = join('/usr/lib', `${machine()}-linux-gnu`, name);
    await cp(path, join(tree, path), { recursive: true, verbatimSymlinks: true });
  }
  await mkdir(join(tree, 'usr/local/bin'), { recursive: true });
  for (const name of ['iptables', 'ip6tables'].flatMap((family) => [family, `${family}-save`, `${family}-restore`])) {
    await symlink('xtables-nft-multi', join(tree, 'usr/local/bin', name));
  }
  const tag = `localhost/kube-proxy:${TAGS.kubernetes['v1.33']}`;
  await cluster.loadImage('kube-proxy', ['kube-proxy', 'xtables-nft-multi', tree], { tag, shell: false });
  await rm(tree, { recursive: true });
}
