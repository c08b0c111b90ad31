import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { seedRecords } from '../../support/seed-records.ts';
import { median, percentile, report, rounded, sideBySide } from '../support/figures.ts';
import { drive } from '../support/load.ts';
import { peakMemoryOf } from '../support/spawn-server.ts';
import { CLASS, CLI, type Site, startSite, versionedWrite } from './site.ts';

/** Median milliseconds of some calls, one at a time. */
export function latencyOf(site: Site, step, calls = 300) {
  return async () => {
    const connection = await site.open();
    const samples = [];
    for (let call = 0; call < calls; call++) {
      const before = performance.now();
      await step(connection, 0);
      samples.push(performance.now() - before);
    }
    connection.close();
    return median(samples);
  };
}

export async function scale() {
  await using small = await startSite(10_000);
  await using large = await startSite(1_000_000);
  const steps = {
    get: (site) => (connection) => connection.send('GET', `${CLASS}/records/${site.anyId()}`),
    write: (site) => versionedWrite(site, 1),
    // One filter matches every record, and the other ten.
    where: (site) => async (connection) => {
      const batch = Math.floor((Math.random() * site.records) / 10);
      const { records } = JSON.parse(
        await connection.send('GET', `${CLASS}/records?where=status:open&where=batch:${batch}`),
      );
      if (records.length !== 10) throw new Error(`A batch had ${records.length} records.`);
    },
    'claim-next': () => async (connection) =>
      JSON.parse(
        await connection.send('POST', `${CLASS}/tasks/work/claim-next`, {
          where: [{ field: 'status', value: 'open' }],
        }),
      ),
  };
  for (const [what, stepFor] of Object.entries(steps)) {
    const ratio = await sideBySide(latencyOf(large, stepFor(large)), latencyOf(small, stepFor(small)));
    report({
      measure: `Latency of ${what} at 1,000,000 records against 10,000`,
      target: { atMost: 1.5 },
      ...ratio('ms'),
    });
  }
}

/** Runs `slateplane sweep`, and gives its peak resident memory in MiB. */
async function sweepOnce(site: Site, expected: number) {
  const running = promisify(execFile)(process.execPath, [CLI, 'sweep'], {
    env: { ...process.env, DATABASE_URL: site.databaseUrl },
  });
  let peak = 0;
  const sampling = setInterval(() => {
    peak = peakMemoryOf(running.child.pid) || peak;
  }, 50);
  const { deleted } = JSON.parse((await running.finally(() => clearInterval(sampling))).stdout);
  if (deleted !== expected) throw new Error(`The sweep deleted ${deleted} of ${expected} records.`);
  return peak;
}

export async function sweep() {
  await using site = await startSite(10_000);
  const expire = (count: number) => seedRecords(site.database, { count, prefix: 'expired', lifetime: '-1 hour' });
  const writers = { open: site.open, clients: 16, step: versionedWrite(site, 16) };
  const p99 = async (during) => percentile((await drive({ ...writers, during })).latencies, 0.99);
  await expire(10_000);
  const smallPeak = await sweepOnce(site, 10_000);

  await expire(100_000);
  await p99(3000);
  const before = await p99(5000);
  const started = performance.now();
  let largePeak = 0;
  const during = await p99(async () => {
    largePeak = await sweepOnce(site, 100_000);
  });
  const seconds = (performance.now() - started) / 1000;
  const calm = (before + (await p99(5000))) / 2;
  report({
    measure: 'p99 of 16 writers during a sweep of 100,000 records, against before and after',
    value: during / calm,
    unit: 'times',
    target: { atMost: 2 },
    detail: `${rounded(during)} against ${rounded(calm)} ms; the sweep took ${rounded(seconds)} s`,
  });
  report({
    measure: 'Peak memory of a sweep of 100,000 records against 10,000',
    value: largePeak / smallPeak,
    unit: 'times',
    target: { atMost: 1.2 },
    detail: `${rounded(largePeak)} against ${rounded(smallPeak)} MiB`,
  });
}
