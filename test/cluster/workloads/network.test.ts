// The boundary, on packets. `dev` is restricted, and `rival` is under a baseline profile.
import { mkdtemp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { firstNode, secondNode } from '../../support/cluster/cluster.ts';
import { reachable } from '../../support/cluster/connections.ts';
import { runProgram } from '../../support/cluster/run-program.ts';
import { toolsDir } from '../../support/cluster/tools.ts';
import { core, pod, service, serving } from './support/manifests.ts';
import { NODE_IMAGE } from './support/tenants-setup.ts';
import { dev, host, newNamespace, rival, soon, test } from './support/world.ts';

type Namespace = Awaited<ReturnType<typeof newNamespace>>;

const serverOn = (name: string, node: string) =>
  pod(name, { command: serving(name) }, { nodeSelector: { 'kubernetes.io/hostname': node } });

describe.skipIf(!host)("a tenant's pod", () => {
  const cleanUps = [];
  const shared = { onTestFinished: (cleanUp) => cleanUps.push(cleanUp) };
  let [ours, theirs, hosts]: Namespace[] = [];
  /** Each is `HOST PORT`. */
  let targets: Record<string, string>;

  beforeAll(async () => {
    [ours, theirs, hosts] = await Promise.all([dev, rival, host].map((cluster) => newNamespace(shared, cluster)));
    await ours.apply(serverOn('near', firstNode), serverOn('far', secondNode), service('far'));
    await theirs.apply(serverOn('near', firstNode));
    await hosts.apply(serverOn('near', firstNode), serverOn('far', secondNode));
    await Promise.all([ours, theirs, hosts].map((ns) => ns.wait('condition=Ready', 'pods', '--all')));

    const podAt = async (ns: Namespace, name: string) => `${(await ns.get(`pod/${name}`)).status.podIP} 8080`;
    const ipOf = (object: string, namespace: string) =>
      host.kubectl('get', object, '-n', namespace, '-o=jsonpath={.spec.clusterIP}{.status.podIP}');
    targets = {
      ownPod: await podAt(ours, 'near'),
      ownService: `${(await ours.get('service/far')).spec.clusterIP} 80`,
      ownApi: `${await ipOf('service/api', dev.controlPlaneNamespace)} 443`,
      ownEtcd: `${await ipOf('pod/etcd-0', dev.controlPlaneNamespace)} 2379`,
      ownEtcdPeers: `${await ipOf('pod/etcd-0', dev.controlPlaneNamespace)} 2380`,
      rivalPod: await podAt(theirs, 'near'),
      rivalApi: `${await ipOf('service/api', rival.controlPlaneNamespace)} 443`,
      rivalEtcd: `${await ipOf('pod/etcd-0', rival.controlPlaneNamespace)} 2379`,
      gateway: `${await ipOf('service/slateplane-gateway', 'slateplane-system')} 8080`,
      controller: `${await ipOf('service/slateplane-kubelet', 'slateplane-system')} 10250`,
      postgres: `${await ipOf('service/postgres', 'slateplane-system')} 5432`,
      hostPodNear: await podAt(hosts, 'near'),
      hostPodFar: await podAt(hosts, 'far'),
      hostApi: `${await ipOf('service/kubernetes', 'default')} 443`,
      hostDns: `${await ipOf('service/kube-dns', 'kube-system')} 53`,
      kubelet: `${(await hosts.get('pod/near')).status.hostIP} 10250`,
    };
  });
  afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

  test('under `restricted` reaches its own pods, DNS and API and the gateway, and nothing else', async () => {
    const byName = {
      apiByName: 'kubernetes.default.svc 443',
      gatewayByName: 'slateplane-gateway.slateplane-system.svc.cluster.local 8080',
    };
    const expected = ['apiByName', 'gateway', 'gatewayByName', 'ownApi', 'ownPod', 'ownService'];
    for (const name of ['near', 'far']) {
      await soon(async () => expect(await reachable(ours.kubectl, name, { ...targets, ...byName })).toEqual(expected));
    }
  });

  // These two also show that what is closed above does listen.
  test.for([
    ['a pod of the host', () => hosts],
    ['a pod of a tenant whose egress is open', () => theirs],
  ])('and every etcd are all that is closed to %s', async ([, from]) => {
    const closed = ['ownPod', 'ownService', 'ownEtcd', 'ownEtcdPeers', 'rivalEtcd'];
    const open = Object.keys(targets).filter((name) => !closed.includes(name));
    await soon(async () => expect(await reachable(from().kubectl, 'near', targets)).toEqual(open.sort()));
  });

  test('cannot tell that etcd listens, which its own node can', async () => {
    const { spec } = await host.get('pod/etcd-0', '-n', dev.controlPlaneNamespace);
    const connect = `busybox nc -w 30 ${targets.ownEtcd} -e /bin/true && echo connected`;
    expect(await host.execOn(spec.nodeName, ['sh', '-c', connect])).toBe('connected');
  });
});

const WEBHOOK = `
  const tls = { key: fs.readFileSync('/tls/tls.key'), cert: fs.readFileSync('/tls/tls.crt') };
  process.on('SIGTERM', () => process.exit());
  https.createServer(tls, async (request, response) => {
    const { apiVersion, kind, request: { uid } } = await require('stream/consumers').json(request);
    const verdict = { uid, allowed: false, status: { message: 'the webhook says no' } };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response: verdict }));
  }).listen(8080);`;

async function selfSigned(hostname: string) {
  const dir = await mkdtemp(join(host.dir, 'cluster/webhook-'));
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-noenc', '-keyout', 'tls.key'];
  const subject = ['-subj', '/CN=webhook', '-addext', `subjectAltName=DNS:${hostname}`];
  await runProgram(join(toolsDir, 'bin/openssl'), ['req', '-x509', ...key, ...subject, '-out', 'tls.crt'], {
    cwd: dir,
  });
  const encoded = (file: string) => readFile(join(dir, file), 'base64');
  return { 'tls.key': await encoded('tls.key'), 'tls.crt': await encoded('tls.crt') };
}

test("a tenant's API server calls a webhook in the tenant's pod", async (context) => {
  const ns = await newNamespace(context);
  const data = await selfSigned(`hook.${ns.name}.svc`);
  const main = {
    image: NODE_IMAGE,
    command: ['node', '-e', WEBHOOK],
    volumeMounts: [{ name: 'tls', mountPath: '/tls' }],
  };
  const webhook = {
    name: 'hook.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service: { namespace: ns.name, name: 'hook', port: 80 }, caBundle: data['tls.crt'] },
    objectSelector: { matchLabels: { judged: ns.name } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
  };
  await ns.apply(
    core('Secret', 'tls', { data }),
    pod('hook', main, { volumes: [{ name: 'tls', secret: { secretName: 'tls' } }] }),
    service('hook'),
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: ns.name },
      webhooks: [webhook],
    },
  );
  context.onTestFinished(() => dev.kubectl('delete', 'validatingwebhookconfiguration', ns.name), 60_000);
  await ns.wait('condition=Ready', 'pod/hook');

  const input = core('ConfigMap', 'judged', {}, { labels: { judged: ns.name } });
  const create = () => ns.kubectl('create', '--dry-run=server', '--validate=false', '-f', '-', { input });
  await soon(() => expect(create()).rejects.toThrow('the webhook says no'));
});
