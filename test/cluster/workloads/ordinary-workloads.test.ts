import { expect } from 'vitest';
import { claim, core, ingress, pod, podSpec, service, serving, workload } from './support/manifests.ts';
import { NODE_IMAGE } from './support/tenants-setup.ts';
import { dev, newNamespace, rival, soon, test } from './support/world.ts';

const field = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });

test('a Deployment rolls out and scales, with its ConfigMap, Secret and downward API', async (context) => {
  const ns = await newNamespace(context);
  const main = {
    command: serving('$VERSION $COLOUR $(cat /secret/password) $NAMESPACE/$NAME $UID'),
    env: [
      { name: 'VERSION', value: 'v1' },
      field('NAME', 'metadata.name'),
      field('NAMESPACE', 'metadata.namespace'),
      field('UID', 'metadata.uid'),
    ],
    envFrom: [{ configMapRef: { name: 'settings' } }],
    volumeMounts: [
      { name: 'secret', mountPath: '/secret' },
      { name: 'self', mountPath: '/self' },
    ],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 },
  };
  const volumes = [
    { name: 'secret', secret: { secretName: 'db' } },
    { name: 'self', downwardAPI: { items: [{ path: 'labels', fieldRef: { fieldPath: 'metadata.labels' } }] } },
  ];
  await ns.apply(
    core('ConfigMap', 'settings', { data: { COLOUR: 'blue' } }),
    core('Secret', 'db', { stringData: { password: 'hunter2' } }),
    service('web'),
    workload('Deployment', 'web', podSpec(main, { volumes })),
  );
  await ns.rollout('deployment/web');
  await ns.kubectl('set', 'env', 'deployment/web', 'VERSION=v2');
  await ns.kubectl('scale', 'deployment/web', '--replicas=2');
  await ns.rollout('deployment/web');
  const pods = await soon(async () => {
    const { items } = await ns.get('pods');
    expect(items).toHaveLength(2);
    return items;
  });

  const [{ metadata, spec, status }] = pods;
  expect(await ns.sh(metadata.name, `wget -qO- ${status.podIP}:8080`)).toBe(
    `v2 blue hunter2 ${ns.name}/${metadata.name} ${metadata.uid}`,
  );
  expect(await soon(() => ns.sh(metadata.name, 'timeout 10 wget -qO- web'))).toMatch(/^v2 blue/);
  expect((await ns.sh(metadata.name, 'hostname; echo $WEB_SERVICE_HOST; cat /self/labels')).split('\n')).toEqual([
    metadata.name,
    (await ns.get('service/web')).spec.clusterIP,
    'app="web"',
    `pod-template-hash="${metadata.labels['pod-template-hash']}"`,
  ]);
  expect(await dev.kubectl('get', 'node', spec.nodeName, '--no-headers')).toMatch(/\sReady\s/);

  await ns.kubectl('scale', 'deployment/web', '--replicas=0');
  await soon(async () =>
    expect(await ns.onHost('get', 'pods,secrets', '-o', 'name')).not.toMatch(
      `web-${metadata.labels['pod-template-hash']}`,
    ),
  );
});

test("a Job completes once, and calls the tenant's API with its own token", async (context) => {
  const ns = await newNamespace(context);
  await ns.kubectl('create', 'serviceaccount', 'worker');
  await ns.kubectl('create', 'rolebinding', 'worker', '--clusterrole=edit', `--serviceaccount=${ns.name}:worker`);
  const account = '/var/run/secrets/kubernetes.io/serviceaccount';
  const byName = `--server=https://kubernetes.default.svc --certificate-authority=${account}/ca.crt --token=$(cat ${account}/token)`;
  const script = `kubectl create configmap by-$HOSTNAME && kubectl ${byName} auth whoami -o 'jsonpath={.status.userInfo.username}'`;
  const main = { image: NODE_IMAGE, command: ['sh', '-c', script] };
  await ns.apply(
    workload('Job', 'once', podSpec(main, { serviceAccountName: 'worker', restartPolicy: 'Never' }), {
      backoffLimit: 0,
    }),
  );
  await ns.wait('jsonpath={.status.conditions}', 'job/once');
  expect(await ns.kubectl('logs', 'job/once')).toMatch(`system:serviceaccount:${ns.name}:worker`);
  await ns.wait('condition=Complete', 'job/once');

  // A finished pod that the host collects is not run again.
  const [{ metadata }] = (await ns.get('pods')).items;
  await ns.onHost('delete', 'pod', ns.nameOnHost(metadata.name));
  await ns.wait('delete', `pod/${metadata.name}`);
  expect(await ns.mirror('pod', metadata.name)).toBeUndefined();
  expect((await ns.get('job/once')).status).toMatchObject({ succeeded: 1, ready: 0 });
  expect((await ns.kubectl('get', 'configmaps,pods', '-o', 'name')).split('\n')).toEqual([
    `configmap/by-${metadata.name}`,
    'configmap/kube-root-ca.crt',
  ]);
});

