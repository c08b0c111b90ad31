import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { DEFAULT_IMAGES } from '../../../controller/tenants/control-plane/images.ts';
import { TAGS } from '../../../controller/tenants/control-plane/versions.ts';
import { runProgram } from '../../support/cluster/run-program.ts';
import { projectRoot, rigScript } from '../../support/cluster/tools.ts';
import { dockerAnswers } from '../../support/postgres.ts';
import { openK3sHost } from './k3s-host.ts';

const IMAGE = { name: 'localhost/slateplane', tag: 'k3s-test' };

/** A k3s container with slateplane installed from infra/, in the image that infra/Dockerfile builds. */
export default async function setup(project) {
  if (!(await dockerAnswers())) return void console.warn('Skipping the tests on real k3s: they need a Docker engine.');
  const { K3sContainer } = await import('@testcontainers/k3s');
  const dir = await mkdtemp(join(tmpdir(), 'slateplane-k3s-'));
  const [image, archive] = [`${IMAGE.name}:${IMAGE.tag}`, join(dir, 'image.tar')];
  await runProgram(rigScript, ['install']);
  await runProgram('docker', ['build', '-f', 'infra/Dockerfile', '-t', image, '.'], { cwd: projectRoot });
  await runProgram('docker', ['save', '-o', archive, image]);

  const container = await new K3sContainer(`${DEFAULT_IMAGES.k3s}:${TAGS.k3s['v1.33']}`)
    // metrics-server is one more API that a namespace's deletion would have to wait for.
    .withCommand(['server', '--disable=traefik,metrics-server'])
    // k3s imports what it finds here when it starts.
    .withCopyFilesToContainer([{ source: archive, target: '/var/lib/rancher/k3s/agent/images/slateplane.tar' }])
    .start();
  const stop = async () => {
    await container.stop();
    await rm(dir, { recursive: true });
  };
  try {
    await mkdir(join(dir, 'cluster'));
    const host = openK3sHost(dir);
    await writeFile(host.kubeconfig, container.getKubeConfig());
    await writeFile(join(dir, 'cluster/kustomization.yaml'), JSON.stringify(overlay(join(dir, 'cluster'))));
    await host.kubectl('apply', '-k', join(dir, 'cluster'));
    await host.kubectl(
      'rollout',
      'status',
      'deployment/slateplane-controller',
      '-n',
      'slateplane-system',
      '--timeout=5m',
    );
  } catch (error) {
    await stop();
    throw error;
  }
  project.provide('k3sHostDir', dir);
  return stop;
}

function overlay(dir: string) {
  // One test needs a version whose image cannot be pulled.
  const flag = {
    op: 'add',
    path: '/spec/template/spec/containers/0/args/-',
    value: '--kube-apiserver-image=v1.31=localhost/kube-apiserver',
  };
  return {
    resources: [relative(dir, join(projectRoot, 'infra'))],
    images: [{ name: 'slateplane', newName: IMAGE.name, newTag: IMAGE.tag }],
    patches: [{ target: { kind: 'Deployment', name: 'slateplane-controller' }, patch: JSON.stringify([flag]) }],
  };
}
