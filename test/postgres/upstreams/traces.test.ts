import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { runCli } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { run } from '../../support/programs.ts';
import { PYTHON_CLIENT, pythonWith } from '../../support/python.ts';
import { ok } from '../records/support/deployments.ts';
import { FIELDS as USUAL_FIELDS, useWorld } from './world.ts';

const world = useWorld('postgres');
const lambdaWorld = useWorld('lambda');
const FIELDS = {
  customer: USUAL_FIELDS.customer,
  budget: USUAL_FIELDS.budget,
  note: { type: 'string', mode: 'soft' },
  spent: { type: 'integer', mode: 'counter', max: 1_000_000 },
  run: { type: 'task', lease: '1h', maxAttempts: 1, upstreams: { anthropic: { counter: 'spent' } } },
};
const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const TRACEPARENT = `00-${TRACE}-00f067aa0ba902b7-01`;
const spans = [];
let [python, receiver, env, url] = [];

beforeAll(async () => {
  python = await pythonWith(join(import.meta.dirname, 'requirements.txt'));
  receiver = spawn(python, [join(import.meta.dirname, 'otlp_receiver.py')], { stdio: ['ignore', 'pipe', 'inherit'] });
  createInterface(receiver.stdout).on('line', (line) => spans.push(JSON.parse(line)));
  const port = await eventually(() => spans.shift() ?? Promise.reject(new Error('It does not listen yet.')));
  env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`, OTEL_BSP_SCHEDULE_DELAY: '100' };
  ({ url } = await world.startGateway(env));
});
afterAll(() => receiver.kill());

/** A trace's spans, each as the names from its root down to it. */
function pathsIn(traceId: string) {
  const pathOf = ({ name, parent }) => {
    const above = spans.find(({ id }) => id === parent);
    return above ? `${pathOf(above)} > ${name}` : name;
  };
  return spans.filter((span) => span.trace === traceId).map(pathOf);
}
const spanNamed = (name: string) =>
  eventually(() => spans.find((span) => span.name === name) ?? Promise.reject(new Error(`No span ${name} yet.`)));
const expectPaths = (traceId: string, paths: string[]) =>
  eventually(() => expect(pathsIn(traceId)).toEqual(expect.arrayContaining(paths)));

test('one trace goes from a creation through the queue, a Python job, a child and an upstream call', async () => {
  await world.apply('traced', FIELDS);
  const variables = { ...process.env, ...env, SLATEPLANE_URL: url, SLATEPLANE_TOKEN: world.key, NO_PROXY: '*' };
  await run(python, ['-B', join(import.meta.dirname, 'traced_jobs.py')], {
    env: { ...variables, PYTHONPATH: join(PYTHON_CLIENT, 'src') },
  });
  const { trace: traceId } = await spanNamed('order');
  const children = 'order > create_record > job traced/run > create_children';
  await expectPaths(traceId, [
    'order > create_record > queue traced/run',
    'order > create_record > job traced/run > release',
    `${children} > queue traced/run`,
    `${children} > job traced/run > step ask > save_step`,
    `${children} > job traced/run > step ask > anthropic.messages.create > upstream anthropic`,
  ]);
  expect((await spanNamed('upstream anthropic')).attributes).toMatchObject({
    'slateplane.id': 'part',
    'slateplane.cost': 68,
  });
  expect(spans.filter((span) => span.trace === traceId && span.failed)).toEqual([]);
  expect(JSON.stringify(spans)).not.toContain('a-private-value');
});

test("a TypeScript pool keeps each job in its own record's trace, also where calls share a request", async () => {
  await world.apply('pooled', FIELDS);
  const exporter = new OTLPTraceExporter({ url: `${env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces` });
  const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  provider.register();
  const jobs = createClient({ url, token: world.key }).class('pooled');
  const ids = ['a', 'b', 'c', 'fails'];
  const create = (id: string) =>
    trace.getTracer('test').startActiveSpan(`order ${id}`, (span) => jobs.create(id).finally(() => span.end()));
  await Promise.all(ids.map(create));
  async function job(claim) {
    await claim.step('think', () => claim.id);
    if (claim.id === 'fails') throw new Error('a-private-value');
  }
  await jobs.work('run', job, { concurrency: 2, drain: true, onError: () => {} });
  await provider.shutdown();

  for (const id of ids) {
    const { trace: traceId } = await spanNamed(`order ${id}`);
    const job = `order ${id} > create_record > job pooled/run`;
    await expectPaths(traceId, [`${job} > step think > save_step`, `${job} > release`]);
    const own = spans.filter((span) => span.trace === traceId && span.attributes['slateplane.id']);
    expect(new Set(own.map((span) => span.attributes['slateplane.id']))).toEqual(new Set([id]));
    expect(own.some((span) => span.failed)).toBe(id === 'fails');
  }
  expect(JSON.stringify(spans)).not.toContain('a-private-value');
});

test('a gateway that exports nothing still hands the trace on, to claims, children and commands', async () => {
  await world.apply('plain', FIELDS);
  const lead = httpCaller(`${world.url}/v1/classes/plain`, world.key);
  const key = { 'idempotency-key': 'once' };
  ok(await lead.post('/records', { id: 'a' }, { ...key, traceparent: TRACEPARENT }), 201);
  ok(await lead.post('/records', { id: 'a' }, key), 201);
  ok(await lead.post('/records', { id: 'bad' }, { traceparent: '00-"x"' }), 201);
  expect(ok(await lead.post('/records/bad/tasks/run/claim', {})).traceparent).toBeUndefined();
  const { version, traceparent } = ok(await lead.post('/records/a/tasks/run/claim', {}));
  expect(traceparent).toBe(TRACEPARENT);
  const elsewhere = { traceparent: TRACEPARENT.replace('4bf9', '0000') };
  ok(
    await lead.post('/records/a/tasks/run/children', { version, name: 'n', children: [{ class: 'plain' }] }, elsewhere),
    201,
  );
  const command = ['task', 'run', 'plain', 'run', '--drain', '--', 'sh', '-c', 'echo "in $TRACEPARENT"'];
  const { stdout } = await runCli(command, { env: { SLATEPLANE_URL: world.url, SLATEPLANE_TOKEN: world.key } });
  expect(stdout).toContain(`in ${TRACEPARENT}`);
});

test("a call to an upstream that has no trace of its own is in its record's", async () => {
  const traceparent = TRACEPARENT.replace('4bf9', '1234');
  const writes = Object.entries({ budget: 1000, approved: true }).map(([field, value]) => ({ field, value }));
  await httpCaller(world.url, world.key).post('/v1/classes/jobs/records', { id: 'bare', writes }, { traceparent });
  const job = await world.hold({ id: 'bare', exists: true });
  await job.call('flat/bare', {}, url);
  await expectPaths(traceparent.split('-')[1], ['upstream flat']);
  expect(world.scripted.requests.at(-1).headers.traceparent).toBeUndefined();
});

test('a function sends its spans before it is frozen', async () => {
  const gateway = await lambdaWorld.startGateway({ ...env, OTEL_BSP_SCHEDULE_DELAY: '600000' });
  const traceparent = TRACEPARENT.replace('4bf9', 'abcd');
  await httpCaller(gateway.url, lambdaWorld.key).post('/v1/classes/jobs/records', { id: 'a' }, { traceparent });
  await expectPaths(traceparent.split('-')[1], ['create_record']);
});
