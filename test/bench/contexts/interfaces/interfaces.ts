// What a feature's work needs is what it takes over bare HTTP, and for a command also the start of an empty Node.
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createClient } from '../../../../clients/typescript/dist/index.js';
import { httpRequestOf } from '../../../../clients/typescript/src/requests/http-request.ts';
import { NOT_INHERITED, runCli, startServer } from '../../../support/built-cli.ts';
import { projectRoot } from '../../../support/cluster/tools.ts';
import { serveLambdaGateway } from '../../../support/lambda-gateway.ts';
import { run } from '../../../support/programs.ts';
import { PYTHON_CLIENT, pythonWith } from '../../../support/python.ts';
import { median, report, rounded, sideBySide } from '../../support/figures.ts';
import { openConnection } from '../../support/load.ts';
import { startWithClient } from '../clients.ts';
import { PLAIN } from '../work.ts';
import { addRecords, batchOf, type Feature, FIELDS, featuresAt, rowsOf } from './features.ts';

const SAMPLES = 15;
const COMMAND_SAMPLES = 3;

/** Gives the milliseconds of one use. */
type Timer = (feature: Feature, scale: number) => Promise<number>;

async function timed(work: () => Promise<unknown>) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

function overSocket(url: string, key: string, send: (connection, call) => Promise<unknown>): Timer {
  return async ({ call }) => {
    const headers = { 'content-type': 'application/json', 'mcp-protocol-version': '2025-06-18' };
    const connection = await openConnection(url, { authorization: `Bearer ${key}`, ...headers });
    return timed(() => send(connection, call())).finally(connection.close);
  };
}

const overHttp = (url: string, key: string) =>
  overSocket(url, key, async ({ send }, call) => {
    const { method, path, body } = httpRequestOf(call, 'jobs');
    return JSON.parse(await send(method, path, body));
  });

const overMcp = (url: string, key: string) =>
  overSocket(url, key, async ({ send }, { operation: name, ...input }) => {
    const params = { name, arguments: { class: 'jobs', ...input } };
    const { result } = JSON.parse(await send('POST', '/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params }));
    if (result.isError) throw new Error(result.content[0].text);
  });

async function startPython(variables: Record<string, string>) {
  const env = { ...process.env, ...variables, PYTHONPATH: join(PYTHON_CLIENT, 'src') };
  const script = join(import.meta.dirname, 'time_calls.py');
  const child = spawn(await pythonWith(), ['-B', script], { env, stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const time: Timer = async ({ python: expression }, scale) => {
    child.stdin.write(`${JSON.stringify({ expression, rows: rowsOf(scale), calls: batchOf(scale) })}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`Python failed at ${expression}`);
    return Number(value);
  };
  return { time, [Symbol.dispose]: () => void child.stdin.end() };
}

async function startEmbedded(policy: string) {
  const env = { SLATEPLANE_DATA_DIR: mkdtempSync(join(tmpdir(), 'slateplane-bench-')) };
  const { url, stop } = await startServer(['serve', `--policy=${policy}`], { env });
  const key = (await runCli(['key', 'create', 'agent'], { env })).stdout.trim();
  await addRecords(createClient({ url, token: key }).class('jobs'));
  const remove = () => rmSync(env.SLATEPLANE_DATA_DIR, { recursive: true });
  return { url, key, [Symbol.asyncDispose]: () => stop().then(remove) };
}

async function succeed(args: string[], options: object) {
  const { code, stderr } = await runCli(args, options);
  if (code !== 0) throw new Error(stderr);
}

export async function interfaces() {
  await using site = await startWithClient(projectRoot, FIELDS);
  await addRecords(site.jobs);
  const env = { SLATEPLANE_URL: site.url, SLATEPLANE_TOKEN: site.key };
  await using embedded = await startEmbedded(site.policy);
  using python = await startPython(env);
  const lambda = await serveLambdaGateway(site.databaseUrl);
  const http = overHttp(site.url, site.key);
  const afterNodeStart: Timer = async (...use) =>
    (await timed(() => run(process.execPath, ['--eval=0'], { env: NOT_INHERITED }))) + (await http(...use));
  const byCommand: Timer = ({ command }) => {
    const { args, input } = command();
    return timed(() => succeed(args, { env, input }));
  };
  const ways: Record<string, [time: Timer, needed: Timer, samples: number]> = {
    'the TypeScript client': [({ typescript }) => timed(() => typescript(site.jobs)), http, SAMPLES],
    'the Python client': [python.time, http, SAMPLES],
    MCP: [overMcp(site.url, site.key), http, SAMPLES],
    "Lambda's stand-in": [overHttp(lambda.url, site.key), http, SAMPLES],
    'the embedded database': [overHttp(embedded.url, embedded.key), http, SAMPLES],
    'the command line': [byCommand, afterNodeStart, COMMAND_SAMPLES],
  };

  for (const [way, [time, needed, samples]] of Object.entries(ways)) {
    const gaps = [];
    for (const scale of [1, 10]) {
      for (const [name, feature] of Object.entries(featuresAt(scale))) {
        const ratio = await sideBySide(
          () => time(feature, scale),
          () => needed(feature, scale),
          samples,
        );
        gaps.push({ what: `${scale === 1 ? 'usual' : 'large'} ${name}`, ...ratio('ms') });
      }
    }
    gaps.sort((a, b) => b.value - a.value);
    const [worst, ...others] = gaps;
    const next = others.slice(0, 3).map(({ what, value }) => `${what} ${rounded(value)}`);
    const middle = rounded(median(gaps.map(({ value }) => value)));
    report({
      ...worst,
      measure: `The widest gap through ${way}, a ${worst.what}`,
      target: { atMost: 3 },
      detail: `${worst.detail}. Then ${next.join(', ')}; the median is ${middle}`,
    });
  }
  await lambda.stop();
}

/** The work is that of a pool in this process, which starts the same command for each job. */
export async function taskRun() {
  await using site = await startWithClient(projectRoot, PLAIN);
  const env = { SLATEPLANE_URL: site.url, SLATEPLANE_TOKEN: site.key };
  for (const count of [100, 1000]) {
    const draining = (drain: () => Promise<unknown>) => () => site.create(count).then(() => timed(drain));
    const ratio = await sideBySide(
      draining(() => succeed(['task', 'run', 'jobs', 'work', '--drain', '--concurrency=4', '--', 'true'], { env })),
      draining(() => site.jobs.work('work', () => run('true', []), { concurrency: 4, drain: true })),
      3,
    );
    report({ measure: `\`task run\` of ${count} jobs, against a pool`, target: { atMost: 3 }, ...ratio('ms') });
  }
}
