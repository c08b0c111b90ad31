import { describe, expect } from 'vitest';
import { PODS, SECRETS } from '../../../controller/kube/objects/resources.ts';
import { SYNC_DECISIONS } from '../../../controller/model/crds.ts';
import { keepCredentials } from '../../../controller/sync/jobs/pod-credentials.ts';
import { registry } from '../../../shared/metrics.ts';
import { eventually } from '../../support/eventually.ts';
import { entry } from './support/synced-tenant.ts';
import { GADGETS } from './support/two-clusters.ts';
import { createWorld, test } from './support/world.ts';

/** Refuses Secrets with these labels in one namespace, and quotes their values as it does. */
function talkativePolicy(name: string, matchLabels: object = { deny: 'yes' }) {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] };
  const matchConstraints = {
    resourceRules: [rule],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    objectSelector: { matchLabels },
  };
  const messageExpression = "'weak: ' + object.data.map(key, string(object.data[key])).join(' ')";
  const validations = [{ expression: 'false', messageExpression }];
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec: { matchConstraints, validations } },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

/** The controller's own client would withhold what the refusal quotes. */
const tryWithKubectl = ({ clusters }, secret: object) =>
  clusters.host.apply({ apiVersion: 'v1', kind: 'Secret', ...secret }, '--dry-run=server');

describe.concurrent('decisions', () => {
  test('each goes to the SyncDecision, which the tenant owns, to an Event and to the metrics', async (context) => {
    const world = await createWorld(context);
    await world.run();
    await world.tenant.create('a', { data: { url: '1', same: '1' } });
    await world.host.has('a', {});
    await world.tenant.patch('a', { data: { url: '2' } });
    await world.host.has('a', { data: { url: '2' } });
    await world.tenant.delete('a');

    const names = { tenantNamespace: world.namespace, tenantName: 'a', hostNamespace: world.identity.namespace };
    const shared = { ...names, hostName: `a-x-${world.namespace}-x-dev`, kind: 'ConfigMap', time: expect.any(String) };
    expect(await world.decided('a', { action: 'Delete' })).toEqual([
      { ...shared, action: 'Create', reason: "The tenant's object has no mirror." },
      { ...shared, action: 'Update', reason: 'The tenant changed data.url.' },
      { ...shared, action: 'Delete', reason: "The tenant's object is gone." },
    ]);
    const decision = await world.host.client.get(SYNC_DECISIONS, world.identity);
    expect(decision?.metadata.ownerReferences).toMatchObject([{ kind: 'TenantCluster', uid: world.identity.uid }]);
    await eventually(async () => {
      const reasons = (await world.host.events()).map(({ reason }) => reason);
      expect(reasons.sort()).toEqual(['SyncCreate', 'SyncDelete', 'SyncUpdate']);
    });
    expect(await registry.metrics()).toMatch(/^slateplane_sync_latency_seconds_count [1-9]/m);
  });

  test('the oldest entries go beyond `retain`, and the whole record when it is turned off', async (context) => {
    const world = await createWorld(context);
    await world.run({ explain: { recordDecisions: true, retain: 2 } });
    for (const name of ['a', 'b', 'c']) {
      await world.tenant.create(name, {});
      await world.decided(name, {});
    }
    expect((await world.decision())?.entries?.map(({ tenantName }) => tenantName)).toEqual(['b', 'c']);
    await world.run({ explain: { recordDecisions: false, retain: 2 } });
    expect(await world.host.client.get(SYNC_DECISIONS, world.identity)).toBeUndefined();
  });

  test("the host's refusal reaches the tenant once, with the field and without its value", async (context) => {
    const world = await createWorld(context);
    await world.tenant.create('a', { spec: { size: 31337 } }, GADGETS);
    await world.run({ resources: [entry(GADGETS)] });
    await world.condition('Synced', { status: 'False', reason: 'WriteRefused' });
    await eventually(() => expect(world.logs.join()).toContain('"attempt":3'));
    const [{ reason = '' } = {}, ...more] = await world.decided('a', { action: 'Skip' });
    expect(reason).toMatch(/^The host refused it: .*spec\.size: Invalid value: .*less than or equal to 100/);
    expect(more).toEqual([]);
    expect(await world.tenant.events()).toMatchObject([{ type: 'Warning', message: reason, count: 1 }]);

    await world.tenant.patch('a', { spec: { size: 1 } }, GADGETS);
    await world.condition('Synced', { status: 'True' });
  });

  test("a Secret's value is in no decision, Event, condition or log", async (context) => {
    const world = await createWorld(context);
    const { tenant, host } = world;
    const settings = { resources: [entry(SECRETS, 'bidirectional')] };
    const values: string[] = [];
    const secret = () => {
      const password = `hunter2-${values.length}-${world.namespace}`;
      values.push(password, Buffer.from(password).toString('base64'));
      return { data: { password: values.at(-1) } };
    };
    const denied = { metadata: { labels: { deny: 'yes' } } };
    await world.clusters.host.apply(talkativePolicy(world.identity.namespace));
    const probe = { ...secret(), metadata: { ...denied.metadata, name: 'probe', namespace: world.identity.namespace } };
    await eventually(() => expect(tryWithKubectl(world, probe)).rejects.toThrow('weak: '));

    await tenant.create('denied', { ...secret(), ...denied }, SECRETS);
    const applied = {
      ...secret(),
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'a', namespace: world.namespace },
    };
    await world.clusters.tenant.apply(applied);
    await world.run(settings);
    for (const [from, to] of [[tenant, host] as const, [host, tenant] as const]) {
      const edit = secret();
      await from.patch('a', edit, SECRETS);
      await to.has('a', edit, SECRETS);
    }
    await world.stop();
    await Promise.all([tenant, host].map((side) => side.patch('a', secret(), SECRETS)));
    await world.run(settings);
    await world.decided('a', { action: 'Skip', reason: expect.stringContaining('data.password') });
    await world.decided('denied', { action: 'Skip', reason: 'The host refused it: Invalid (by admission control)' });

    const { metadata } = await host.has('a', {}, SECRETS);
    const conditions = world.conditions();
    const said = [await world.decision(), await tenant.events(), await host.events(), conditions, world.logs, metadata];
    for (const value of values) expect(JSON.stringify(said)).not.toContain(value);
  });

  test("a pod's token is in no Event or log when the host refuses its Secret", async (context) => {
    const world = await createWorld(context);
    const { tenant, host, identity } = world;
    await world.clusters.host.apply(talkativePolicy(identity.namespace, {}));
    const probe = { metadata: { name: 'probe', namespace: identity.namespace }, data: { password: 'eA==' } };
    await eventually(() => expect(tryWithKubectl(world, probe)).rejects.toThrow('weak: '));

    world.useHost(host.client, { backgroundTasks: [(sync) => keepCredentials(sync, sync.watched('v1', 'Pod'))] });
    await eventually(() => tenant.create('a', { spec: { containers: [{ name: 'a', image: 'a' }] } }, PODS));
    await world.run({ resources: [entry(PODS)] });
    await eventually(async () => expect(await tenant.events()).toMatchObject([{ reason: 'FailedToken' }]));
    const said = JSON.stringify([await tenant.events(), world.logs]);
    expect(said).not.toContain('weak: ');
    expect(said).toContain('by admission control');
  });
});
