import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe } from 'vitest';
import { parse } from 'yaml';
import { projectRoot } from '../../../support/cluster/tools.ts';
import { findProgram, run } from '../../../support/programs.ts';
import { offlineEnvironment, REGION } from './emulator.ts';

export const DATABASE_STACK_FILE = join(projectRoot, 'infra/aws/database.yml');
export const databaseStack = () => parse(readFileSync(DATABASE_STACK_FILE, 'utf8'), { logLevel: 'error' });

const canInstall = Boolean(findProgram('micromamba')) || process.env.CI === 'true';
if (!canInstall) console.warn('Skipping the deployment to AWS: put micromamba on PATH, to get moto and cfn-lint.');
export const describeWithTools = describe.skipIf(!canInstall);

/** A copy of what is deployed, so that no .env of the checkout is read, and nothing is written there. */
export function copyService() {
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-service-'));
  for (const path of ['serverless.yml', 'infra/aws', 'dist/lambda']) {
    cpSync(join(projectRoot, path), join(folder, path), { recursive: true });
  }
  const templateFile = join(folder, '.serverless/cloudformation-template-update-stack.json');
  return {
    folder,
    templateFile,
    template: () => JSON.parse(readFileSync(templateFile, 'utf8')),
    osls(endpoint: string, ...args: string[]) {
      const env = { ...offlineEnvironment(endpoint), HOME: folder, SLS_AWS_MONITORING_FREQUENCY: '250' };
      const osls = join(projectRoot, 'node_modules/osls/bin/serverless.js');
      return run(process.execPath, [osls, ...args], { cwd: folder, env }).catch((error) => {
        throw new Error(`osls ${args[0]} failed:\n${error.stdout}${error.stderr}`);
      });
    },
    remove: () => rmSync(folder, { recursive: true }),
  };
}

export type Service = ReturnType<typeof copyService>;

/** cfn-lint's findings, through its Python API: conda-forge's build has a command that does not start. */
export async function lintTemplates(python: string, ...files: string[]) {
  const script = `
import pathlib, sys, cfnlint
for file in sys.argv[1:]:
    for finding in cfnlint.lint_file(pathlib.Path(file), cfnlint.ManualArgs(regions=['${REGION}'])): print(finding)`;
  const { stdout } = await run(python, ['-c', script, ...files], { env: offlineEnvironment('http://127.0.0.1:1') });
  return stdout.split('\n').filter(Boolean);
}
