// The tenant's API is a stand-in here, which notes what it is sent. The suites with pods rotate real ones.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { directConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { k3s } from '../../../controller/tenants/control-plane/k3s/manifests.ts';
import { digest } from '../../../controller/tenants/digest.ts';
import { certificatesIn, createAuthority } from '../../../controller/tenants/pki/certificates.ts';
import { configuredKeys } from '../../../controller/tenants/pki/encryption.ts';
import { AUTHORITIES, createPki, keySetsOf, pairData } from '../../../controller/tenants/pki/pki.ts';
import { rotationIn } from '../../../controller/tenants/rotation/stages.ts';
import { runCli } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { cluster, k3sContainer, provided, reportPod, type TestTenant } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

const secretOf = async ({ plane }: TestTenant, name: string) => (await plane.get('Secret', name)).data;
const annotate = (tenant: TestTenant, annotations: object) => tenant.patch({ metadata: { annotations } });
const rotate = ({ namespace }: TestTenant, ...flags: string[]) =>
  runCli(['tenant', 'rotate', 'dev', '-n', namespace, '--kubeconfig', cluster.kubeconfig, ...flags]);

async function start(settings?: object) {
  const reconciler = await startReconciler(settings);
  onTestFinished(reconciler.stop);
  return reconciler;
}

async function startTenantApi() {
  const handedOver = [];
  const api = { handedOver, takesKeys: true, connect: undefined };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.url.startsWith('/v1-k3s/')) {
      if (!api.takesKeys) return void response.writeHead(500).end('it is out of order');
      handedOver.push(JSON.parse(body));
    }
    response.end('{"items":[],"metadata":{}}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  api.connect = () => createKubeClient(directConnection({ server: `http://127.0.0.1:${server.address().port}` }));
  return api;
}

/** Reports each new pod of the tenant's server as running, until the test ends. */
function playKubelet(tenant: TestTenant) {
  const timer = setInterval(async () => {
    const pod = await tenant.plane.get('Pod', 'k3s-0').catch(() => undefined);
    if (pod?.status.phase === 'Pending') await reportPod(tenant, 'k3s-0').catch(() => {});
  }, 200);
  onTestFinished(() => clearInterval(timer));
}

