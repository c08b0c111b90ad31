// `npm test [-- GROUP|SUITE...]`: builds, then runs each suite with the real parts that it starts.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LONG, planRuns } from './suites.ts';
import type { Summary } from './summary-reporter.ts';

const SHOWN_FAILURES = 12;

const { withPods, withoutPods } = planRuns(process.argv.slice(2));

const reports = mkdtempSync(join(tmpdir(), 'slateplane-reports-'));
const totals = { passed: 0, failed: 0, skipped: 0 };
const lines: string[] = [];
const failures: string[] = [];

async function runProjects(projects: string[]) {
  const started = Date.now();
  const report = join(reports, `${projects[0]}.json`);
  const flags = ['--reporter=default', '--reporter=./test/summary-reporter.ts'];
  const args = ['node_modules/vitest/vitest.mjs', 'run', ...flags, ...projects.map((name) => `--project=${name}`)];
  const env = { ...process.env, SUMMARY_FILE: report };
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  // Several run at once, so each one's output is held until it ends.
  const output: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => output.push(chunk));
  console.log(`Running ${projects.join(', ')}`);
  const [code] = await once(child, 'close');
  process.stdout.write(Buffer.concat(output));

  const summary: Summary | undefined = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : undefined;
  for (const state of ['passed', 'failed', 'skipped'] as const) totals[state] += summary?.counts[state] ?? 0;
  if (summary?.failures.length) failures.push(...summary.failures);
  else if (code !== 0) {
    // It failed outside any test, as in a global set-up.
    const lastLines = Buffer.concat(output).toString().trim().split('\n').slice(-15);
    failures.push([`FAILED ${projects.join(', ')}, which ended with`, ...lastLines].join('\n    '));
  }
  lines.push(
    `${code === 0 ? 'ok    ' : 'FAILED'} ${projects.join(', ')} (${Math.round((Date.now() - started) / 1000)} s)`,
  );
  if (code !== 0) process.exitCode = 1;
}

execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });

async function lane(...queues: string[][][]) {
  for (const queue of queues) for (let next = queue.shift(); next; next = queue.shift()) await runProjects(next);
}
// A suite with pods spends most of its time waiting, so two of them take the place of one other.
await Promise.all([lane(withPods), lane(withPods, withoutPods), lane(withoutPods), lane(withoutPods)]);

rmSync(reports, { recursive: true });
console.log(`\n${lines.join('\n')}`);
if (process.argv.length === 2) console.log(`Not run: ${LONG.join(', ')}. Run them with "npm test -- long".`);
// Last, since a CI may keep only the end of the output.
for (const failure of failures.slice(0, SHOWN_FAILURES)) console.log(`\n${failure}`);
if (failures.length > SHOWN_FAILURES) console.log(`\nAnd ${failures.length - SHOWN_FAILURES} more failures, above.`);
console.log(`\nTests: ${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
