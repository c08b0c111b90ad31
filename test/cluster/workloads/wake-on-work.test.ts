import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { afterAll, expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { decode } from '../../../controller/kube/objects/secret-data.ts';
import { readKubeconfig } from '../../../controller/tenants/pki/kubeconfig.ts';
import { runCli } from '../../support/built-cli.ts';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { ON_K3S, openTenant, type Tenant, tenantManifests } from '../../support/tenants.ts';
import { core } from './support/manifests.ts';
import { DEV } from './support/tenants-setup.ts';

const dir = inject('installedClusterDir');
const host = dir && openInstalledCluster(dir);
const namespace = `waker-${Date.now().toString(36)}`;
const work = `${namespace}-work`;
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeout: 240_000, interval: 500 });

function workClass(more = {}) {
  const fields = {
    approval: { type: 'string', mode: 'soft' },
    start: { type: 'time', mode: 'soft' },
    run: { type: 'task', notBeforeBy: 'start', when: { approval: ['approved'] } },
    paused: { type: 'task' },
  };
  const roles = {
    lead: { identities: [`sa:${work}/default`], read: ['*'], write: ['*'], manage: ['*'] },
    worker: { identities: [`tenant:${namespace}/dev/default/*`], read: ['*'], claim: ['*'] },
  };
  const metadata = { name: work, namespace: work };
  return { apiVersion: 'kslate.dev/v1alpha1', kind: 'SharedContext', metadata, spec: { fields, roles, ...more } };
}

/** Its template has two manifests, and leaves only `sleep` open. */
async function createFromTemplate(sleep: object) {
  const manifests = tenantManifests({ namespace, spec: ON_K3S });
  const { apiVersion, spec, ...tenant } = manifests.pop();
  const seeds = [core('ConfigMap', 'welcome', {}, { namespace: 'agents' }), core('Namespace', 'agents')];
  await host.apply([
    ...manifests,
    {
      apiVersion,
      kind: 'TenantTemplate',
      metadata: { name: namespace },
      spec: { tenant: spec, open: ['sleep'], manifests: seeds },
    },
    { apiVersion, ...tenant, spec: { templateRef: { name: namespace }, sleep } },
  ]);
  return openTenant(host, { namespace });
}

const slateplane = async (...args: string[]) =>
  (await runCli(['tenant', ...args, '-n', namespace, '--kubeconfig', host.kubeconfig])).stdout;

/** The status with which the tenant's address answers a caller that checks its certificate. */
async function statusFor(tenant: Tenant, { token, ...pair }: { token?: string; cert?: string; key?: string }) {
  const { clusters } = parse(readFileSync(tenant.kubeconfig, 'utf8'));
  const trust = { servername: clusters[0].cluster['tls-server-name'], ca: accessOf(tenant).ca };
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const [response] = await once(get(`${tenant.server}/api`, { ...trust, ...pair, headers, agent: false }), 'response');
  return response.resume().statusCode;
}

const accessOf = ({ kubeconfig }: Tenant) => readKubeconfig(readFileSync(kubeconfig, 'utf8'));

afterAll(async () => {
  await host?.kubectl('delete', 'namespace', namespace, work, '--wait=false', '--ignore-not-found');
  await host?.kubectl('delete', 'tenanttemplate', namespace, '--ignore-not-found');
});

test.skipIf(!dir)(
  'a tenant sleeps while its tasks await approval, a start or the end of a pause, and kubectl or a tick wakes it',
  { timeout: 900_000 },
  async () => {
    await host.apply([core('Namespace', work), workClass()]);
    const token = host.kubectl('create', 'token', 'default', '-n', work, '--audience=slateplane');
    const lead = httpCaller(`${await host.gatewayUrl()}/v1/classes/${work}`, token);
    await soon(async () => expect((await lead.post('/tasks/paused/pause')).status).toBe(200));
    const tomorrow = new Date(Date.now() + 24 * 3600_000).toISOString();
    for (const [id, values] of Object.entries({ unapproved: {}, early: { approval: 'approved', start: tomorrow } })) {
      const writes = Object.entries(values).map(([field, value]) => ({ field, value }));
      expect((await lead.post('/records', { id, writes })).status).toBe(201);
    }

    const wakeOn = ['run', 'paused'].map((task) => ({ class: work, task }));
    const [tenant, other] = await Promise.all([
      createFromTemplate({ wakeOn, wakeOnRequest: true }),
      openTenant(host, DEV),
    ]);
    await tenant.kubectl('delete', 'configmap', 'welcome', '-n', 'agents');
    await tenant.kubectl('create', 'serviceaccount', 'revoked');
    const revoked = await tenant.kubectl('create', 'token', 'revoked');
    await tenant.kubectl('delete', 'serviceaccount', 'revoked');
    const sleep = JSON.stringify({ spec: { sleep: { afterIdle: '10s' } } });
    await host.kubectl('patch', 'tc/dev', '-n', namespace, '--type=merge', '-p', sleep);
    const reaches = (wanted: object) =>
      soon(async () => expect((await tenant.object()).status.sleep).toMatchObject(wanted));
    const [argo, listed] = await Promise.all([slateplane('argocd-secret', 'dev'), slateplane('list')]);
    expect(listed).toMatch(/ dev +\w+ +v1.33 +[\d.]+h +[\d.]+ +[\d.]+Gi +1Gi +never$/m);
    await reaches({ state: 'Asleep', cause: 'Idle' });

    const { since } = (await tenant.object()).status.sleep;
    const { cert, key } = accessOf(other);
    for (const stranger of [
      {},
      { cert, key },
      { token: await other.kubectl('create', 'token', 'default') },
      { token: revoked },
    ])
      await soon(async () => expect(await statusFor(tenant, stranger)).toBe(401));
    expect((await tenant.object()).status.sleep).toMatchObject({ state: 'Asleep', since });

    const { certData, keyData } = JSON.parse(parse(argo).stringData.config).tlsClientConfig;
    const [pods, argoStatus] = await Promise.all([
      tenant.kubectl('get', 'pods,configmaps,namespaces', '--all-namespaces', '-o=name'),
      statusFor(tenant, { cert: decode(certData), key: decode(keyData) }),
    ]);
    expect(pods).toContain('namespace/agents');
    expect(pods).not.toContain('welcome');
    expect(argoStatus).toBe(200);
    await soon(async () => expect((await tenant.object()).status.sleep.since).not.toBe(since));
    await reaches({ state: 'Asleep', cause: 'Idle', secondsAsleep: expect.any(Number) });

    await host.apply([workClass({ schedules: { digest: { cron: '* * * * *', values: { approval: 'approved' } } } })]);
    await reaches({ cause: 'Work' });
    expect((await lead.get('/records?where=run:ready')).body.records[0].id).toMatch(/^digest-/);
  },
);
