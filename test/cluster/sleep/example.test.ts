// The example, and then its tenant. Every address that a pod tries is the test cluster's own.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { type ClassClient, createClient } from '../../../clients/typescript/src/index.ts';
import { firstNode, secondNode } from '../../support/cluster/cluster.ts';
import { reachable } from '../../support/cluster/connections.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import {
  GIT_HOST,
  GIT_URL,
  heldRepository,
  INDEX_HOST,
  OTHER_HOST,
  OUTSIDE_ADDRESS,
} from '../../support/cluster/outside.ts';
import { runProgram } from '../../support/cluster/run-program.ts';
import { projectRoot, toolsDir } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { openTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';

const TEAM = { name: 'readers', namespace: 'sleeping-team' };
const NEIGHBOUR = 'sleeping-neighbour';
const NODE = 'rig-node-3';
const dir = inject('installedClusterDir');
const host = dir && openInstalledCluster(dir);
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeout: 240_000, interval: 1000 });

afterAll(() =>
  host?.kubectl('delete', 'namespace', 'questions', TEAM.namespace, NEIGHBOUR, '--wait=false', '--ignore-not-found'),
);

test.skipIf(!dir)('the sleeping team sleeps, wakes, gives each task a pod, and sleeps again', async () => {
  const env = { KUBECONFIG: host.kubeconfig, PATH: `${process.env.PATH}:${join(toolsDir, 'bin')}`, NO_PROXY: '*' };
  const story = await runProgram('npm', ['run', '-s', 'sleeping-team', '--', GIT_URL, '--keep'], {
    cwd: projectRoot,
    env,
  });
  console.log(story);

  const asleep = String.raw`Sleeping \(Idle\)\. Pods on the host: 0\.`;
  const steps = [
    asleep,
    'Someone asks 4',
    String.raw`\(Waking\)`,
    'The answers',
    asleep,
    'Secrets of tasks on the host: 0',
  ];
  expect(story).toMatch(new RegExp(steps.join('.*'), 's'));
  const pods = story.match(/(?<="I would start with README.md." By )reader-\w+(?=, for 120 tokens)/g);
  expect(new Set(pods).size).toBe(4);
  expect(story).not.toContain('Degraded');
});

