// The host's API is a stand-in here, so that it can show what reached it. test/cluster/workloads uses real ones.

import { once } from 'node:events';
import { createServer, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { directConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { serveKubelet } from '../../../controller/kubelet/serve-kubelet.ts';
import { controlPlaneNamespace, ownerLabels } from '../../../controller/model/names.ts';
import { ApiUnavailable, servedApiService } from '../../../controller/model/served-api.ts';
import { createAuthority, issueCertificate } from '../../../controller/tenants/pki/certificates.ts';
import { pairData } from '../../../controller/tenants/pki/pki.ts';
import { activityPath } from '../../../controller/tenants/sleep/activity-webhook.ts';
import { createLogger } from '../../../shared/log.ts';
import { eventually } from '../../support/eventually.ts';
import { container, onHost, pod } from './objects.ts';

const HOST_POD = '/api/v1/namespaces/team/pods/web-x-shop-x-dev';
const UPGRADE = {
  connection: 'Upgrade',
  upgrade: 'SPDY/3.1',
  'x-stream-protocol-version': ['v4.channel.k8s.io', 'v3.channel.k8s.io'],
};
const ECHO = '/apis/echo.example.com/v1';
const ECHO_API = {
  group: 'echo.example.com',
  version: 'v1',
  resources: [{ name: 'echoes' }],
  async list(read) {
    if (read.resource === 'outages') throw new ApiUnavailable('It is down.');
    if (read.resource === 'faults') throw new Error('a detail of the host');
    const items = ['a', 'b'].map((name) => ({ metadata: { name, namespace: read.namespace }, read }));
    return read.resource === 'echoes' ? { kind: 'Echo', items } : undefined;
  },
};
const stopper = new AbortController();
const objects = new Map();
const reached = [];
const secretReads = [];
const logged = [];
const controlPlanes = [];
let openLogs = 0;
const dev = await addTenant('dev');
const other = await addTenant('other');
let port = 0;

async function addTenant(name) {
  const tenant = { name, namespace: 'team', uid: name };
  const [serverCA, clientCA] = [await createAuthority('server'), await createAuthority('client')];
  const proxyCA = await createAuthority('request-header');
  objects.set(`/api/v1/namespaces/${controlPlaneNamespace(tenant)}/secrets/pki`, {
    metadata: { labels: ownerLabels(tenant, 'control-plane') },
    data: {
      ...pairData('server-ca', serverCA),
      ...pairData('client-ca', clientCA),
      ...pairData('request-header-ca', proxyCA),
    },
  });
  controlPlanes.push({ metadata: { name: controlPlaneNamespace(tenant) } });
  const as = (commonName, now?) => issueCertificate(clientCA, { commonName, usages: ['client'] }, now);
  const address = { servername: `kubelet.${controlPlaneNamespace(tenant)}.svc`, ca: serverCA.cert };
  const { name: service, namespace } = servedApiService(tenant);
  const aggregator = {
    servername: `${service}.${namespace}.svc`,
    ca: serverCA.cert,
    ...(await issueCertificate(proxyCA, { commonName: 'system:auth-proxy', usages: ['client'] })),
  };
  return { as, address, aggregator, apiServer: { ...address, ...(await as('system:apiserver')) } };
}

async function startHost() {
  const authority = await createAuthority('host-ca');
  const serving = await issueCertificate(authority, { commonName: 'host', hosts: ['127.0.0.1'], usages: ['server'] });
  const server = createServer(serving, (call, response) => {
    if (call.url.includes('watch=true')) return response.flushHeaders();
    if (call.url.startsWith('/api/v1/namespaces?'))
      return response.end(JSON.stringify({ metadata: {}, items: controlPlanes }));
    if (call.url.includes('/secrets/')) secretReads.push(call.url);
    if (!call.url.includes('/log?'))
      return response.writeHead(objects.has(call.url) ? 200 : 404).end(JSON.stringify(objects.get(call.url)));
    reached.push(call);
    openLogs += 1;
    response.on('close', () => openLogs--).write('a line\n');
    if (!call.url.includes('follow')) response.end();
  });
  server.on('upgrade', (call, socket) => {
    reached.push(call);
    const refusal = JSON.stringify({ message: 'pod web-x-shop-x-dev is not running' });
    if (call.url.includes('/attach')) {
      socket.write(
        `HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\ncontent-length: ${refusal.length}\r\n\r\n${refusal}`,
      );
    } else socket.write('HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: SPDY/3.1\r\n\r\nhello ');
    socket.on('error', () => {}).pipe(socket);
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, signal: stopper.signal }), 'listening');
  const headers = { authorization: 'Bearer controller' };
  return createKubeClient(
    directConnection({ server: `https://127.0.0.1:${server.address().port}`, ca: authority.cert, headers }),
  );
}

function call({ body, ...caller }, path, headers = {}) {
  return new Promise((resolve, reject) => {
    const options = { host: '127.0.0.1', port, path, headers, agent: false, ...caller };
    request(options, resolve)
      .on('upgrade', (_, socket, head) => {
        socket.unshift(head);
        resolve(socket);
      })
      .on('error', reject)
      .end(body);
  });
}

async function answer(...args) {
  const response = await call(...args);
  return [response.statusCode, await text(response)];
}

beforeAll(async () => {
  const mirror = onHost(pod());
  objects.set(HOST_POD, { ...mirror, spec: { containers: [container(), container({ name: 'injected' })] } });
  objects.set('/api/v1/namespaces/team/pods/foreign-x-shop-x-dev', {
    metadata: { annotations: mirror.metadata.annotations },
  });
  const log = createLogger({ level: 'info', write: (line) => logged.push(JSON.parse(line)) });
  port = await serveKubelet({
    host: '127.0.0.1',
    port: 0,
    client: await startHost(),
    signal: stopper.signal,
    log,
    maxStreams: 2,
    apis: [ECHO_API],
  });
});
beforeEach(() => void reached.splice(0));
afterAll(() => stopper.abort());

it("serves a log from the host's pod, with only the options that it knows", async () => {
  const path = '/containerLogs/shop/web/app?tailLines=5&container=injected&insecureSkipTLSVerifyBackend=true';
  expect(await answer(dev.apiServer, path)).toEqual([200, 'a line\n']);
  expect(reached.map(({ url }) => url)).toEqual([`${HOST_POD}/log?container=app&tailLines=5`]);
});

it("pipes an exec both ways, with the streams renamed and none of the caller's other headers", async () => {
  const headers = { ...UPGRADE, 'impersonate-user': 'admin', authorization: 'Bearer tenant' };
  const socket = await call(
    dev.apiServer,
    '/exec/shop/web/app?command=sh&command=a%26b&input=1&output=1&error=1',
    headers,
  );
  let received = '';
  socket
    .on('data', (chunk) => {
      received += chunk;
    })
    .write('again');
  await eventually(() => expect(received).toBe('hello again'));
  socket.destroy();
  const [{ url, headersDistinct }] = reached;
  expect(url).toBe(`${HOST_POD}/exec?container=app&stdin=1&stdout=1&stderr=1&command=sh&command=a%26b`);
  expect(headersDistinct).toMatchObject({
    authorization: ['Bearer controller'],
    'x-stream-protocol-version': UPGRADE['x-stream-protocol-version'],
  });
  expect(headersDistinct).not.toHaveProperty('impersonate-user');
});

it('hangs up, in the names of the tenant, when the host does not switch protocols', async () => {
  const response = await call(dev.apiServer, '/attach/shop/web/app?output=1', UPGRADE);
  expect([response.statusCode, response.headers.connection, await text(response)]).toEqual([
    400,
    'close',
    'pod web is not running',
  ]);
});

it.each([
  ['no certificate', async () => ({})],
  ["another tenant's API server", () => other.as('system:apiserver')],
  ['a user of the same tenant', () => dev.as('system:admin')],
  ['an expired certificate', () => dev.as('system:apiserver', new Date('2001-01-01'))],
])('refuses %s', async (_, credentials) => {
  const caller = { ...dev.address, ...(await credentials()) };
  expect((await answer(caller, '/containerLogs/shop/web/app'))[0]).toBe(401);
  expect((await answer(caller, '/exec/shop/web/app?command=id', UPGRADE))[0]).toBe(401);
  expect(reached).toEqual([]);
});

it.each(['', 'kubelet.cp-x-nobody-x-team.svc', 'kubelet.kube-system.svc'])(
  'has no certificate for the name "%s"',
  async (servername) => {
    await expect(call({ ...dev.apiServer, servername }, '/containerLogs/shop/web/app')).rejects.toThrow();
  },
);

it.each([
  ["another tenant's pod", () => other, '/exec/shop/web/app'],
  ["another tenant's pod by its host name", () => other, '/exec/team/web-x-shop-x-dev/app'],
  ['a host pod that only has the name of a mirror', () => dev, '/exec/shop/foreign/app'],
  ['a container that the host added', () => dev, '/exec/shop/web/injected'],
  ['a path that climbs', () => dev, '/exec/shop/../app'],
  ["the kubelet's other routes", () => dev, '/run/shop/web/app'],
])('does not serve %s', async (_, tenant, path) => {
  expect((await answer(tenant().apiServer, `${path}?command=id`, UPGRADE))[0]).toBe(404);
  expect(reached).toEqual([]);
});

it("limits a tenant's open streams, and ends the host's when the caller leaves", async () => {
  const path = '/containerLogs/shop/web/app?follow=true';
  const streams = [await call(dev.apiServer, path), await call(dev.apiServer, path)];
  expect(await answer(dev.apiServer, path)).toEqual([429, expect.stringContaining('2 streams')]);
  for (const stream of streams) stream.destroy();
  await eventually(() => expect(openLogs).toBe(0));
  await eventually(async () => expect((await answer(dev.apiServer, '/containerLogs/shop/web/app'))[0]).toBe(200));
});

it('reads no Secret for a name that is no tenant, however many are tried', async () => {
  secretReads.length = 0;
  for (let index = 0; index < 20; index += 1) {
    for (const servername of [`kubelet.cp-x-n${index}-x-team.svc`, `${dev.address.servername}.n${index}`]) {
      await expect(call({ ca: dev.address.ca, servername }, '/')).rejects.toThrow();
    }
  }
  expect(secretReads).toEqual([]);
});

it("reads a tenant's keys once in five seconds, and makes no new key while they are the same", async () => {
  async function serialNumber() {
    const response = await call(dev.address, '/');
    const { serialNumber } = response.socket.getPeerCertificate();
    response.destroy();
    return serialNumber;
  }
  const first = await serialNumber();
  const later = performance.now() + 6000;
  const clock = vi.spyOn(performance, 'now').mockReturnValue(later);
  onTestFinished(() => clock.mockRestore());
  secretReads.length = 0;
  expect(await Promise.all(Array.from({ length: 10 }, serialNumber))).toEqual(Array(10).fill(first));
  expect(secretReads).toHaveLength(1);
});

async function read(path, caller = dev.aggregator) {
  const [status, body] = await answer(caller, path);
  return { ...JSON.parse(body), status };
}

it('serves an aggregated API for the tenant that calls', async () => {
  expect(await read(ECHO)).toMatchObject({ kind: 'APIResourceList', resources: [{ name: 'echoes' }] });
  const { kind, items } = await read(`${ECHO}/namespaces/shop/echoes?labelSelector=app%3Dweb`, other.aggregator);
  expect(kind).toBe('EchoList');
  expect(items[0].read).toEqual({
    tenant: { name: 'other', namespace: 'team' },
    namespace: 'shop',
    resource: 'echoes',
    labelSelector: { matchExpressions: [{ key: 'app', operator: 'In', values: ['web'] }] },
  });
  expect(await read(`${ECHO}/namespaces/shop/echoes/b`)).toMatchObject({ kind: 'Echo', metadata: { name: 'b' } });
  expect((await read(`${ECHO}/echoes?fieldSelector=metadata.name%3Db`)).items).toMatchObject([
    { metadata: { name: 'b' } },
  ]);
});

it.each([
  ['/apis', 404, 'no such API'],
  [`${ECHO}/others`, 404, 'no resource "others"'],
  [`${ECHO}/echoes/c`, 404, '"c" not found'],
  [`${ECHO}/echoes?watch=true`, 405, 'not watched'],
  [`${ECHO}/echoes?labelSelector=a%20b`, 400, 'labelSelector'],
  [`${ECHO}/echoes?fieldSelector=spec.x%3D1`, 400, 'fieldSelector'],
  [`${ECHO}/outages`, 503, 'It is down.'],
  [`${ECHO}/faults`, 502, 'Try again'],
  ['/containerLogs/shop/web/app', 404, 'no such API'],
])('answers %s with a Status of %i', async (path, code, message) => {
  expect(await read(path)).toMatchObject({
    kind: 'Status',
    status: code,
    code,
    message: expect.stringContaining(message),
  });
});

it("answers the check of an API's availability, which comes under the kubelet's name", async () => {
  expect((await answer({ ...dev.aggregator, ...dev.address }, ECHO))[0]).toBe(200);
  expect((await answer({ ...other.aggregator, ...dev.address }, ECHO))[0]).toBe(401);
  expect((await answer(dev.apiServer, ECHO))[0]).toBe(401);
});

it("opens an aggregated API to that tenant's aggregator alone, which gets no streams", async () => {
  const { servername, ca } = dev.aggregator;
  for (const keys of [{}, other.aggregator, dev.apiServer, await dev.as('system:auth-proxy')]) {
    expect((await answer({ ...keys, servername, ca }, ECHO))[0]).toBe(401);
  }
  expect((await answer({ ...dev.aggregator, ...dev.address }, '/containerLogs/shop/web/app'))[0]).toBe(401);
  expect((await answer(dev.aggregator, '/exec/shop/web/app?command=sh', UPGRADE))[0]).toBe(404);
  expect(reached).toEqual([]);
});

it("allows a person's change, at the path that only this tenant knows", async () => {
  const pathOf = (name) =>
    activityPath(
      objects.get(`/api/v1/namespaces/${controlPlaneNamespace({ name, namespace: 'team' })}/secrets/pki`).data,
    );
  const post = (path, body = '{"request":{"uid":"u"}}') => answer({ ...dev.address, method: 'POST', body }, path);
  const [status, text] = await post(`${pathOf('dev')}?timeout=2s`);
  expect([status, JSON.parse(text).response]).toEqual([200, { uid: 'u', allowed: true }]);
  for (const path of [pathOf('other'), '/activity/']) expect((await post(path))[0]).toBe(401);
  for (const body of ['', 'null', '{"request":{}}']) expect((await post(pathOf('dev'), body))[0]).toBe(400);

  const web = {
    uid: 'u',
    resource: { resource: 'pods' },
    namespace: 'shop',
    name: 'web',
    userInfo: { username: 'ann' },
  };
  for (const change of [{ operation: 'DELETE' }, { operation: 'CONNECT', subResource: 'exec' }])
    await post(pathOf('dev'), JSON.stringify({ request: { ...web, ...change } }));
  expect(logged.filter(({ user }) => user)).toMatchObject([
    { tenant: 'team/dev', pod: 'web-x-shop-x-dev', via: 'exec', user: 'ann' },
  ]);
});
