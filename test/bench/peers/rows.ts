// Each side through its own client library, as a program would call it.
import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { Etcd3 } from 'etcd3';
import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import { PgBoss } from 'pg-boss';
import { createClient } from '../../../clients/typescript/dist/index.js';
import { projectRoot } from '../../support/cluster/tools.ts';
import { newNote, type Site, startSite } from '../contexts/site.ts';
import { startEtcd } from '../contexts/throughput.ts';
import { startBuild } from '../contexts/work.ts';
import { report, sideBySide } from '../support/figures.ts';
import { rateOf } from '../support/load.ts';
import { pythonJobRate, REAL_FIELDS } from './python.ts';

const RECORDS = 10_000;
const WRITERS = 64;
const WORKERS = 16;
const JOBS = Number(process.env.JOBS ?? 10_000);
const ROUNDS = 5;

const jobsOf = ({ url, key }: Site) => createClient({ url, token: key }).class('jobs');
const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

/** Each writer keeps to its own share of the keys. `put` gives the key's new version. */
function versionedWrites<Version>(put: (key: string, version: Version | 0) => Promise<Version>) {
  const versions = new Map<string, Version>();
  async function step(_, writer: number) {
    const key = `r${Math.floor(Math.random() * Math.floor(RECORDS / WRITERS)) * WRITERS + writer}`;
    versions.set(key, await put(key, versions.get(key) ?? 0));
  }
  // The libraries keep their own connections.
  return rateOf({ open: async () => ({ close() {} }), clients: WRITERS, step });
}

async function etcd3() {
  await using site = await startSite(RECORDS);
  await using server = await startEtcd();
  const [jobs, etcd] = [jobsOf(site), new Etcd3({ hosts: server.url })];
  const ours = versionedWrites(async (id, expected_version: number) => {
    const { versions } = await jobs.write(id, [{ field: 'note', value: newNote(), expected_version }]);
    return versions.note;
  });
  const theirs = versionedWrites(async (key, revision: string) => {
    const answer = await etcd.if(key, 'Mod', '==', revision).then(etcd.put(key).value(newNote())).commit();
    if (!answer.succeeded) throw new Error('A transaction of etcd failed.');
    return answer.header.revision;
  });
  const ratio = await sideBySide(ours, theirs, ROUNDS);
  etcd.close();
  const measure = `Versioned writes through the client, against etcd3 and etcd ${server.version}`;
  report({ measure, target: { atLeast: 3 }, ...ratio('a second') });
}

/** Jobs a second. Only `drain` is timed, and it gives how many jobs it finished. */
const drainRate = (fill: () => Promise<unknown>, drain: () => Promise<number>) => async () => {
  await fill();
  const started = performance.now();
  const finished = await drain();
  if (finished !== JOBS) throw new Error(`${finished} of ${JOBS} jobs were finished.`);
  return JOBS / ((performance.now() - started) / 1000);
};

const newInput = () => ({ text: randomBytes(750).toString('base64') });
const resultOf = ({ text }) => ({ length: text.length, summary: text.slice(0, 100) });
const think = (claim) => resultOf(claim.record.fields.input.value);
const REAL = { fields: ['input'] };

/** Jobs that get 1 KB and store a result, in each way that the client has for that. */
const REAL_JOBS = {
  'return their result': { job: think, options: { ...REAL, into: 'result' }, atLeast: 2 },
  'hand off their result with the release': {
    job: (claim) => claim.release({ done: true, writes: { result: think(claim) } }),
    options: REAL,
    atLeast: 2,
  },
  'write their result and then return': {
    job: (claim) => claim.write({ result: think(claim) }),
    options: REAL,
    atLeast: 1,
  },
};

function ourQueue(site: Site, { job = (_claim) => {}, options = {} } = {}) {
  const jobs = jobsOf(site);
  const create = () => jobs.create(crypto.randomUUID(), options.fields && { input: newInput() });
  async function fill() {
    for (let left = JOBS; left > 0; left -= 100) await Promise.all(times(100, create));
  }
  return drainRate(fill, async () => {
    let finished = 0;
    function counted(claim) {
      finished++;
      return job(claim);
    }
    function onError(error) {
      throw error;
    }
    await jobs.work('work', counted, { concurrency: WORKERS, drain: true, onError, ...options });
    return finished;
  });
}

