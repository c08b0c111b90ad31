// A tenant's own NetworkPolicies, on packets. `dev` is restricted, and `rival` is under a baseline profile.
import { expect } from 'vitest';
import { reachable } from '../../support/cluster/connections.ts';
import { core, networkPolicy, pod, service, serving } from './support/manifests.ts';
import { dev, host, inNamespace, newNamespace, rival, soon, test } from './support/world.ts';

const resources = { limits: { cpu: '100m', memory: '32Mi' } };
const server = (name: string) => pod(name, { command: serving(name), resources });
const addressOf = async (ns, name: string) => `${(await ns.get(`pod/${name}`)).status.podIP} 8080`;
const hostService = async (name: string, namespace: string, port: number) =>
  `${(await host.get(`service/${name}`, '-n', namespace)).spec.clusterIP} ${port}`;
const warnings = (ns, name: string) =>
  ns.kubectl('get', 'events', `--field-selector=involvedObject.name=${name},type=Warning`, '-o=jsonpath={..message}');

test("a tenant's policies close connections, open again what they name, and never more than the profile", async (context) => {
  const [shop, data, hosts] = await Promise.all([dev, dev, host].map((cluster) => newNamespace(context, cluster)));
  await shop.apply(server('web'), server('cache'));
  await data.apply(server('db'));
  await hosts.apply(server('web'));
  await Promise.all([shop, data, hosts].map((ns) => ns.wait('condition=Ready', 'pods', '--all')));
  const targets = {
    api: await hostService('api', dev.controlPlaneNamespace, 443),
    cache: await addressOf(shop, 'cache'),
    db: await addressOf(data, 'db'),
    dns: await hostService('kube-dns-x-kube-system-x-dev', dev.namespace, 53),
    gateway: await hostService('slateplane-gateway', 'slateplane-system', 8080),
    hostApi: await hostService('kubernetes', 'default', 443),
    hostPod: await addressOf(hosts, 'web'),
  };
  const reaches = (...expected) =>
    soon(async () => expect(await reachable(shop.kubectl, 'web', targets)).toEqual(expected));
  const underProfile = ['api', 'cache', 'db', 'dns', 'gateway'];
  await reaches(...underProfile);

  await shop.apply(networkPolicy('deny-all', { policyTypes: ['Ingress', 'Egress'] }));
  await reaches();
  expect(await reachable(data.kubectl, 'db', targets)).toEqual(['api', 'db', 'dns', 'gateway']);

  const toData = { to: [{ namespaceSelector: { matchLabels: { holds: data.name } } }], ports: [{ port: 8080 }] };
  const toDns = {
    to: [{ namespaceSelector: {}, podSelector: { matchLabels: { 'k8s-app': 'kube-dns' } } }],
    ports: [{ port: 53, protocol: 'UDP' }, { port: 53 }],
  };
  const toHosts = { to: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': hosts.name } } }] };
  const toRange = { to: [{ ipBlock: { cidr: `${targets.hostPod.split(' ')[0]}/32` } }] };
  const podSelector = { matchLabels: { app: 'web' } };
  await shop.apply(
    networkPolicy('web', { podSelector, policyTypes: ['Egress'], egress: [toData, toDns, toHosts, toRange] }),
  );
  await reaches('dns');
  await soon(async () => expect(await warnings(shop, 'web')).toContain('spec.egress[3] opens nothing'));
  await dev.kubectl('label', 'namespace', data.name, `holds=${data.name}`);
  await reaches('db', 'dns');
  expect(await shop.sh('web', 'nslookup -type=a kubernetes.default.svc.cluster.local')).toContain(
    targets.api.split(' ')[0],
  );

  await shop.apply(networkPolicy('allow-all', { policyTypes: ['Ingress', 'Egress'], ingress: [{}], egress: [{}] }));
  await reaches(...underProfile);
  expect(await reachable(hosts.kubectl, 'web', targets)).toEqual(['api', 'gateway', 'hostApi', 'hostPod']);

  await shop.kubectl('delete', 'networkpolicies', '--all');
  await soon(async () =>
    expect((await shop.mirror('pod', 'web')).metadata.labels).not.toHaveProperty(['tenantplane.io/own-egress']),
  );
  await reaches(...underProfile);
});

test('under an open profile a policy keeps the host out, from the first moment of a new pod', async (context) => {
  const [ns, hosts] = await Promise.all([rival, host].map((cluster) => newNamespace(context, cluster)));
  const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }];
  await ns.apply(networkPolicy('db', { podSelector: { matchLabels: { app: 'db' } }, ingress }));
  await soon(async () => expect(await ns.mirror('networkpolicy', 'db')).toBeDefined());
  await ns.apply(server('web'), server('db'));
  await hosts.apply(server('web'));
  await Promise.all([ns, hosts].map((one) => one.wait('condition=Ready', 'pods', '--all')));
  const targets = { db: await addressOf(ns, 'db'), web: await addressOf(ns, 'web') };
  expect(await reachable(hosts.kubectl, 'web', targets)).not.toContain('db');
  await soon(async () => expect(await reachable(ns.kubectl, 'web', targets)).toEqual(['db', 'web']));
  await soon(async () => expect(await reachable(hosts.kubectl, 'web', targets)).toEqual(['web']));

  await ns.kubectl('label', 'pod/web', 'app=db', '--overwrite');
  await soon(async () => expect(await reachable(hosts.kubectl, 'web', targets)).toEqual([]));
});

test('an add-on in kube-system runs with its Secret and Service, under the same profile as any pod', async (context) => {
  const [system, ns] = [inNamespace(dev, 'kube-system'), await newNamespace(context)];
  const { name } = ns;
  const addOn = pod(name, { command: serving('$WORD'), envFrom: [{ secretRef: { name } }], resources });
  const privileged = pod(`${name}-root`, { securityContext: { privileged: true } });
  context.onTestFinished(
    () => system.kubectl('delete', 'pod,service,secret', name, `${name}-root`, '--ignore-not-found', '--wait=false'),
    60_000,
  );
  await system.apply(core('Secret', name, { stringData: { WORD: 'hello' } }), service(name), addOn, privileged);
  await ns.apply(server('client'));
  await Promise.all([system.wait('condition=Ready', `pod/${name}`), ns.wait('condition=Ready', 'pod/client')]);

  expect(await soon(() => ns.sh('client', `timeout 10 wget -qO- ${name}.kube-system`))).toBe('hello');
  await system.wait('jsonpath={.status.reason}=Refused', `pod/${name}-root`);
  const targets = { client: await addressOf(ns, 'client'), hostDns: await hostService('kube-dns', 'kube-system', 53) };
  await soon(async () => expect(await reachable(system.kubectl, name, targets)).toEqual(['client']));
  expect(await system.mirror('configmap', 'extension-apiserver-authentication')).toBeUndefined();
});
