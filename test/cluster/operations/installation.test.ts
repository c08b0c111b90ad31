import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { databaseSecret } from '../../../infra/trial/steps.ts';
import {
  awaitRollout,
  databaseUrlInside,
  type InstalledCluster,
  openInstalledCluster,
  systemNamespace,
} from '../../support/cluster/installed-cluster.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { openTerminal, type Terminal } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { type HttpCaller, httpCaller } from '../../support/http-caller.ts';
import { expectRestored, workAroundBackup } from '../../support/restore-story.ts';

const dir = inject('installedClusterDir');
// A kept cluster remembers the records of earlier runs.
const run = `ops${randomBytes(4).toString('hex')}`;
const patiently = { timeout: 180_000, interval: 500 };

describe.skipIf(!dir)('an installation on real pods', () => {
  let cluster: InstalledCluster;
  let terminal: Terminal;
  let agent: HttpCaller;
  const inSystem = (...args: string[]) => cluster.kubectl('-n', systemNamespace, ...args);

  function declareClass(name: string) {
    const fields = { summary: { type: 'string', mode: 'versioned' }, remediation: { type: 'task' } };
    const roles = { agent: { identities: [`apikey:${run}`], read: ['*'], write: ['summary'], claim: ['*'] } };
    const metadata = { name, namespace: run };
    return cluster.apply({
      apiVersion: 'kslate.dev/v1alpha1',
      kind: 'SharedContext',
      metadata,
      spec: { fields, roles },
    });
  }
  const awaitClass = (name: string) =>
    eventually(async () => expect((await agent.get(`/v1/classes/${name}`)).status).toBe(200), patiently);

  async function leaderName() {
    const { spec } = await cluster.get('lease', 'slateplane-controller', '-n', systemNamespace);
    return spec.holderIdentity.split('_')[0];
  }

  async function scrape(pod) {
    const { address, close } = await cluster.forward(pod.status.podIP, 9090);
    return (await fetch(`http://${address}/metrics`).finally(close)).text();
  }

  beforeAll(async () => {
    cluster = openInstalledCluster(dir);
    terminal = openTerminal({ exec: cluster.exec, variables: { DATABASE_URL: databaseUrlInside } });
    await cluster.kubectl('create', 'namespace', run);
    await declareClass(run);
    await Promise.all([awaitRollout(cluster, 'controller'), awaitRollout(cluster, 'worker')]);
    const gatewayUrl = await cluster.gatewayUrl();
    agent = httpCaller(
      gatewayUrl,
      await inSystem('exec', 'deploy/slateplane-gateway', '--', 'slateplane', 'key', 'create', run),
    );
    await awaitClass(run);
  });

  afterAll(async () => {
    terminal?.close();
    await cluster.kubectl('delete', 'namespace', run, '--wait=false');
  });

  test('passes the check in the manual', async () => {
    expect(await terminal.follow('operating/install.md', 'Check it')).toContain('incidents condition met');
  });

  test('serves each documented metric, and none on the public port', async () => {
    const manual = readFileSync(join(projectRoot, 'docs/reference/metrics.md'), 'utf8');
    const documented = [...manual.matchAll(/^\| `(slateplane_\w+)` +\| ([\w-]+)/gm)];
    for (const component of ['gateway', 'worker', 'controller', 'egress-proxy'] as const) {
      const served = [...(await scrape((await cluster.pods(component))[0])).matchAll(/^# TYPE (\w+)/gm)];
      const names = documented.filter(([, , from]) => from === component).map(([, name]) => name);
      expect(names).not.toEqual([]);
      expect(served.map(([, name]) => name)).toEqual(expect.arrayContaining(names));
    }
    expect((await agent.get('/metrics')).status).toBe(404);
  });

  test('counts conflicts and lost leases, under labels that name nothing of a caller', async () => {
    const [gateway] = await cluster.pods('gateway');
    const counts = async () =>
      [...(await scrape(gateway)).matchAll(/^slateplane_(?:conflicts|lease_losses)_total (\d+)/gm)].map(([, n]) => +n);
    const [conflicts, losses] = await counts();

    const record = `/v1/classes/${run}/records/${run}`;
    const writes = [{ field: 'summary', value: run }];
    await agent.post(`/v1/classes/${run}/records`, { id: run, writes });
    await agent.patch(record, { writes });
    await agent.post(`${record}/tasks/remediation/renew`, { version: 1 });
    await agent.get(`/${run}`);
    await agent.get(`/v1/classes/${run}-unknown`);

    expect(await counts()).toEqual([conflicts + 1, losses + 1]);
    for (const pod of [gateway, ...(await cluster.pods('controller'))]) {
      // Only the queues' gauges name a class, and only one that exists.
      expect((await scrape(pod)).replaceAll(`{class="${run}",task=`, '')).not.toMatch(
        new RegExp(`${run}|restore-sqlite`),
      );
    }
  });

  test('a standby takes over when the leader is killed', async () => {
    const { name, leader, standby } = await eventually(async () => {
      const name = await leaderName();
      const pods = await cluster.pods('controller');
      const [leader, standby] = [true, false].map((leads) =>
        pods.find((pod) => (pod.metadata.name === name) === leads),
      );
      expect(await scrape(leader)).toContain('slateplane_controller_leader 1');
      expect(await scrape(standby)).toContain('slateplane_controller_leader 0');
      return { name, leader, standby };
    }, patiently);

    await inSystem('annotate', 'pod', name, 'controller.kubernetes.io/pod-deletion-cost=-1');
    const container = leader.status.containerStatuses[0].containerID.replace('containerd://', '');
    await cluster.execOn(leader.spec.nodeName, ['ctr', '-n', 'k8s.io', 'tasks', 'kill', '--signal=SIGKILL', container]);
    // Its pod goes too, or the restarted container could win the election.
    await inSystem('scale', 'deploy/slateplane-controller', '--replicas=1');
    onTestFinished(async () => void (await inSystem('scale', 'deploy/slateplane-controller', '--replicas=2')));

    await declareClass(`${run}-unattended`);
    await awaitClass(`${run}-unattended`);
    expect(await leaderName()).toBe(standby.metadata.name);
    await eventually(async () => expect(await scrape(standby)).toContain('slateplane_controller_leader 1'), patiently);
  });

  test('Postgres is restored as the manual says, and no version or lease comes back', async () => {
    const story = await workAroundBackup(agent, run, async () => {
      await terminal.follow('operating/operations.md', 'Back up Postgres');
    });
    await declareClass(`${run}-newer`);
    await awaitClass(`${run}-newer`);

    await terminal.type(`psql "$DATABASE_URL" -c 'create database ${run}'`);
    onTestFinished(async () => {
      await cluster.apply(databaseSecret(databaseUrlInside));
      if (process.env.RIG_DIR) await inSystem('rollout', 'restart', 'deployment');
    });
    await terminal.follow('operating/operations.md', 'Restore Postgres', {
      RESTORED_URL: new URL(run, databaseUrlInside).href,
    });
    await awaitRollout(cluster, 'gateway');
    await awaitClass(`${run}-newer`);
    await expectRestored(agent, story);
  });
});