test('a StatefulSet keeps its volume and its hostname, and its claim can grow', async (context) => {
  const ns = await newNamespace(context);
  const main = {
    command: serving('$(hostname >>/data/starts; cat /data/starts)'),
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  await ns.apply(
    service('db', { clusterIP: 'None' }),
    workload('StatefulSet', 'db', podSpec(main), { serviceName: 'db', volumeClaimTemplates: [claim('data')] }),
  );
  const fetched = () => ns.sh('db-0', 'timeout 10 wget -qO- db-0.db:8080');
  await ns.rollout('statefulset/db');
  await soon(async () => expect(await fetched()).toBe('db-0'));
  await ns.kubectl('delete', 'pod/db-0');
  await soon(async () => expect(await fetched()).toBe('db-0 db-0'));
  // A peer has no entry in /etc/hosts for this pod's full name, and asks the DNS.
  const { podIP } = (await ns.get('pod/db-0')).status;
  await soon(async () => expect(await ns.sh('db-0', 'nslookup -type=a $(hostname -f)')).toContain(podIP));
  await soon(async () => expect(await ns.sh('db-0', 'nslookup -type=a $(hostname -d)')).toContain(podIP));

  expect((await ns.get('pvc/data-db-0')).status).toMatchObject({ phase: 'Bound', capacity: { storage: '1Gi' } });
  await ns.kubectl('patch', 'pvc/data-db-0', '-p', '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}');
  await soon(async () => expect((await ns.mirror('pvc', 'data-db-0')).spec.resources.requests.storage).toBe('2Gi'));
  await ns.kubectl('delete', 'statefulset/db', 'pvc/data-db-0');
  await soon(async () => expect(await ns.mirror('pvc', 'data-db-0')).toBeUndefined());
});

test('two namespaces with the same Service and labels never mix', async (context) => {
  const [one, two] = await Promise.all([newNamespace(context), newNamespace(context)]);
  await Promise.all(
    [one, two].map((ns) =>
      ns.apply(service('web', { selector: { app: 'server' } }), pod('server', { command: serving(ns.name) })),
    ),
  );
  await Promise.all([one, two].map((ns) => ns.wait('condition=Ready', 'pod/server')));
  for (const [ns, other] of [
    [one, two],
    [two, one],
  ]) {
    expect(await soon(() => ns.sh('server', `timeout 10 wget -qO- web.${other.name}`))).toBe(other.name);
    const answers = await soon(() => ns.sh('server', 'set -e; for i in $(seq 20); do timeout 10 wget -qO- web; done'));
    expect(answers.split('\n')).toEqual(Array(20).fill(ns.name));
    const slices = ['endpointslices', '-l', `kubernetes.io/service-name=${ns.nameOnHost('web')}`];
    expect(await ns.onHost('get', ...slices, '-o', 'jsonpath={..targetRef.name}')).toBe(ns.nameOnHost('server'));
  }

  const lookUp = (name) => one.sh('server', `nslookup -type=a ${name}.svc.cluster.local || true`);
  expect(await lookUp('kubernetes.default')).toContain(await one.sh('server', 'echo $KUBERNETES_SERVICE_HOST'));
  // The host has this Service, for another tenant.
  expect(await lookUp(`kube-dns-x-kube-system-x-dev.${rival.namespace}`)).toContain('NXDOMAIN');
});

test("an Ingress leads to the tenant's Service, and shows the host's address", async (context) => {
  const ns = await newNamespace(context);
  await ns.apply(ingress('shop'));
  const name = ns.nameOnHost('shop');
  await soon(async () => expect((await ns.mirror('ingress', 'shop')).spec).toMatchObject(ingress(name).spec));
  // As an ingress controller would.
  const status = { loadBalancer: { ingress: [{ ip: '192.0.2.7' }] } };
  await ns.onHost('patch', 'ingress', name, '--subresource=status', '--type=merge', '-p', JSON.stringify({ status }));
  await soon(async () => expect((await ns.get('ingress/shop')).status).toEqual(status));
});

test("a DaemonSet runs on both of the tenant's nodes, and its pod can be resized in place", async (context) => {
  const ns = await newNamespace(context);
  const sized = (cpu) => ({
    resources: { requests: { cpu, memory: '16Mi' }, limits: { cpu: '500m', memory: '64Mi' } },
  });
  await ns.apply(workload('DaemonSet', 'daemon', podSpec(sized('10m'))));
  await ns.wait('jsonpath={.status.numberReady}=2', 'daemonset/daemon');
  const [{ metadata }] = (await ns.get('pods', '--field-selector=status.phase=Running')).items;
  const resize = { spec: { containers: [{ name: 'main', ...sized('20m') }] } };
  await ns.kubectl('patch', 'pod', metadata.name, '--subresource=resize', '-p', JSON.stringify(resize));
  await soon(async () => expect((await ns.mirror('pod', metadata.name)).spec).toMatchObject(resize.spec));
});
