import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { applyFileClasses } from '../../../shared/store/classes/apply-file-classes.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { classOf } from '../../support/gateway.ts';
import { createDatabase } from '../../support/postgres.ts';
import { JOBS } from '../../support/seed-records.ts';
import { median, percentile, report, rounded, sideBySide } from '../support/figures.ts';
import { peakMemoryOf } from '../support/spawn-server.ts';
import { startWithClient } from './clients.ts';
import { quietLatencies } from './neighbour.ts';
import { CLI, newNote, startSite } from './site.ts';
import { PLAIN } from './work.ts';

function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), 'slateplane-bench-'));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}

/** Runs the built command, whose line may have redirections. Gives its seconds, and its peak memory in MiB. */
async function timedCommand(line: string, env: object) {
  const started = performance.now();
  const running = promisify(execFile)('sh', ['-c', `exec "$0" "$1" ${line}`, process.execPath, CLI], {
    env: { ...process.env, ...env },
  });
  let memory = 0;
  const watching = setInterval(() => {
    memory = peakMemoryOf(running.child.pid) || memory;
  }, 100);
  await running.finally(() => clearInterval(watching));
  return { seconds: (performance.now() - started) / 1000, memory };
}

export async function bulkReopen() {
  await using site = await startSite(100_000);
  await applyFileClasses(site.database, [
    { ...JOBS, roles: JOBS.roles.map((role) => ({ ...role, manage: ['work'] })) },
  ]);
  await site.database`update slateplane.tasks set stopped = 'failed', attempts = 1, failures = 1`;
  await site.database`vacuum analyze`;
  const quiet = await site.open();
  await quietLatencies(quiet, 1000);
  const alone = median(await quietLatencies(quiet, 3000));
  let seconds: number | undefined;
  const reopening = timedCommand('task reopen jobs work --state failed', {
    SLATEPLANE_URL: site.url,
    SLATEPLANE_TOKEN: site.key,
  });
  void reopening.then((took) => ({ seconds } = took));
  const beside = [];
  for (await delay(500); seconds === undefined; ) beside.push(...(await quietLatencies(quiet, 500)));
  quiet.close();
  report({
    measure: "Reopening 100,000 tasks: a quiet caller's latency",
    value: median(beside) / alone,
    unit: 'times',
    target: { atMost: 3 },
    detail: `${rounded(median(beside))} against ${rounded(alone)} ms; slowest ${rounded(percentile(beside, 1))} ms; it took ${rounded(seconds)} s`,
  });
}

async function moveRecords(count: number) {
  await using site = await startSite(count);
  using folder = scratchFolder();
  const file = join(folder.path, 'export.jsonl');
  const { url } = await createDatabase(site.databaseUrl);
  return {
    Export: await timedCommand(`admin export > ${file}`, { DATABASE_URL: site.databaseUrl }),
    Import: await timedCommand(`admin import ${file}`, { DATABASE_URL: url }),
  };
}

export async function exportScale() {
  const [small, large] = [await moveRecords(100_000), await moveRecords(1_000_000)];
  for (const what of ['Export', 'Import']) {
    for (const [key, name, unit, scale] of [
      ['seconds', 'time for each record', 's', 10],
      ['memory', 'peak memory', 'MiB', 1],
    ] as const) {
      report({
        measure: `${what} of 1,000,000 records against 100,000: ${name}`,
        value: large[what][key] / small[what][key] / scale,
        unit: 'times',
        target: { atMost: 1.3 },
        detail: `${rounded(large[what][key])} against ${rounded(small[what][key])} ${unit} in all`,
      });
    }
  }
}

export async function recordImport() {
  const count = 20_000;
  await using site = await startWithClient(projectRoot, PLAIN, () => ({ note: newNote() }));
  using folder = scratchFolder();
  const file = join(folder.path, 'records.jsonl');
  async function byCommand() {
    const lines = Array.from({ length: count }, () =>
      JSON.stringify({ id: crypto.randomUUID(), values: { note: newNote() } }),
    );
    writeFileSync(file, lines.join('\n'));
    return (
      count /
      (await timedCommand(`record import jobs ${file}`, { SLATEPLANE_URL: site.url, SLATEPLANE_TOKEN: site.key }))
        .seconds
    );
  }
  async function byClient() {
    const started = performance.now();
    await site.create(count);
    return count / ((performance.now() - started) / 1000);
  }
  const ratio = await sideBySide(byCommand, byClient, 3);
  report({
    measure: 'record import, against the client with 100 creations at once',
    target: { atLeast: 1 },
    ...ratio('a second'),
  });
}

export async function uploads() {
  await using site = await startSite(0);
  const roles = { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'] } };
  await applyFileClasses(site.database, [
    classOf('files', { fields: { file: { type: 'file', mode: 'soft' } }, roles }),
  ]);
  await using gateway = await site.addGateway();
  const files = createClient({ url: gateway.url, token: site.key }).class('files');
  const content = new Blob([randomBytes(64 * 2 ** 20)]);
  const ids = Array.from({ length: 20 }, (_, index) => `f${index}`);
  await Promise.all(ids.map((id) => files.create(id)));
  async function rateOf(transfer: (id: string) => Promise<unknown>) {
    const started = performance.now();
    await Promise.all(ids.map(transfer));
    return rounded((ids.length * 64) / ((performance.now() - started) / 1000));
  }
  const up = await rateOf((id) => files.upload(id, 'file', content));
  const down = await rateOf(async (id) => void (await files.download(id, 'file')));
  report({
    measure: "Twenty uploads of 64 MiB at once, and then their downloads: the gateway's memory",
    value: peakMemoryOf(gateway.pid),
    unit: 'MiB',
    target: { atMost: 512 },
    detail: `${up} MiB a second up, and ${down} down`,
  });
}

export async function tracedJobs() {
  let exports = 0;
  const receiver = createServer((request, response) => request.resume().on('end', () => response.end(void exports++)));
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  await using plain = await startWithClient(projectRoot, PLAIN);
  await using traced = await startWithClient(projectRoot, PLAIN, undefined, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${receiver.address().port}`,
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0.01',
  });
  const ratio = await sideBySide(traced.jobRate, plain.jobRate);
  receiver.unref();
  if (exports === 0) throw new Error('No spans were exported.');
  report({
    measure: 'Empty jobs with tracing at 1% sampling, against none',
    target: { atLeast: 0.9 },
    ...ratio('a second'),
  });
}