/** A Postgres with both sides' tables. `rateOf` gives the measurement of graphile-worker on these jobs. */
async function startGraphile() {
  const site = await startBuild(projectRoot, REAL_FIELDS);
  const options = { connectionString: site.databaseUrl, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(options);
  await utils.migrate();
  await utils.withPgClient((client) => client.query('create table results (id bigint primary key, result jsonb)'));
  const taskList = {
    empty() {},
    real: (input, { job, query }) => query('insert into results values ($1, $2)', [job.id, resultOf(input)]),
  };

  function rateOf(identifier: keyof typeof taskList, { concurrency = WORKERS, worker = {} } = {}) {
    const fill = () =>
      utils.addJobs(times(JOBS, () => ({ identifier, payload: identifier === 'real' ? newInput() : {} })));
    let runner: Awaited<ReturnType<typeof run>> | undefined;
    const drain = drainRate(fill, async () => {
      const events = new EventEmitter();
      const { promise, resolve } = Promise.withResolvers<number>();
      let finished = 0;
      events.on('job:complete', () => ++finished === JOBS && resolve(finished));
      runner = await run({ ...options, concurrency, noHandleSignals: true, taskList, events, preset: { worker } });
      return promise;
    });
    return () => drain().finally(() => runner.stop());
  }
  return { ...site, rateOf, [Symbol.asyncDispose]: () => utils.release().then(site[Symbol.asyncDispose]) };
}

async function realJobs() {
  await using site = await startGraphile();
  for (const [what, { atLeast, ...ours }] of Object.entries(REAL_JOBS)) {
    const ratio = await sideBySide(ourQueue(site, ours), site.rateOf('real'), ROUNDS);
    report({ measure: `Real jobs that ${what}, against graphile-worker`, target: { atLeast }, ...ratio('a second') });
  }
  const ratio = await sideBySide(await pythonJobRate(site, 'slateplane', JOBS), site.rateOf('real'), ROUNDS);
  report({ measure: 'Real jobs from Python, against graphile-worker', target: { atLeast: 1 }, ...ratio('a second') });
}

async function graphileWorker() {
  await using site = await startGraphile();
  const usual = await sideBySide(ourQueue(site), site.rateOf('empty'), ROUNDS);
  report({ measure: 'Empty jobs, against graphile-worker', target: { atLeast: 1 }, ...usual('a second') });
  const worker = { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  const batched = await sideBySide(
    ourQueue(site, { options: { concurrency: 256 } }),
    site.rateOf('empty', { worker }),
    ROUNDS,
  );
  report({
    measure: 'Empty jobs with 256 workers, against graphile-worker with its batching',
    target: { atLeast: 0.6 },
    ...batched('a second'),
  });
}

async function pgBoss() {
  await using site = await startSite(0);
  const boss = await new PgBoss(site.databaseUrl).start();
  await boss.createQueue('empty');
  // Its own work() pauses between fetches, which would measure the pause.
  async function worker() {
    for (let finished = 0; ; finished++) {
      const [job] = await boss.fetch('empty');
      if (!job) return finished;
      await boss.complete('empty', job.id);
    }
  }
  const theirs = drainRate(
    () =>
      boss.insert(
        'empty',
        times(JOBS, () => ({ data: {} })),
      ),
    async () => (await Promise.all(times(WORKERS, worker))).reduce((sum, each) => sum + each),
  );
  const ratio = await sideBySide(ourQueue(site), theirs, ROUNDS);
  await boss.stop();
  report({ measure: 'Empty jobs, against pg-boss with one job a fetch', target: { atLeast: 2 }, ...ratio('a second') });
}

await { etcd3, 'real-jobs': realJobs, 'graphile-worker': graphileWorker, 'pg-boss': pgBoss }[process.argv[2]]();
