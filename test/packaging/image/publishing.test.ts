// What can be known of the image, the published chart and the workflow without Docker and without GitHub.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { helmPath } from '../../../infra/helm.ts';
import { POSTGRES_IMAGE } from '../../../infra/trial/postgres.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { runProgram } from '../../support/cluster/run-program.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { condaProgram, findProgram } from '../../support/programs.ts';

const read = (path: string) => readFileSync(join(projectRoot, path), 'utf8');
const dockerfile = read('infra/Dockerfile');
const withConda = test.skipIf(!findProgram('micromamba') && process.env.CI !== 'true');

function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'slateplane-image-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

test('the files that .dockerignore lets in build a command that runs on what the Dockerfile copies', async () => {
  const [source, image] = [scratch(), scratch()];
  const admitted = [...read('.dockerignore').matchAll(/^!(.+)$/gm)].map(([, pattern]) => pattern);
  const tracked = await runProgram('git', ['ls-files', '-co', '--exclude-standard', '--', ...admitted], {
    cwd: projectRoot,
  });
  for (const path of tracked.split('\n')) cpSync(join(projectRoot, path), join(source, path), { recursive: true });
  symlinkSync(join(projectRoot, 'node_modules'), join(source, 'node_modules'));
  await runProgram('npm', ['run', 'build'], { cwd: source });

  for (const [, operands] of dockerfile.matchAll(/^COPY --from=build (.+)$/gm)) {
    const paths = operands.split(' ');
    const destination = paths.pop();
    for (const path of paths) {
      const copy = join(image, destination, destination.endsWith('/') ? basename(path) : '');
      cpSync(path.replace('/src', source), copy, { recursive: true });
    }
  }
  mkdirSync(join(image, 'data'));
  const command = [join(image, 'app/dist/cli/main.js'), 'key', 'create', 'first'];
  const options = { cwd: join(image, 'data'), env: { DATABASE_URL: '' } };
  expect(await runProgram(process.execPath, command, options)).toMatch(/^\S{20,}$/);
});

test('the Dockerfile uses nothing that only BuildKit has', () => {
  const instructions = dockerfile.replace(/^#(?! syntax).*$/gm, '');
  expect(instructions).not.toMatch(/# syntax|\$\{?(BUILD|TARGET)|--(platform|mount|link|chmod|parents)|<</);
});

test('every image that the examples, the docs and the build name has its registry', async () => {
  const files = (
    await runProgram('git', ['ls-files', 'README.md', 'docs/*.md', 'infra/examples'], { cwd: projectRoot })
  ).split('\n');
  const named = files.flatMap((file) => [...read(file).matchAll(/(?:\bimage: +|--image[= ])"?([a-z][^\s",}]*)/g)]);
  const images = [...named.map(([, image]) => image), /NODE_IMAGE=(.+)/.exec(dockerfile)[1], POSTGRES_IMAGE];
  expect(images.length).toBeGreaterThan(3);
  expect(images.filter((image) => !/^(localhost|[^/]+\.[^/]+)\//.test(image))).toEqual([]);
});

withConda("a release's chart holds the CRDs, and names the published image", async () => {
  const folder = scratch();
  await runProgram('npx', ['tsx', 'infra/package-chart.ts', 'example.com/team/slateplane', folder], {
    cwd: projectRoot,
  });
  const rendered = await runProgram(helmPath(), ['template', join(folder, `slateplane-${manifest.version}.tgz`)]);
  expect(new Set(rendered.match(/ image: ".*/g))).toEqual(
    new Set([` image: "example.com/team/slateplane:${manifest.version}"`]),
  );
  const crds = readdirSync(join(projectRoot, 'infra/crds'));
  expect(rendered.match(/^kind: CustomResourceDefinition$/gm)).toHaveLength(crds.length);
});

withConda('the workflows pass actionlint', async () => {
  const actionlint = await condaProgram('actionlint', ['actionlint']);
  const workflows = readdirSync(join(projectRoot, '.github/workflows')).map((name) => `.github/workflows/${name}`);
  const env = { PATH: `${join(actionlint, '..')}:${process.env.PATH}` };
  expect(await runProgram(actionlint, workflows, { cwd: projectRoot, env })).toBe('');
});

test('`npm run kind` names each program that is missing', async () => {
  const script = ['--import', 'tsx', 'infra/trial/kind.ts'];
  await expect(runProgram(process.execPath, script, { cwd: projectRoot, env: { PATH: scratch() } })).rejects.toThrow(
    /Install these first:\n {2}docker: https.*\n {2}kind: .*\n {2}kubectl: .*\n {2}helm: /,
  );
});
