// Each side through its own client library, as a program would call it.
import { EventEmitter } from 'node:events';
import { Etcd3 } from 'etcd3';
import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import { PgBoss } from 'pg-boss';
import { createClient } from '../../../clients/typescript/dist/index.js';
import { newNote, type Site, startSite } from '../contexts/site.ts';
import { startEtcd } from '../contexts/throughput.ts';
import { report, sideBySide } from '../support/figures.ts';
import { rateOf } from '../support/load.ts';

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
  report({ measure, target: { atLeast: 2 }, ...ratio('a second') });
}

/** Jobs a second. Only `drain` is timed, and it gives how many jobs it finished. */
const drainRate = (fill: () => Promise<unknown>, drain: () => Promise<number>) => async () => {
  await fill();
  const started = performance.now();
  const finished = await drain();
  if (finished !== JOBS) throw new Error(`${finished} of ${JOBS} jobs were finished.`);
  return JOBS / ((performance.now() - started) / 1000);
};

function ourQueue(site: Site) {
  const jobs = jobsOf(site);
  async function fill() {
    for (let left = JOBS; left > 0; left -= 100) await Promise.all(times(100, () => jobs.create(crypto.randomUUID())));
  }
  return drainRate(fill, async () => {
    let finished = 0;
    function onError(error) {
      throw error;
    }
    await jobs.work('work', () => void finished++, { concurrency: WORKERS, drain: true, onError });
    return finished;
  });
}

async function graphileWorker() {
  await using site = await startSite(0);
  const options = { connectionString: site.databaseUrl, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(options);
  await utils.migrate();
  const fill = () => utils.addJobs(times(JOBS, () => ({ identifier: 'empty', payload: {} })));
  const batching = { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

  for (const [what, worker] of Object.entries({ 'its defaults': {}, 'its batching': batching })) {
    let runner: Awaited<ReturnType<typeof run>> | undefined;
    const drain = drainRate(fill, async () => {
      const events = new EventEmitter();
      const { promise, resolve } = Promise.withResolvers<number>();
      let finished = 0;
      events.on('job:complete', () => ++finished === JOBS && resolve(finished));
      const taskList = { empty() {} };
      runner = await run({
        ...options,
        concurrency: WORKERS,
        noHandleSignals: true,
        taskList,
        events,
        preset: { worker },
      });
      return promise;
    });
    const ratio = await sideBySide(ourQueue(site), () => drain().finally(() => runner.stop()), ROUNDS);
    report({
      measure: `Empty jobs, against graphile-worker with ${what}`,
      target: { atLeast: 1 },
      ...ratio('a second'),
    });
  }
  await utils.release();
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

await { etcd3, 'graphile-worker': graphileWorker, 'pg-boss': pgBoss }[process.argv[2]]();
