import { decodeJwt } from 'jose';
import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant } from '../../support/tenants.ts';
import { core, pod, podSpec, service, workload } from './support/manifests.ts';
import { dev, host, newNamespace, rival, soon, test } from './support/world.ts';

test('a pod deleted on the host is replaced, and a bare one is not run again', async (context) => {
  const ns = await newNamespace(context);
  await ns.apply(workload('Deployment', 'web', podSpec()), pod('bare'));
  await Promise.all([ns.rollout('deployment/web'), ns.wait('condition=Ready', 'pod/bare')]);
  const [first] = (await ns.get('pods', '-l', 'app=web')).items;
  await ns.onHost('delete', 'pod', ns.nameOnHost(first.metadata.name));
  await ns.onHost('delete', 'pod', ns.nameOnHost('bare'), '--force');
  await soon(async () => {
    const { items } = await ns.get('pods');
    expect(items).toMatchObject([{ metadata: { labels: { app: 'web' } }, status: { phase: 'Running' } }]);
    expect(items[0].metadata.uid).not.toBe(first.metadata.uid);
  });
  expect(await ns.mirror('pod', 'bare')).toBeUndefined();
});

test('a namespace whose ServiceAccount went first still finishes deleting, with the grace period', async (context) => {
  const ns = await newNamespace(context);
  const command = ['sh', '-c', 'until test -e /tmp/stop; do sleep 1; done'];
  const deaf = pod('deaf', { command }, { serviceAccountName: 'early', terminationGracePeriodSeconds: 600 });
  await ns.apply(core('ServiceAccount', 'early'), deaf);
  await ns.wait('condition=Ready', 'pod/deaf');
  await ns.kubectl('delete', 'serviceaccount/early');
  await ns.kubectl('delete', 'namespace', ns.name, '--wait=false');
  await soon(async () => expect((await ns.mirror('pod', 'deaf')).metadata.deletionGracePeriodSeconds).toBe(600));
  expect((await ns.get('pod/deaf')).status.phase).toBe('Running');
  // The container may end under this command.
  await ns.onHost('exec', ns.nameOnHost('deaf'), '--', 'touch', '/tmp/stop').catch(() => {});
  await ns.wait('delete', 'pod/deaf');
  expect(await ns.mirror('pod', 'deaf')).toBeUndefined();
  // Unless the namespace changes, its controller looks again only after half the grace period.
  await ns
    .kubectl('annotate', 'namespace', ns.name, 'look=again')
    .catch((error) => expect(error.message).toContain('NotFound'));
  await ns.wait('delete', `namespace/${ns.name}`);
});

test('a Service IP that is taken on the host ends as one free IP on both sides', async (context) => {
  const ns = await newNamespace(context);
  const taken = (await host.get('service/slateplane-kubelet', '-n', 'slateplane-system')).spec.clusterIP;
  const created = JSON.parse(
    // Under the controller's own name the address counts as one that the API picked, and not as a user's choice.
    await ns.kubectl('create', '--field-manager=slateplane', '-f', '-', '-o', 'json', {
      input: service('web', { clusterIP: taken }),
    }),
  );
  await soon(async () => {
    const [own, mirror] = [await ns.get('service/web'), await ns.mirror('service', 'web')];
    const { clusterIP } = mirror.spec;
    expect(clusterIP).not.toBe(taken);
    expect(own.spec).toEqual({ ...created.spec, clusterIP, clusterIPs: [clusterIP] });
    expect([own.metadata.uid, own.metadata.annotations]).toEqual([created.metadata.uid, undefined]);
    expect(await ns.kubectl('describe', 'service/web')).toContain(`${taken} is taken on the host`);
  });
});

test("a pod's status survives the host's LimitRange, its DNS options survive, and its changes arrive", async (context) => {
  const ns = await newNamespace(context);
  const dnsConfig = {
    searches: ['corp.example'],
    options: [
      { name: 'ndots', value: '2' },
      { name: 'timeout', value: '3' },
    ],
  };
  await ns.apply(pod('plain', {}, { dnsConfig, readinessGates: [{ conditionType: 'example.com/warm' }] }));
  await ns.wait('condition=ContainersReady', 'pod/plain');
  expect((await ns.get('pod/plain')).status).toMatchObject({ qosClass: 'BestEffort', phase: 'Running' });
  expect((await ns.mirror('pod', 'plain')).status.qosClass).toBe('Burstable');
  const resolver = await ns.sh('plain', 'cat /etc/resolv.conf');
  expect(resolver).toContain(`search ${ns.name}.svc.cluster.local svc.cluster.local cluster.local corp.example`);
  expect(
    resolver
      .match(/^options (.*)/m)[1]
      .split(' ')
      .sort(),
  ).toEqual(['ndots:2', 'timeout:3']);

  const status = { conditions: [{ type: 'example.com/warm', status: 'True' }] };
  await ns.kubectl('patch', 'pod/plain', '--subresource=status', '-p', JSON.stringify({ status }));
  await ns.wait('condition=Ready', 'pod/plain');
  await ns.kubectl('label', 'pod/plain', 'app-', 'track=new');
  await ns.kubectl('set', 'image', 'pod/plain', 'main=localhost/pause:rig');
  await soon(async () => {
    const { metadata, spec } = await ns.mirror('pod', 'plain');
    expect([metadata.labels.app, metadata.labels.track, spec.containers[0].image]).toEqual([
      undefined,
      'new',
      'localhost/pause:rig',
    ]);
  });
});

