import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { projectRoot } from '../../support/cluster/tools.ts';
import { releasedBuild } from '../../support/releases.ts';
import { report, sideBySide } from '../support/figures.ts';
import { rateOf } from '../support/load.ts';
import { newNote } from './site.ts';
import { PLAIN, startBuild } from './work.ts';

const RECORDS = 4000;
const WRITERS = 64;
const JOBS_A_ROUND = 3000;

/** A build's gateway with its own client. `valuesOf` gives the values of the nth record. */
export async function startWithClient(
  build: string,
  fields: object,
  valuesOf = (_n: number) => ({}),
  variables = {},
  spec = {},
) {
  const site = await startBuild(build, fields, variables, spec);
  const { createClient } = await import(pathToFileURL(join(build, 'clients/typescript/dist/index.js')).href);
  const jobs = createClient({ url: site.url, token: site.key }).class('jobs');
  let made = 0;
  async function create(count: number) {
    for (const end = made + count; made < end; ) {
      await Promise.all(Array.from({ length: 100 }, () => jobs.create(`r${made}`, valuesOf(made++))));
    }
  }
  async function jobRate(options = {}) {
    await create(JOBS_A_ROUND);
    let finished = 0;
    const started = performance.now();
    await jobs.work('work', () => void finished++, { concurrency: 16, drain: true, ...options });
    return finished / ((performance.now() - started) / 1000);
  }
  return { ...site, jobs, create, jobRate };
}

function writeRate({ jobs }: Awaited<ReturnType<typeof startWithClient>>) {
  const versions = new Map<string, number>();
  async function step(_, writer: number) {
    const id = `r${Math.floor(Math.random() * Math.floor(RECORDS / WRITERS)) * WRITERS + writer}`;
    const write = { field: 'note', value: newNote(), expected_version: versions.get(id) ?? 0 };
    versions.set(id, (await jobs.write(id, [write])).versions.note);
  }
  return rateOf({ open: async () => ({ close() {} }), clients: WRITERS, step });
}

export async function throughClients() {
  await using today = await startWithClient(projectRoot, PLAIN);
  await using released = await startWithClient(await releasedBuild(), PLAIN);
  await Promise.all([today.create(RECORDS), released.create(RECORDS)]);
  const ratios = {
    'Versioned writes': await sideBySide(writeRate(today), writeRate(released)),
    'Empty jobs': await sideBySide(today.jobRate, released.jobRate),
  };
  for (const [what, ratio] of Object.entries(ratios)) {
    const measure = `${what} through the client, against the release`;
    report({ measure, target: { atLeast: 0.9 }, ...ratio('a second') });
  }
}