describe.skipIf(!provided)("a tenant's keys", () => {
  afterEach(abandonTenants);

  test('are rotated once, though the controller dies after each of its writes', async () => {
    const api = await startTenantApi();
    const first = await start();
    const tenant = await readyTenant();
    await first.stop();
    const before = await secretOf(tenant, 'pki');
    playKubelet(tenant);
    const command = rotate(tenant, '--overlap=0');

    const diedIn = new Set<string>();
    while (!diedIn.has('Done')) {
      let isDead = false;
      const mortal = {
        beforeWrite() {
          if (isDead) throw new Error('The controller is dead.');
        },
        afterWrite({ path }) {
          isDead ||= /\/(secrets|statefulsets)\//.test(path);
        },
      };
      const reconciler = await startReconciler({
        extend: ({ host }) => ({ host: host.scoped(mortal), connect: api.connect }),
      });
      await eventually(() => expect(isDead).toBe(true), { timeout: 120_000, interval: 20 });
      await reconciler.stop();
      diedIn.add(rotationIn(await secretOf(tenant, 'pki')).stage);
    }
    expect([...diedIn]).toEqual(['Trusting', 'Switching', 'Renewing', 'Overlap', 'Retiring', 'Done']);
    const last = await start({ extend: () => ({ connect: api.connect }) });
    expect(await command).toMatchObject({ code: 0, stdout: expect.stringContaining('are refused') });
    await tenant.reaches({ status: 'True', reason: 'Done' }, 'KeysRotated');

    const after = await secretOf(tenant, 'pki');
    const [oldCA, newCA] = [before, after].map((pki) => atob(pki['client-ca.crt']));
    expect(api.handedOver.map(({ ClientCA }) => certificatesIn(atob(ClientCA.Content)))).toEqual([
      [oldCA, newCA],
      [newCA, oldCA],
      [newCA],
    ]);
    expect((await tenant.plane.get('StatefulSet', 'k3s')).metadata.generation).toBe(4);
    await eventually(() => expect(last.syncOf(tenant).signingKeySet).toBe(keySetsOf(after)[0]));
  });

  test('stay as they are while the request is bad, or the servers do not take new ones', async () => {
    const api = await startTenantApi();
    await start({ extend: () => ({ connect: api.connect }) });
    const tenant = await readyTenant();
    const before = await secretOf(tenant, 'pki');
    const refusal = expect.stringContaining('"1d" is not a duration');
    expect(await rotate(tenant, '--overlap=1d')).toMatchObject({ code: 1, stderr: refusal });
    await annotate(tenant, { 'tenantplane.io/rotate': '1', 'tenantplane.io/rotate-overlap': '1d' });
    await tenant.reaches({ reason: 'Refused', message: refusal }, 'KeysRotated');

    api.takesKeys = false;
    await annotate(tenant, { 'tenantplane.io/rotate-overlap': null });
    await tenant.reaches({ reason: 'Waiting', message: expect.stringContaining('out of order') }, 'KeysRotated');
    expect(await secretOf(tenant, 'pki')).toEqual(before);

    api.takesKeys = true;
    playKubelet(tenant);
    await tenant.reaches({ reason: 'Overlap' }, 'KeysRotated');
    const { since, overlapEnds } = (await tenant.object()).status.rotation;
    expect(Date.parse(overlapEnds) - Date.parse(since)).toBe(86_400_000);
    expect(await rotate(tenant)).toMatchObject({ code: 1, stderr: expect.stringContaining('a shorter --overlap') });
  });

  test('that encrypt come back from the other copy, and are never made anew', async () => {
    const reconciler = await start();
    const tenant = await readyTenant();
    const [[name, key]] = Object.entries(configuredKeys(await secretOf(tenant, 'certificates')));
    const isInBoth = async () => {
      expect((await secretOf(tenant, 'pki'))[name]).toBe(key);
      expect(configuredKeys(await secretOf(tenant, 'certificates'))[name]).toBe(key);
    };
    const another = { ...(await createPki({ needsToken: true })), [name]: null };
    for (const data of [{ [name]: null }, { [name]: btoa('a slip') }, another]) {
      await tenant.plane.patch('Secret', 'pki', { data });
      await eventually(isInBoth);
    }
    await tenant.plane.delete('Secret', 'certificates');
    await eventually(isInBoth);

    await reconciler.stop();
    const inUse = `encryption-${keySetsOf(another)[0]}.key`;
    await tenant.plane.patch('Secret', 'pki', { data: { [inUse]: null } });
    await tenant.plane.delete('Secret', 'certificates');
    await start();
    await tenant.reaches({ reason: 'CertificateAuthorityLost', message: expect.stringContaining(inUse) });
  });

  test('of release 0.2 leave the servers running, which get an audit log with their next restart', async () => {
    const old = await start();
    const tenant = await readyTenant();
    await old.stop();
    const [[name]] = Object.entries(configuredKeys(await secretOf(tenant, 'certificates')));
    const data = { [name]: null };
    for (const name of AUTHORITIES) Object.assign(data, pairData(name, await createAuthority(`tenantplane-${name}`)));
    await tenant.plane.patch('Secret', 'pki', { data });
    await tenant.plane.delete('Secret', 'certificates');
    const renewing = await start();
    await tenant.reaches({ status: 'False', reason: 'NeedsRotation' }, 'SecretsEncrypted');
    await renewing.stop();

    const live = (await tenant.plane.get('StatefulSet', 'k3s')).spec.template;
    const { args, image, resources } = live.spec.containers[0];
    const valuesOf = (flag: string) => args.flatMap((arg) => (arg.startsWith(flag) ? arg.slice(flag.length) : []));
    const plan = {
      version: 'v1.33',
      limits: resources.limits,
      serviceCIDR: valuesOf('--service-cidr=')[0],
      hosts: valuesOf('--tls-san='),
      etcdEndpoints: [],
      certificatesDigest: live.metadata.annotations['tenantplane.io/certificates'],
      keySets: ['unnamed'],
    };
    const { template } = k3s.statefulSet(await tenant.object(), plan, { k3sImage: image }).spec;
    const annotations = { 'tenantplane.io/template-digest': digest(template) };
    await tenant.plane.patch('StatefulSet', 'k3s', { metadata: { annotations }, spec: { template } });
    const auditFlags = async () => (await k3sContainer(tenant)).args.filter((arg) => arg.includes('audit')).join(' ');

    await (await start()).reconcile(tenant);
    expect(await auditFlags()).toBe('');
    await tenant.patch({ spec: { controlPlane: { resources: { memory: '3Gi' } } } });
    await eventually(async () => expect(await auditFlags()).toContain('audit-metadata.yaml'));
    await tenant.patch({ spec: { controlPlane: { audit: 'None' } } });
    await eventually(async () => expect(await auditFlags()).toBe(''));
  });
});
