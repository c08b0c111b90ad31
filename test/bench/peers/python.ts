// Each side is one Python process, and all keep their tables in one database.
import { join } from 'node:path';
import { projectRoot } from '../../support/cluster/tools.ts';
import { run } from '../../support/programs.ts';
import { PYTHON_CLIENT, pythonWith } from '../../support/python.ts';
import { type Build, startBuild } from '../contexts/work.ts';
import { report, sideBySide } from '../support/figures.ts';

const JOBS = Number(process.env.JOBS ?? 1000);
const ROUNDS = 5;

export const REAL_FIELDS = {
  input: { type: 'object', mode: 'versioned' },
  result: { type: 'object', mode: 'versioned' },
  work: { type: 'task' },
};

export async function pythonJobRate(site: Build, side: string, jobs: number, program = 'real_jobs.py') {
  const python = await pythonWith(join(import.meta.dirname, 'requirements.txt'));
  const env = {
    ...process.env,
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONPATH: join(PYTHON_CLIENT, 'src'),
    DATABASE_URL: site.databaseUrl.replace(/^postgres:/, 'postgresql:'),
    SLATEPLANE_URL: site.url,
    SLATEPLANE_TOKEN: site.key,
  };
  return async () =>
    Number((await run(python, [join(import.meta.dirname, program), side, String(jobs)], { env })).stdout);
}

export async function againstDbos() {
  await using site = await startBuild(projectRoot, { work: { type: 'task' } });
  const rateOf = (side: string) => pythonJobRate(site, side, JOBS, 'step_jobs.py');
  const ratio = await sideBySide(await rateOf('slateplane'), await rateOf('dbos'), ROUNDS);
  const measure = `${JOBS} queued jobs of five steps from Python, against DBOS on its defaults`;
  report({ measure, target: { atLeast: 2 }, ...ratio('a second') });
}

export async function againstPythonQueues() {
  await using site = await startBuild(projectRoot, REAL_FIELDS);
  for (const peer of ['pgqueuer', 'procrastinate', 'dbos']) {
    const ratio = await sideBySide(
      await pythonJobRate(site, 'slateplane', JOBS),
      await pythonJobRate(site, peer, JOBS),
      3,
    );
    report({ measure: `Real jobs from Python, against ${peer}`, target: { atLeast: 2 }, ...ratio('a second') });
  }
}