describe.skipIf(!dir)("the sleeping team's task", () => {
  let tenant: Tenant;
  let questions: ClassClient;
  const inAgents = (...args: string[]) => tenant.kubectl('-n', 'agents', ...args);
  const onHost = async (label: string) => (await host.get('pods', '-n', TEAM.namespace, '-l', label)).items;
  const taskOf = async (id: string) => (await questions.get(id)).fields.read;
  const sleepAfter = (afterIdle: string) =>
    host.kubectl(
      'patch',
      'tc/readers',
      '-n',
      TEAM.namespace,
      '--type=merge',
      '-p',
      JSON.stringify({ spec: { sleep: { afterIdle } } }),
    );

  /** With SIGKILL, through its node's runtime. The kubelet starts it again. */
  function kill({ spec, status }) {
    const id = status.containerStatuses[0].containerID.replace('containerd://', '');
    return host.execOn(spec.nodeName, ['ctr', '-n', 'k8s.io', 'tasks', 'kill', '--signal=SIGKILL', id]);
  }

  /** Gives a task whose pod is in the middle of its clone. */
  async function begin(name: string) {
    const id = `${name}-${Date.now().toString(36)}`;
    const repository = heldRepository(host, id);
    await soon(async () => expect(await onHost('app=reader')).toEqual([]));
    await questions.create(id, { repository: repository.url, question: 'Why?' });
    const clonesReach = (count: number) => soon(async () => expect(await repository.clones()).toBe(count));
    await clonesReach(1);
    const [mirror] = await onHost('app=reader');

    async function finishesOnce(wanted: object) {
      await repository.letThrough();
      await soon(async () => expect(await taskOf(id)).toMatchObject({ state: 'done' }));
      const { fields } = await questions.get(id);
      expect(fields).toMatchObject({ read: wanted, spent: { value: 120 } });
      const { events } = await questions.history(id);
      expect(events.filter(({ done }) => done)).toHaveLength(1);
      expect(events.filter(({ field }) => field === 'answer')).toHaveLength(1);
      return fields.answer.value.pod;
    }
    const pod = mirror.metadata.name.split('-x-')[0];
    return { id, pod, mirror, clonesReach, finishesOnce };
  }

  beforeAll(async () => {
    const profile = { controls: { allow: { hosts: [OTHER_HOST] } } };
    await host.apply(tenantManifests({ namespace: NEIGHBOUR, profile, spec: { sleep: { asleep: true } } }));
    await sleepAfter('1h');
    await host.slateplane(['tenant', 'wake', TEAM.name, '-n', TEAM.namespace]);
    tenant = await openTenant(host, TEAM);
    const token = await host.kubectl('create', 'token', 'asker', '-n', 'questions', '--audience=slateplane');
    questions = createClient({ url: await host.gatewayUrl(), token }).class('questions');
  });

  test('has a pod that reaches its record and its host, and no other', async () => {
    const [{ id: other }] = (await questions.list()).records;
    const { id, pod, finishesOnce } = await begin('confined');
    await soon(async () => {
      const { annotations } = (await host.get('namespace', NEIGHBOUR)).metadata;
      expect(annotations).toHaveProperty(['tenantplane.io/profile-in-force'], NEIGHBOUR);
      await inAgents('exec', pod, '--', 'true');
    });
    const sh = (script: string) => inAgents('exec', pod, '--', 'sh', '-c', `${script} 2>&1 || true`);
    const read = (record: string) =>
      sh(
        `curl -sS -H "authorization: Bearer $SLATEPLANE_TOKEN" $SLATEPLANE_URL/v1/classes/questions/records/${record}`,
      );
    expect(JSON.parse(await read(id))).toMatchObject({ id });
    expect(JSON.parse(await read(other))).toMatchObject({ error: { code: 'NOT_FOUND' } });

    expect(await sh(`curl -sS https://${GIT_HOST}`)).toBe(`hello from ${GIT_HOST}`);
    for (const [what, name] of [
      ['another host', INDEX_HOST],
      ["another tenant's host", OTHER_HOST],
      ['an address in place of a name', OUTSIDE_ADDRESS],
    ]) {
      expect(await sh(`curl -sS https://${name}`), what).toMatch(/^curl: .* 403/);
      const refusals = () =>
        inAgents('get', 'events', `--field-selector=reason=EgressRefused,involvedObject.name=${pod}`);
      await soon(async () => expect(await refusals(), what).toContain(`${name} is not`));
    }
    const direct = { outside: `${OUTSIDE_ADDRESS} 443`, gateway: 'slateplane-gateway.slateplane-system.svc 8080' };
    await soon(async () => expect(await reachable(inAgents, pod, direct)).toEqual(['gateway']));
    expect(await sh(`nslookup -type=a ${GIT_HOST}.`)).toContain('NXDOMAIN');
    expect(await sh('env; ls /var/run/secrets')).not.toMatch(/the-stand-ins-key|kubernetes\.io/);
    expect(await finishesOnce({ attempts: 1, failures: 0 })).toBe(pod);
  });

  test('goes on in its pod when the runner is killed, and when it is rolled out', async () => {
    const { id, pod, finishesOnce } = await begin('runner');
    const adopts = () =>
      soon(async () => expect(await inAgents('logs', 'deployment/runner')).toContain(`${id}: adopted`));
    await kill((await onHost('app.kubernetes.io/name=slateplane-runner'))[0]);
    await adopts();
    await inAgents('rollout', 'restart', 'deployment/runner');
    await inAgents('rollout', 'status', 'deployment/runner', '--timeout=240s');
    await adopts();
    expect(await finishesOnce({ attempts: 1, failures: 0 })).toBe(pod);
  });

  test('gets another pod, with no failure, when its pod is killed', async () => {
    const { pod, mirror, clonesReach, finishesOnce } = await begin('pod');
    await host.kubectl('delete', 'pod', mirror.metadata.name, '-n', TEAM.namespace, '--force', '--grace-period=0');
    await clonesReach(2);
    expect(await finishesOnce({ attempts: 2, failures: 0 })).not.toBe(pod);
  });

  test('gets another pod, with no failure, when its node is killed', async () => {
    await host.startNode(NODE);
    onTestFinished(() => host.stopNode(NODE).then(() => host.kubectl('delete', 'node', NODE)), 120_000);
    await host.kubectl('cordon', firstNode, secondNode);
    const task = await begin('node').finally(() => host.kubectl('uncordon', firstNode, secondNode));
    expect(task.mirror.spec.nodeName).toBe(NODE);
    // A new node may run a pod before it can reach Services, so an earlier attempt may have failed.
    const { attempts, failures } = await taskOf(task.id);
    await host.stopNode(NODE);
    await task.clonesReach(2);
    expect(await task.finishesOnce({ attempts: attempts + 1, failures })).not.toBe(task.pod);
  });

  test('fails with the cause, and is tried again, when the proxy is killed', async () => {
    const { id, finishesOnce } = await begin('proxy');
    await Promise.all((await host.pods('egress-proxy')).map(kill));
    await soon(async () => expect((await taskOf(id)).last_error).toMatch(/exited with 1.*fatal: unable to access/s));
    await finishesOnce({ done: true });
  });

  test('leaves nothing behind, and the team sleeps again', async () => {
    await soon(async () => expect(await inAgents('get', 'pods,secrets', '-o=name')).toMatch(/^pod\/runner-\S+$/));
    await sleepAfter('15s');
    await soon(async () => expect((await tenant.object()).status.phase).toBe('Sleeping'));
    expect(await host.kubectl('get', 'pods,secrets', '-n', TEAM.namespace, '-o=name')).not.toMatch(/^pod|\/reader-/m);
  });
});
