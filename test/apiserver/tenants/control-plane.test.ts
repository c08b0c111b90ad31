import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { decode, encode } from '../../../controller/kube/objects/secret-data.ts';
import { issueCertificate } from '../../../controller/tenants/pki/certificates.ts';
import { readKubeconfig, writeKubeconfig } from '../../../controller/tenants/pki/kubeconfig.ts';
import { createPki, pairData, pairOf } from '../../../controller/tenants/pki/pki.ts';
import { eventually } from '../../support/eventually.ts';
import { containerStatus, RUNNING } from '../../support/pod-status.ts';
import { admin, applyTenant, clusterScoped, k3sContainer, provided, reportPod, unique } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

const KUBECONFIG = 'dev-control-plane-kubeconfig';
const etcd = (replicas: number) => ({ controlPlane: { replicas, datastore: { type: 'etcd' } } });
const adminOf = async ({ own }) => readKubeconfig(decode((await own.find('Secret', KUBECONFIG)).data.kubeconfig));
const isSignedBy = (cert: string, ca: string) => new X509Certificate(cert).verify(new X509Certificate(ca).publicKey);

describe.skipIf(!provided).concurrent('a control plane', () => {
  let reconciler: Awaited<ReturnType<typeof startReconciler>>;
  beforeAll(async () => {
    reconciler = await startReconciler();
    return reconciler.stop;
  });
  afterAll(abandonTenants);

  test("is Ready on its API's answer, without waiting for the pod's probe, and Degraded when that stops", async () => {
    const tenant = await applyTenant();
    reconciler.unready.add(tenant.plane.name);
    await reportPod(tenant, 'k3s-0', { ...RUNNING, conditions: [] });
    await tenant.reaches({ phase: 'Provisioning', reason: 'Starting', message: expect.stringContaining('500 (etcd)') });
    expect((await tenant.object()).status.endpoint).toBeUndefined();
    expect(reconciler.syncOf(tenant)).toBeUndefined();

    reconciler.unready.delete(tenant.plane.name);
    await tenant.reaches({ status: 'True' }, 'Synced');
    await tenant.reaches({ status: 'True' }, 'ControllerRBACScoped');
    const { status } = await tenant.object();
    expect(status).toMatchObject({
      phase: 'Ready',
      endpoint: `https://api.${tenant.plane.name}.svc.cluster.local:443`,
    });
    expect(status.conditions).toMatchObject([
      ...Array(7).fill({ status: 'True' }),
      { type: 'NetworkEnforced', status: 'Unknown', reason: 'NotInCluster' },
      { type: 'SecretsEncrypted', status: 'True' },
    ]);
    expect((await adminOf(tenant)).server).toBe(status.endpoint);
    expect(reconciler.syncOf(tenant)).toMatchObject({
      serviceCIDR: '10.96.0.0/16',
      policy: { conflictPolicy: 'manual' },
    });

    reconciler.unready.add(tenant.plane.name);
    await tenant.reaches({ phase: 'Degraded', status: 'False', reason: 'ApiUnavailable' });
  });

  test.for([
    ['IsolationProfile', 'ProfileNotFound'],
    ['SyncPolicy', 'SyncPolicyNotFound'],
  ])('waits for a missing %s, and starts when it appears', async ([kind, reason]) => {
    const tenant = await applyTenant({ without: [kind] });
    await tenant.reaches({
      phase: 'Pending',
      reason,
      message: expect.stringContaining(`${kind} "${tenant.namespace}"`),
    });
    expect(await clusterScoped.get('Namespace', tenant.plane.name)).toBeUndefined();
    await clusterScoped.create(kind, tenant.namespace, tenant.manifest(kind));
    await tenant.reaches({ phase: 'Provisioning' });
  });

  test('names a missing StorageClass, and takes a corrected one', async () => {
    const tenant = await applyTenant({ spec: { controlPlane: { storage: { className: 'fsat', size: '2Gi' } } } });
    await tenant.reaches({
      phase: 'Pending',
      reason: 'StorageClassNotFound',
      message: expect.stringContaining('"fsat"'),
    });
    await tenant.patch({ spec: { controlPlane: { storage: { className: 'standard' } } } });
    const { spec } = await tenant.plane.find('PersistentVolumeClaim', 'data-k3s-0');
    expect(spec).toMatchObject({ storageClassName: 'standard', resources: { requests: { storage: '2Gi' } } });
  });

  test('shows a crash, and replaces the stuck pod once the spec is put right', async () => {
    const tenant = await applyTenant({ spec: { controlPlane: { resources: { memory: '512Mi' } } } });
    const lastState = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
    const crashing = containerStatus({ waiting: { reason: 'CrashLoopBackOff' } }, { lastState });
    await reportPod(tenant, 'k3s-0', { containerStatuses: [crashing] });
    await tenant.reaches({ reason: 'OutOfMemory' });
    await tenant.patch({ spec: { controlPlane: { resources: { memory: '2048Mi' } } } });
    await eventually(async () => {
      const { resources } = (await tenant.plane.get('Pod', 'k3s-0')).spec.containers[0];
      expect(resources).toEqual({ limits: { cpu: '2', memory: '2Gi' }, requests: { cpu: '50m', memory: '256Mi' } });
    });
  });

  test("shows the host's refusal of its pod", async () => {
    const tenant = await readyTenant();
    await tenant.plane.create('LimitRange', 'tiny', { spec: { limits: [{ type: 'Pod', max: { memory: '1Mi' } }] } });
    await eventually(
      async () => {
        await tenant.plane.delete('Pod', 'k3s-0');
        const { message } = await tenant.reaches({});
        expect(message).toContain('maximum memory usage per Pod is 1Mi');
      },
      { interval: 1000 },
    );
  });

  test('makes no new CA when the Secret is lost or damaged, and recovers when it is restored', async () => {
    const tenant = await readyTenant();
    const { data } = await tenant.plane.get('Secret', 'pki');
    await tenant.plane.delete('Secret', 'pki');
    const lost = { phase: 'Degraded', reason: 'CertificateAuthorityLost' };
    await tenant.reaches({ ...lost, message: expect.stringContaining(`${tenant.plane.name}/pki is missing`) });
    expect(await tenant.plane.get('Secret', 'pki')).toBeUndefined();

    await tenant.plane.create('Secret', 'pki', { data: { ...data, 'client-ca.key': data['server-ca.key'] } });
    await tenant.reaches({ ...lost, message: expect.stringContaining('usable client-ca') });
    await tenant.plane.patch('Secret', 'pki', { data });
    await tenant.reaches({ phase: 'Ready' });
    expect((await tenant.plane.get('StatefulSet', 'k3s')).metadata.generation).toBe(1);
  });

  test('renews certificates that have used two thirds of their life, and restarts k3s to renew its own', async () => {
    const tenant = await readyTenant();
    const authority = pairOf((await tenant.plane.get('Secret', 'pki')).data, 'client-ca');
    const longAgo = new Date(Date.now() - 250 * 86_400_000);
    const aged = await issueCertificate(authority, { commonName: 'aged', usages: ['client'] }, longAgo);
    const kubeconfig = encode(writeKubeconfig(tenant, { ...(await adminOf(tenant)), ...aged }));
    await tenant.own.patch('Secret', KUBECONFIG, { data: { kubeconfig } });
    await tenant.plane.patch('Secret', 'certificates', { data: pairData('controller', aged) });
    await eventually(async () => {
      const own = pairOf((await tenant.plane.get('Secret', 'certificates')).data, 'controller');
      for (const { cert } of [own, await adminOf(tenant)]) {
        expect(Date.parse(new X509Certificate(cert).validTo) - Date.now()).toBeGreaterThan(364 * 86_400_000);
        expect(isSignedBy(cert, authority.cert)).toBe(true);
      }
      expect((await tenant.plane.get('StatefulSet', 'k3s')).metadata.generation).toBe(2);
    });
  });

  test('is left alone while paused, and then follows restored authorities', async () => {
    const tenant = await readyTenant();
    await tenant.patch({ metadata: { annotations: { 'tenantplane.io/paused': 'true' } } });
    await tenant.reaches({ status: 'False', reason: 'Paused' });
    const restored = await createPki({ needsToken: true });
    await tenant.plane.patch('StatefulSet', 'k3s', { spec: { replicas: 0 } });
    await tenant.plane.patch('Secret', 'pki', { data: restored });
    await reconciler.reconcile(tenant);
    expect((await tenant.plane.get('StatefulSet', 'k3s')).spec.replicas).toBe(0);

    await tenant.patch({ metadata: { annotations: null } });
    await eventually(async () => expect((await tenant.plane.get('StatefulSet', 'k3s')).spec.replicas).toBe(1));
    expect(isSignedBy((await adminOf(tenant)).cert, pairOf(restored, 'client-ca').cert)).toBe(true);
  });

  test("gets a load balancer, whose address joins the certificate's names", async () => {
    const expose = { loadBalancer: true, annotations: { 'example.com/a': '1', 'example.com/b': '2' } };
    const tenant = await readyTenant({ spec: { controlPlane: { expose, extraTLSSANs: ['api.example.com'] } } });
    expect(await tenant.plane.get('Service', 'api-external')).toMatchObject({
      metadata: { annotations: expose.annotations },
      spec: { type: 'LoadBalancer' },
    });
    const status = { loadBalancer: { ingress: [{ ip: '2001:db8::7' }] } };
    await tenant.plane.patch('Service', 'api-external', { status }, { subresource: 'status' });
    await eventually(async () =>
      expect((await tenant.object()).status.externalEndpoint).toBe('https://[2001:db8::7]:443'),
    );
    expect((await k3sContainer(tenant)).args).toEqual(
      expect.arrayContaining(['--tls-san=api.example.com', '--tls-san=2001:db8::7']),
    );

    await tenant.patch({ spec: { controlPlane: { expose: { annotations: { 'example.com/b': null } } } } });
    await tenant.reaches({});
    expect((await tenant.plane.get('Service', 'api-external')).metadata.annotations).not.toHaveProperty([
      'example.com/b',
    ]);
    await tenant.patch({ spec: { controlPlane: { expose: { annotations: { 'not a key': '' } } } } });
    await tenant.reaches({ reason: 'LoadBalancerRefused', message: expect.stringContaining('not a key') });
    await tenant.patch({ spec: { controlPlane: { expose: null } } });
    await tenant.reaches({});
    expect(await tenant.plane.names('Service')).toEqual(['api', 'kubelet']);
    expect((await tenant.object()).status.externalEndpoint).toBeUndefined();
  });

  test('gets its Service back at the same address, and its StatefulSet back as it was', async () => {
    const tenant = await readyTenant();
    const before = await tenant.plane.get('Service', 'api');
    await tenant.plane.delete('Service', 'api');
    expect((await tenant.plane.find('Service', 'api')).spec.clusterIP).toBe(before.spec.clusterIP);
    const container = await k3sContainer(tenant);
    const edit = [{ op: 'add', path: '/spec/template/spec/containers/0/args/-', value: '--debug' }];
    await tenant.plane.patch('StatefulSet', 'k3s', edit, { type: 'json' });
    await eventually(async () => expect(await k3sContainer(tenant)).toEqual(container));
  });

  test("keeps etcd's first size, and warns of an even or outgrown number of replicas", async () => {
    const tenant = await applyTenant({ spec: etcd(2) });
    await eventually(async () => expect(await tenant.warnings()).toContain('EvenReplicas'));
    expect(await tenant.plane.names('PodDisruptionBudget')).toEqual(['etcd', 'k3s']);
    await tenant.patch({ spec: etcd(5) });
    await eventually(async () => expect(await tenant.warnings()).toContain('EtcdSizeFixed'));
    expect((await tenant.plane.list('StatefulSet')).map(({ spec }) => spec.replicas)).toEqual([3, 5]);
    await tenant.patch({ spec: etcd(1) });
    await tenant.reaches({});
    expect(await tenant.plane.names('PodDisruptionBudget')).toEqual(['etcd']);
  });

  test('passes through every minor version, however fast its spec is edited', async () => {
    const tenant = await readyTenant({ spec: { kubernetesVersion: 'v1.28.3' } });
    expect((await k3sContainer(tenant)).image).toBe('docker.io/rancher/k3s:v1.28.15-k3s1');
    for (const kubernetesVersion of ['v1.29', 'v1.30']) await tenant.patch({ spec: { kubernetesVersion } });
    for (const image of ['docker.io/rancher/k3s:v1.29.15-k3s1', 'docker.io/rancher/k3s:v1.30.14-k3s2']) {
      await eventually(async () => expect((await k3sContainer(tenant)).image).toBe(image));
      await tenant.reaches({ phase: 'Provisioning', reason: 'Updating' });
      await reportPod(tenant, 'k3s-0');
    }
    await tenant.reaches({ phase: 'Ready' });
  });

  test('says so when its class does not let a volume grow', async () => {
    const className = unique('fixed');
    await clusterScoped.create('StorageClass', className, { provisioner: 'slateplane.test/none' });
    const volume = { storageClassName: className, capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'] };
    const resource = { apiVersion: 'v1', kind: 'PersistentVolume', plural: 'persistentvolumes', namespaced: false };
    await admin.create(resource, { metadata: { name: className }, spec: { ...volume, hostPath: { path: '/unused' } } });
    const tenant = await readyTenant({ spec: { controlPlane: { storage: { className } } } });
    await tenant.patch({ spec: { controlPlane: { storage: { size: '3Gi' } } } });
    await tenant.reaches({
      phase: 'Degraded',
      reason: 'VolumeGrowthRefused',
      message: expect.stringContaining('still answers'),
    });
    expect(reconciler.syncOf(tenant)).toBeDefined();
  });
});