test('a 600 s token is due after 480 s, and is then replaced in the running pod', async (context) => {
  const ns = await newNamespace(context);
  const sources = [{ serviceAccountToken: { path: 'token', audience: 'vault', expirationSeconds: 600 } }];
  await ns.apply(
    pod(
      'short',
      { volumeMounts: [{ name: 't', mountPath: '/t' }] },
      { volumes: [{ name: 't', projected: { sources } }] },
    ),
  );
  await ns.wait('condition=Ready', 'pod/short');
  const read = async () => decodeJwt(await ns.sh('short', 'cat /t/token'));
  const first = await read();
  expect(first).toMatchObject({ aud: ['vault'], exp: first.iat + 600 });
  expect(first['kubernetes.io'].pod).toEqual({ name: 'short', uid: (await ns.get('pod/short')).metadata.uid });

  const secret = (await ns.mirror('pod', 'short')).spec.volumes[0].projected.sources[0].secret.name;
  const { annotations } = (await host.get('secret', secret, '-n', dev.namespace)).metadata;
  const dueAfter = Date.parse(annotations['tenantplane.io/renew-at']) / 1000 - first.iat;
  expect(dueAfter).toBeGreaterThan(440);
  expect(dueAfter).toBeLessThan(482);
  // Rather than wait eight minutes, bring that moment near.
  const due = Date.now() + 5000;
  await ns.onHost(
    'annotate',
    'secret',
    secret,
    '--overwrite',
    `tenantplane.io/renew-at=${new Date(due).toISOString()}`,
  );
  await soon(async () => expect((await read()).iat).toBeGreaterThanOrEqual(Math.floor(due / 1000)));
});

test('a failed status write is retried, with backoff', async (context) => {
  const ns = await newNamespace(context);
  const admission = (kind, spec) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: ns.name },
    spec,
  });
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods/status'] };
  const validations = [{ expression: `request.namespace != '${ns.name}'`, message: 'status is frozen' }];
  const binding = admission('ValidatingAdmissionPolicyBinding', { policyName: ns.name, validationActions: ['Deny'] });
  await ns.apply(
    admission('ValidatingAdmissionPolicy', { matchConstraints: { resourceRules: [rule] }, validations }),
    binding,
  );
  await ns.apply(pod('late', {}, { schedulingGates: [{ name: 'example.com/wait' }] }));
  const touch = ['patch', 'pod/late', '--subresource=status', '--dry-run=server', '-p', '{"status":{"message":"m"}}'];
  await soon(() => expect(ns.kubectl(...touch)).rejects.toThrow('status is frozen'));
  expect(await ns.mirror('pod', 'late')).toBeUndefined();
  await ns.kubectl('patch', 'pod/late', '--type=merge', '-p', '{"spec":{"schedulingGates":null}}');

  await ns.onHost('wait', '--for=create', '--timeout=240s', 'pod', ns.nameOnHost('late'));
  await ns.onHost('wait', '--for=condition=Ready', '--timeout=240s', 'pod', ns.nameOnHost('late'));
  // Now nothing changes on either side, so only a retry can bring the status.
  await soon(async () => {
    const lines = (await host.logs('controller', 2000)).split('\n');
    const failures = lines.filter((line) => line.includes(`${ns.name}/late`) && line.includes('status is frozen'));
    const times = failures.map((line) => Date.parse(JSON.parse(line.slice(line.indexOf('{'))).time));
    expect(times.length).toBeGreaterThan(3);
    expect(times.length).toBeLessThan(25);
    expect(Math.max(times.at(-1) - times.at(-2), Date.now() - times.at(-1))).toBeGreaterThan(2500);
  });
  await dev.kubectl('delete', 'validatingadmissionpolicybinding', ns.name);
  await ns.wait('condition=Ready', 'pod/late');
});

test('a full quota and a missing image show in kubectl describe, and the pod starts when there is room', async (context) => {
  const ns = await newNamespace(context, rival);
  const big = { resources: { requests: { cpu: '10m' }, limits: { cpu: '2500m' } } };
  await ns.apply(pod('first', { ...big, image: 'localhost/absent:rig', imagePullPolicy: 'Never' }));
  await soon(async () =>
    expect(await ns.kubectl('describe', 'pod/first')).toMatch(/Warning +ErrImageNeverPull .*kubelet/),
  );
  await ns.apply(pod('second', big));
  await soon(async () => expect(await ns.kubectl('describe', 'pod/second')).toMatch(/Warning .*exceeded quota/));
  await ns.kubectl('delete', 'pod/first');
  await ns.wait('condition=Ready', 'pod/second');
  expect((await ns.get('pod/second')).status).not.toHaveProperty('reason');
});

test('a DNS that can no longer read its API is reported, although its pod is ready', async ({ onTestFinished }) => {
  const namespace = 'dns-cut-off';
  onTestFinished(() => host.kubectl('delete', 'namespace', namespace, '--wait=false'), 60_000);
  const tenant = await createTenant(host, { namespace });
  const reaches = (reason: string) =>
    eventually(async () => expect(conditionOf(await tenant.object(), 'DNSAvailable')).toMatchObject({ reason }), {
      timeout: 400_000,
      interval: 3000,
    });
  await reaches('PodReady');
  await tenant.kubectl('patch', 'clusterrole', 'system:coredns', '--type=merge', '-p={"rules":[]}');
  // Its watches outlast its rights, until the API restarts.
  await host.kubectl('delete', 'pod', '-n', tenant.controlPlaneNamespace, '--all', '--grace-period=1');
  await reaches('ApiUnreachable');
}, 800_000);
