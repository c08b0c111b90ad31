import { join } from 'node:path';
import { inject } from 'vitest';
import { classOf, startGateway } from '../../support/gateway.ts';
import { run } from '../../support/programs.ts';

export const python = inject('python');

const JOBS = {
  idPattern: '.+',
  fields: {
    title: { type: 'string', mode: 'soft', search: true },
    group: { type: 'string', mode: 'soft' },
    rank: { type: 'integer', mode: 'versioned', index: true },
    copy: { type: 'integer', mode: 'versioned' },
    needs: { type: 'array', mode: 'versioned' },
    spent: { type: 'integer', mode: 'counter', max: 10 },
    artifact: { type: 'file', mode: 'soft', fencedBy: 'build' },
    log: { type: 'append' },
    result: { type: 'string', mode: 'soft', fencedBy: 'build' },
    build: { type: 'task', priorityBy: 'rank', dependsOn: 'needs', maxAttempts: 2 },
    review: { type: 'task', after: ['build'] },
  },
  roles: {
    agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'], manage: ['build'], delete: true },
  },
  ttl: { after: '1h' },
};

/** A gateway with a class of each of these names, all alike. `env` connects a client to it. */
export async function startJobs(...names: string[]) {
  const gateway = await startGateway(inject('postgresUrl'));
  await gateway.apply(...names.map((name) => classOf(name, JOBS)));
  return { ...gateway, env: { SLATEPLANE_URL: gateway.url, SLATEPLANE_TOKEN: await gateway.key('agent') } };
}

/** Runs a program in the project, where the only clients are the installed packages. Gives its standard output. */
export async function runInProject(program: string, args: string[], env: object) {
  const cwd = inject('project');
  const isolated = { PYTHONPATH: join(cwd, 'site-packages'), PYTHONDONTWRITEBYTECODE: '1', NO_PROXY: '*' };
  try {
    return (await run(program, args, { cwd, env: { ...process.env, ...isolated, ...env } })).stdout;
  } catch (error) {
    throw new Error(`${error.stdout}\n${error.stderr}`);
  }
}
