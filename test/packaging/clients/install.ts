import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { projectRoot } from '../../support/cluster/tools.ts';
import { findProgram, run } from '../../support/programs.ts';

/** The Python of a folder's environment.yml, which is installed on first use. */
export async function pythonOf(folder: string) {
  const script = join(projectRoot, 'clients/python/environment.sh');
  const { stdout } = await run(script, [join(projectRoot, folder, 'environment.yml')]);
  return join(stdout.trim(), 'bin/python');
}

async function installPython(project: string) {
  const python = await pythonOf('clients/python');
  const wheels = join(project, 'wheels');
  await run(python, ['-m', 'hatchling', 'build', '-t', 'wheel', '-d', wheels], {
    cwd: join(projectRoot, 'clients/python'),
  });
  const from = ['--no-index', '--no-deps', '--find-links', wheels];
  await run(python, ['-m', 'pip', 'install', ...from, '--target', join(project, 'site-packages'), 'slateplane']);
  return python;
}

async function installTypeScript(project: string) {
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  // Its scripts would replace the dist/ that other suites are using.
  const pack = ['pack', '--silent', '--ignore-scripts', join(projectRoot, 'clients/typescript')];
  const { stdout } = await run('npm', pack, { cwd: project });
  await run('npm', ['install', '--offline', '--prefix', project, join(project, stdout.trim())], { cwd: project });
}

/** A Vitest `globalSetup`: a project outside the checkout, with both clients' packages and the programs of this suite. */
export default async function setup(vitest) {
  const project = mkdtempSync(join(tmpdir(), 'slateplane-clients-'));
  cpSync(join(import.meta.dirname, 'programs'), project, { recursive: true });
  const hasPython = Boolean(findProgram('micromamba') || process.env.CI);
  if (!hasPython) console.warn("The Python client's tests are skipped: they need micromamba on PATH.");
  const [python] = await Promise.all([hasPython ? installPython(project) : '', installTypeScript(project)]);
  vitest.provide('project', project);
  vitest.provide('python', python);
  return () => rmSync(project, { recursive: true });
}
