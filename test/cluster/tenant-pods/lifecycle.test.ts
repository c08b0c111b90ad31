import { once } from 'node:events';
import { mkdtemp, readFile, stat, writeFile } from 'node:fs/promises';
import { Agent, get } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runCli, spawnCli } from '../../support/built-cli.ts';
import { kubectlFor } from '../../support/cluster/kubectl.ts';
import { runProgram } from '../../support/cluster/run-program.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, createTenant, ON_K3S, type Tenant, tenantManifests } from '../../support/tenants.ts';
import { core, pod } from '../workloads/support/manifests.ts';
import { host, isRealK3s, PATIENTLY } from './host.ts';
import { auditLog, encryptionKey, onVolumes } from './security.ts';

const namespace = 'lifecycle';
const CANARY = 'canary-in-a-secret';
const cli = (...args: string[]) => ['tenant', ...args, '--kubeconfig', host.kubeconfig];
/** Each request makes a connection, and resumes the TLS session of the one before. */
const agent = new Agent({ keepAlive: false });
const patch = (spec: object) =>
  host.kubectl('patch', 'tc/dev', '-n', namespace, '--type=merge', '-p', JSON.stringify({ spec }));

// One tenant, from its creation to its successor's upgrade: starting a control plane is too dear to do for each test.
describe.skipIf(!host)('the example tenant', () => {
  let tenant: Tenant;
  let snapshot: string;
  const inPlane = (...args: string[]) => host.kubectl(...args, '-n', tenant.controlPlaneNamespace);
  const note = async (api = tenant) => (await api.get('configmap', 'note')).data.text;
  const reaches = (wanted: object) =>
    eventually(async () => expect(conditionOf(await tenant.object(), 'Ready')).toMatchObject(wanted), PATIENTLY);

  async function statusOf(path: string, credentials = {}) {
    const options = { agent, rejectUnauthorized: false, ...credentials };
    const [response] = await once(get(tenant.server + path, options), 'response');
    return response.resume().statusCode;
  }

  /** The ConfigMap's text shows that the search would find the Secret's. */
  async function expectEncrypted() {
    const { prefix, secret } = await encryptionKey(host, tenant);
    await tenant.kubectl('create', 'configmap', 'plain', '--from-literal=text=canary-in-a-map');
    await tenant.kubectl('delete', 'configmap', 'plain');
    const texts = [CANARY, btoa(CANARY), secret, prefix, 'canary-in-a-map'];
    expect(await onVolumes(host, tenant, texts)).toEqual([prefix, 'canary-in-a-map']);
  }

  beforeAll(async () => {
    await host.apply(tenantManifests({ namespace: 'no-image', spec: { kubernetesVersion: 'v1.31' } }));
    tenant = await createTenant(host, { namespace, spec: { kubernetesVersion: 'v1.33' } });
  });
  afterAll(async () => {
    await host.kubectl('delete', 'namespace', namespace, 'no-image', '--wait=false');
  });

  test('has a kubeconfig that works with kubectl, and all conditions True', async () => {
    await tenant.kubectl('create', 'configmap', 'note', '--from-literal=text=kept');
    expect(await note()).toBe('kept');
    await eventually(async () => {
      const { conditions } = (await tenant.object()).status;
      expect(conditions.filter(({ status }) => status !== 'True')).toEqual([]);
    }, PATIENTLY);
  });

  test('lets in no one without credentials', async () => {
    const { stdout } = await runCli(cli('kubeconfig', 'dev', '-n', namespace));
    const secret = await host.get('secret', 'dev-control-plane-kubeconfig', '-n', namespace);
    expect(stdout).toBe(Buffer.from(secret.data.kubeconfig, 'base64').toString());
    const stranger = join(host.dir, 'cluster/stranger.conf');
    await writeFile(
      stranger,
      (await readFile(tenant.kubeconfig, 'utf8')).replace(/^.*client-(certificate|key)-data.*$/gm, ''),
    );
    await expect(kubectlFor(stranger).kubectl('get', '--raw=/readyz', '--token=none')).rejects.toThrow(
      /logged in|credentials/,
    );
    expect(await statusOf('/readyz')).toBe(200);
    expect(await statusOf('/api/v1/secrets')).toBe(403);
  });

  test('keeps its data when its pod is deleted, and `tenant connect` outlives that', async () => {
    const output = join(host.dir, 'cluster/connected.conf');
    const connect = spawnCli(cli('connect', 'dev', '-n', namespace, '-o', output));
    onTestFinished(() => void connect.child.kill('SIGKILL'));
    await eventually(() => expect(connect.output.stdout).toBe(`export KUBECONFIG=${output}\n`));
    expect((await stat(output)).mode & 0o777).toBe(0o600);
    const connected = kubectlFor(output);
    const large = 'x'.repeat(900_000);
    await connected.kubectl('create', '-f', '-', {
      input: {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'large', namespace: 'kube-public' },
        data: { large },
      },
    });

    await inPlane('delete', 'pod', 'kubernetes-0', 'etcd-0');
    await eventually(async () => expect(await note(connected)).toBe('kept'), PATIENTLY);
    expect((await connected.get('configmap', 'large', '-n', 'kube-public')).data.large).toBe(large);
    await tenant.awaitReady();
    connect.child.kill('SIGINT');
    expect((await connect.exited).code).toBe(0);
  });

  test.skipIf(isRealK3s)('keeps a Secret encrypted, with a key that is not on its volume', async () => {
    await tenant.apply(core('Secret', 'canary', { stringData: { password: CANARY } }));
    await expectEncrypted();
  });

  test('logs who did what, and nothing of its own controllers', async () => {
    await tenant.kubectl('create', 'namespace', 'audited');
    await eventually(() => tenant.get('serviceaccount/default', '-n', 'audited'), PATIENTLY);
    const events = await eventually(async () => {
      const all = await auditLog(host, tenant);
      const objectRef = expect.objectContaining({ resource: 'namespaces', name: 'audited' });
      expect(all).toContainEqual(expect.objectContaining({ verb: 'create', level: 'Metadata', objectRef }));
      return all;
    }, PATIENTLY);
    const others = events.filter(
      ({ user }) => !/^slateplane:admin:|^system:anonymous$/.test(user.username ?? 'system:anonymous'),
    );
    expect(others.map(({ user, requestURI }) => `${user.username} ${requestURI}`)).toEqual([]);
  });

  test('is saved to a snapshot', async () => {
    snapshot = join(await mkdtemp(join(host.dir, 'cluster/snapshot-')), 'of-kubernetes');
    expect(await runCli(cli('snapshot', 'dev', '-n', namespace, '-o', snapshot))).toMatchObject({ code: 0 });
  });

  test('signs a certificate for a user, which then works', async () => {
    const key = join(host.dir, 'cluster/user.key');
    const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-noenc', '-keyout', key];
    const request = btoa(await runProgram('openssl', ['req', '-new', ...newKey, '-subj', '/CN=user']));
    const spec = { request, signerName: 'kubernetes.io/kube-apiserver-client', usages: ['client auth'] };
    const kind = { apiVersion: 'certificates.k8s.io/v1', kind: 'CertificateSigningRequest' };
    await tenant.kubectl('create', '-f', '-', '--validate=false', {
      input: { ...kind, metadata: { name: 'user' }, spec },
    });
    await tenant.kubectl('certificate', 'approve', 'user');
    await tenant.kubectl('wait', 'csr/user', '--for=jsonpath={.status.certificate}', '--timeout=300s');
    const cert = atob((await tenant.get('csr/user')).status.certificate);
    expect(await statusOf('/api', { cert, key: await readFile(key) })).toBe(200);
  });

  // The Docker suite has no image for the workload.
  test.skipIf(isRealK3s)('goes from 1.33 to 1.34 with its data, and its pods keep running', async () => {
    const version = async () => JSON.parse(await tenant.kubectl('get', '--raw=/version')).minor;
    const process = async () => (await tenant.get('pod/steady')).status.containerStatuses[0].containerID;
    const start = async (name: string) => {
      await eventually(() => tenant.apply(pod(name), '--server-side', '--validate=false'), PATIENTLY);
      await tenant.kubectl('wait', `pod/${name}`, '--for=condition=Ready', '--timeout=300s');
    };
    await start('steady');
    const before = await process();
    expect(await version()).toBe('33');
    expect(await host.kubectl('events', '-n', namespace, '--types=Warning')).toContain('since 2026-06-28');

    await patch({ kubernetesVersion: 'v1.34' });
    await tenant.awaitReady();
    expect([await version(), await note()]).toEqual(['34', 'kept']);
    await start('later');
    expect(await process()).toBe(before);
    expect(await tenant.kubectl('exec', 'steady', '--', 'echo', 'alive')).toBe('alive');
  });

  test('the commands say what is wrong, and overwrite no other file', async () => {
    const precious = join(host.dir, 'cluster/precious.conf');
    await writeFile(precious, 'mine');
    for (const [args, cause] of [
      [['kubeconfig', 'nobody', '-n', namespace], 'There is no TenantCluster "nobody"'],
      [['kubeconfig', 'dev', '-n', namespace, '--external'], 'no externalEndpoint'],
      [['connect', 'dev', '-n', 'no-image'], 'has no running server'],
      [['connect', 'dev', '-n', namespace, '-o', precious], 'Name another file'],
    ]) {
      expect(await runCli(cli(...args))).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
    }
    expect(await readFile(precious, 'utf8')).toBe('mine');
  });

  test('a version whose image cannot be pulled shows that as its cause', async () => {
    await eventually(async () => {
      const ready = conditionOf(await host.get('tc/dev', '-n', 'no-image'), 'Ready');
      expect(ready).toMatchObject({
        reason: 'ImagePullFailed',
        message: expect.stringContaining('localhost/kube-apiserver:v1.31.14'),
      });
    }, PATIENTLY);
  });

  test('admits no privileged pod to its namespace, and no write of the controller outside', async () => {
    await expect(
      host.kubectl('run', 'root', '--image=none', '--privileged', '-n', namespace, '--dry-run=server'),
    ).rejects.toThrow('privileged');
    const asController = [
      '--as=system:serviceaccount:slateplane-system:slateplane-controller',
      '-n',
      'default',
      '--dry-run=server',
    ];
    const binding = [
      'rolebinding',
      'slateplane-tenant-namespace',
      '--clusterrole=slateplane-tenant-namespace',
      '--serviceaccount=slateplane-system:slateplane-controller',
    ];
    await expect(host.kubectl('create', ...binding, ...asController)).rejects.toThrow('slateplane-controller-scope');
  });

  // k3s's own storage class cannot expand a volume.
  test.skipIf(isRealK3s)('grows its volume', async () => {
    await patch({ controlPlane: { storage: { size: '2Gi' } } });
    await eventually(
      async () => expect(await inPlane('get', 'pvc/data-etcd-0', '-o=jsonpath={.status.capacity.storage}')).toBe('2Gi'),
      PATIENTLY,
    );
  });

  test('is Degraded while its CA Secret is lost', async () => {
    const { data } = JSON.parse(await inPlane('get', 'secret/pki', '-o=json'));
    await inPlane('delete', 'secret/pki');
    await reaches({ status: 'False', reason: 'CertificateAuthorityLost' });
    await host.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'pki', namespace: tenant.controlPlaneNamespace },
      data,
    });
    await reaches({ status: 'True' });
  });

  test('leaves nothing behind when it is deleted, and touches nothing foreign', async () => {
    await host.kubectl('create', 'configmap', 'foreign', '-n', namespace);
    await eventually(() => host.get('configmap', 'note-x-default-x-dev', '-n', namespace), PATIENTLY);
    await tenant.remove({ wait: true });

    const kinds = await host.kubectl('api-resources', '--namespaced', '--verbs=list,delete', '-o=name');
    const lasting = kinds.split('\n').filter((kind) => !kind.startsWith('events'));
    await eventually(async () => {
      const left = await host.kubectl('get', lasting.join(','), '-n', namespace, '-o=name');
      expect(left.split('\n')).toEqual(['configmap/foreign', 'configmap/kube-root-ca.crt', 'serviceaccount/default']);
      expect(await host.kubectl('get', 'namespaces,persistentvolumes', '--no-headers')).not.toContain(
        tenant.controlPlaneNamespace,
      );
    }, PATIENTLY);
    expect((await host.get('namespace', namespace)).metadata.labels).toEqual({
      'kubernetes.io/metadata.name': namespace,
    });
  });

  test('starts empty under the same name on k3s, which keeps its data through an upgrade', async () => {
    tenant = await createTenant(host, { namespace, spec: { ...ON_K3S, kubernetesVersion: 'v1.32' } });
    await expect(note()).rejects.toThrow('not found');
    await tenant.kubectl('create', 'configmap', 'note', '--from-literal=text=upgraded');
    await patch({ kubernetesVersion: 'v1.33', controlPlane: { audit: 'Request' } });
    await tenant.awaitReady();
    expect(await inPlane('get', 'pod/k3s-0', '-o=jsonpath={.spec.containers[0].image}')).toContain(':v1.33.');
    expect(await note()).toBe('upgraded');
  });

  test('k3s takes the snapshot of its predecessor', async () => {
    expect(await runCli(cli('restore', 'dev', '-n', namespace, '-f', snapshot))).toMatchObject({ code: 0 });
    expect(await note()).toBe('kept');
    await tenant.awaitReady();
  });

  test.skipIf(isRealK3s)("k3s has its predecessor's Secret, whose key is gone, under a key of its own", async () => {
    expect(atob((await tenant.get('secret/canary')).data.password)).toBe(CANARY);
    await expectEncrypted();
  });

  test("k3s logs what is sent, but never a Secret's body, not even in a refusal", async () => {
    await tenant.apply(core('Secret', 'audited', { stringData: { password: CANARY } }));
    const badPatch = ['patch', 'secret/audited', '--type=merge', '-p', '{"immutable":"yes"}'];
    await expect(tenant.kubectl(...badPatch)).rejects.toThrow(btoa(CANARY));
    await tenant.kubectl('create', 'configmap', 'audited', '--from-literal=text=sent-in-a-map');
    const events = await eventually(async () => {
      const all = await auditLog(host, tenant);
      expect(JSON.stringify(all)).toContain('sent-in-a-map');
      return all;
    }, PATIENTLY);
    const verbs = events.flatMap(({ verb, objectRef }) => (objectRef?.resource === 'secrets' ? verb : []));
    expect(verbs).toEqual(expect.arrayContaining(['create', 'patch']));
    for (const text of [CANARY, btoa(CANARY)]) expect(JSON.stringify(events)).not.toContain(text);
  });

  test('k3s turns away one connection after another that has no certificate', async () => {
    for (let tries = 0; tries < 3; tries++) expect(await statusOf('/api')).toBe(401);
    expect(await inPlane('get', 'pod/k3s-0', '-o=jsonpath={.status.containerStatuses[0].restartCount}')).toBe('0');
  });
});
