import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { connect } from '../../../shared/store/database.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { REAL_FIELDS } from '../peers/python.ts';
import { report, rounded, sideBySide } from '../support/figures.ts';
import { startWithClient } from './clients.ts';

const MINUTES = Number(process.env.MINUTES ?? 30);
const JOBS_A_SECOND = 200;

async function startQueue() {
  const valuesOf = () => ({ input: { text: randomBytes(750).toString('base64') } });
  const site = await startWithClient(projectRoot, REAL_FIELDS, valuesOf, {}, { ttl: { after: '2m' } });
  const job = ({ record }) => ({ summary: record.fields.input.value.text.slice(0, 100) });
  async function runJobs(count: number) {
    const started = performance.now();
    await site.create(count);
    await site.jobs.work('work', job, { concurrency: 16, drain: true, fields: ['input'], into: 'result' });
    return count / ((performance.now() - started) / 1000);
  }
  return { ...site, runJobs };
}

/** The machine's own speed drifts in half an hour, so the old database is set beside a new one, and not its own past. */
export async function steadyLoad() {
  await using aged = await startQueue();
  const database = connect(aged.databaseUrl, { timeoutSeconds: 0 });
  const started = performance.now();
  let seconds = 0;
  async function sizesAt(minutes: number) {
    for (; seconds < minutes * 60; seconds++) {
      await aged.runJobs(JOBS_A_SECOND);
      await delay(started + (seconds + 1) * 1000 - performance.now());
    }
    const [sizes] = await database`
      select (sum(pg_total_relation_size(oid)) filter (where relname = 'replies'))::float8 / 2 ^ 20 as replies,
        (sum(pg_total_relation_size(oid)) filter (where relname <> 'replies'))::float8 / 2 ^ 20 as others
      from pg_class where relnamespace = 'slateplane'::regnamespace and relkind = 'r'`;
    return sizes;
  }
  const [before, after] = [await sizesAt((MINUTES * 2) / 3), await sizesAt(MINUTES)];
  const rate = (seconds * JOBS_A_SECOND) / ((performance.now() - started) / 1000);
  await database.end();

  await using fresh = await startQueue();
  const ratio = await sideBySide(
    () => aged.runJobs(2000),
    () => fresh.runJobs(2000),
  );
  const measure = `Real jobs after ${MINUTES} minutes of ${rounded(rate)} a second, against a new database`;
  report({ measure, target: { atLeast: 0.9 }, ...ratio('a second') });
  for (const [key, what] of Object.entries({ others: 'all tables but the answers', replies: 'the stored answers' })) {
    report({
      measure: `The size of ${what} at the end, against that after two thirds of the time`,
      value: after[key] / before[key],
      unit: 'times',
      target: { atMost: 1.05 },
      detail: `${rounded(after[key])} against ${rounded(before[key])} MiB`,
    });
  }
}
