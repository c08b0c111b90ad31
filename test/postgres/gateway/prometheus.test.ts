import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { startServer } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { condaProgram, freePort } from '../../support/programs.ts';
import { ok } from '../records/support/deployments.ts';

const ALERTS = join(projectRoot, 'infra/chart/alerts.yaml');
const PATIENTLY = { timeout: 120_000, interval: 500 };
const prometheus = await condaProgram('prometheus', ['prometheus']);

/** Gives a function that makes an instant query. Prometheus does not start if a rule is not valid. */
async function startPrometheus(target: string) {
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-prometheus-'));
  const config = {
    global: { scrape_interval: '2s', evaluation_interval: '1s' },
    rule_files: [ALERTS],
    scrape_configs: [{ job_name: 'gateway', static_configs: [{ targets: [target] }] }],
  };
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const child = spawn(prometheus, [`--web.listen-address=${address}`], { cwd: folder, stdio: 'ignore' });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true });
  });
  return async (query: string) =>
    (await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json()).data.result;
}

test.skipIf(!prometheus)(
  "Prometheus scrapes a gateway, and the chart's alerts fire for a stuck queue and a failing one (needs micromamba)",
  { timeout: 400_000 },
  async () => {
    const gateway = await startGateway(inject('postgresUrl'));
    onTestFinished(() => gateway.stop());
    const task = { type: 'task', maxAttempts: 1, lease: '1h' };
    const roles = { lead: { identities: ['apikey:lead'], read: ['*'], claim: ['*'], manage: ['*'] } };
    const notify = [{ upstream: 'chat', path: '/hook', task: 'busy', states: ['failed'] }];
    await gateway.apply(classOf('jobs', { fields: { stuck: task, paused: task, busy: task }, roles, notify }));
    const post = async (path: string, body = {}) =>
      (await gateway.as('lead').post(`/v1/classes/jobs${path}`, body)).body;
    for (const id of ['a', 'b', 'c']) await post('/records', { id });
    await post('/tasks/paused/pause');
    await post('/records/a/tasks/busy/claim');
    await gateway.database`update slateplane.tasks set ready_at = now() - interval '1 hour' where owner is null`;

    const port = await freePort();
    const env = { DATABASE_URL: gateway.databaseUrl };
    const server = await startServer(['serve', `--metrics-port=${port}`], { env });
    onTestFinished(async () => void (await server.stop()));
    const query = await startPrometheus(`127.0.0.1:${port}`);
    const firing = async () =>
      (await query('ALERTS{alertstate="firing"}'))
        .map(({ metric }) => `${metric.alertname} ${metric.task ?? metric.upstream}`)
        .sort();

    await eventually(async () => expect(await firing()).toEqual(['SlateplaneQueueStuck stuck']), PATIENTLY);
    const states = await query('slateplane_tasks{class="jobs",task="busy"} > 0');
    expect(states.map(({ metric, value }) => `${metric.state} ${value[1]}`).sort()).toEqual(['held 1', 'ready 2']);

    const scraped = httpCaller(`${server.url}/v1/classes/jobs/records/b/tasks/busy`, gateway.key('lead'));
    const { version } = ok(await scraped.post('/claim', {}));
    for (const _try of [1, 2])
      ok(await scraped.post('/release', { version, failed: true }, { 'idempotency-key': 'once' }));
    await gateway.database`update slateplane.deliveries set at = now() - interval '1 hour'`;
    await post('/records/a/tasks/stuck/claim');
    const expected = ['SlateplaneTasksFailing busy', 'SlateplaneWebhooksStuck chat'];
    await eventually(async () => expect(await firing()).toEqual(expected), PATIENTLY);
    const number = async (name: string) => Number((await query(`slateplane_task_${name}{task="busy"}`))[0].value[1]);
    expect([await number('waiting_seconds_count'), await number('running_seconds_count')]).toEqual([1, 1]);
    expect(await number('waiting_seconds_sum')).toBeGreaterThan(3600);
    expect(await number('running_seconds_sum')).toBeLessThan(3600);
  },
);
