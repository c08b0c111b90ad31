import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadKubeProxy } from '../../support/stand-ins/upstream-images.ts';
import { openTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';
import { core, pod } from '../workloads/support/manifests.ts';
import { apply, giveAddress, host, JOINABLE, join, joinCommand, mirrorsOf, reaches, soon, WEB } from './support.ts';

const MACHINE = 'rig-node-7';
const NAMESPACE = 'team-private';
const ADDRESS = '10.241.0.7';

describe.skipIf(!host)('a private tenant', () => {
  let tenant: Tenant;
  const onMachine = (...command) => host.execOn(MACHINE, command);
  const inAgent = (script: string) => tenant.kubectl('exec', 'agent', '--', 'sh', '-c', script);

  beforeAll(async () => {
    await host.apply(tenantManifests({ namespace: NAMESPACE, spec: { ...JOINABLE, mode: 'private' } }));
    await Promise.all([giveAddress(NAMESPACE, ADDRESS), loadKubeProxy(host).then(() => host.newMachine(MACHINE))]);
    tenant = await openTenant(host, { namespace: NAMESPACE });
  });
  afterAll(async () => {
    await host.stopNode(MACHINE);
    await tenant?.remove();
  });

  test('says how to get a machine, and claims no isolation', async () => {
    await reaches(tenant, 'MachinesReady', { reason: 'NoMachines', message: expect.stringContaining('join-command') });
    await reaches(tenant, 'ModeSupported', { status: 'True', reason: 'Private' });
    for (const type of ['IsolationEnforced', 'NetworkEnforced', 'AdmissionHardening']) {
      await reaches(tenant, type, { status: 'False', reason: 'PrivateNodes' });
    }
  });

  test('refuses a join token that has expired', async () => {
    const [lasting, brief] = await Promise.all([joinCommand(tenant), joinCommand(tenant, '--ttl=1s')]);
    const whoami = (line: string) => {
      const flags = [`--server=https://${ADDRESS}`, '--insecure-skip-tls-verify', `--token=${line.split(' ')[4]}`];
      return onMachine('kubectl', '--kubeconfig=/dev/null', ...flags, 'auth', 'whoami');
    };
    expect(await soon(() => whoami(lasting))).toContain('system:bootstrappers');
    await soon(() => expect(whoami(brief)).rejects.toThrow('Unauthorized'));
    // kubeadm itself would go on trying for five minutes.
    await soon(() => expect(onMachine('timeout', '5', ...brief.split(' '), '--v=1')).rejects.toThrow(/JWS signature/));
  });

  test('is joined by a machine, which runs a Deployment behind a Service, with DNS, logs and exec', async () => {
    const token = { serviceAccountToken: { audience: 'slateplane', path: 'token' } };
    const agent = pod(
      'agent',
      { command: ['sh', '-c', 'echo started; sleep 9999'], volumeMounts: [{ name: 'token', mountPath: '/token' }] },
      { volumes: [{ name: 'token', projected: { sources: [token] } }] },
    );
    await soon(() => apply(tenant, ...WEB, agent, core('Secret', 'unused')));
    await join(tenant, MACHINE);
    await reaches(tenant, 'MachinesReady', { status: 'True', message: '1 of 1 machines are Ready.' });
    await reaches(tenant, 'DNSAvailable', { status: 'True' });

    await soon(async () => expect(await inAgent('timeout 10 wget -qO- http://web')).toBe('served'));
    await soon(async () => expect(await tenant.kubectl('logs', 'agent')).toBe('started'));
    expect((await tenant.get('pod/agent')).spec.nodeName).toBe(MACHINE);
    expect(await mirrorsOf(tenant)).toEqual([]);
    expect(await host.kubectl('get', 'nodes', '-o', 'name')).not.toContain(MACHINE);
  });

  test('has pods that claim tasks as pod-bound', async () => {
    const identity = `tenant:${NAMESPACE}/dev/default/default`;
    const role = { identities: [identity], read: ['*'], write: ['note'], claim: ['run'] };
    await host.apply({
      apiVersion: 'kslate.dev/v1alpha1',
      kind: 'SharedContext',
      metadata: { name: 'private-jobs', namespace: NAMESPACE },
      spec: { fields: { note: { type: 'append' }, run: { type: 'task' } }, roles: { worker: role } },
    });
    const [gateway] = await host.pods('gateway');
    const records = `http://${gateway.status.podIP}:8080/v1/classes/private-jobs/records`;
    const wget = 'timeout 60 wget -qO- --header "authorization: Bearer $(cat /token/token)"';
    const post = (path: string, body: object) =>
      inAgent(`${wget} --header content-type:application/json --post-data '${JSON.stringify(body)}' ${records}${path}`);
    const id = `job-${Date.now()}`;
    await soon(() => post('', { id, writes: [{ field: 'note', value: 'new' }] }));
    await post(`/${id}/tasks/run/claim`, {});
    const { events } = JSON.parse(await inAgent(`${wget} ${records}/${id}/history`));
    expect(events.find(({ action }) => action === 'claim')).toMatchObject({ by: identity, strength: 'pod-bound' });
  });

  test('lets a machine read what its pods use, and no more', async () => {
    const asNode = (...args) => onMachine('kubectl', '--kubeconfig=/etc/kubernetes/kubelet.conf', 'get', ...args);
    expect(await asNode('configmap/kube-root-ca.crt', '-o=name')).toBe('configmap/kube-root-ca.crt');
    for (const what of [['secret/unused'], ['secrets', '-n', 'kube-system'], ['pods', '-A'], ['deployments']]) {
      await expect(asNode(...what)).rejects.toThrow('Forbidden');
    }
  });
});
