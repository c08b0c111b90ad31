// The listener of a sleeping tenant. A loopback server that tells what it was sent is a stand-in for the woken API.
import { createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { decode } from '../../../controller/kube/objects/secret-data.ts';
import { issueCertificate } from '../../../controller/tenants/pki/certificates.ts';
import { createPki, issueLeaf, pairOf, withNewSet, withSetsSwapped } from '../../../controller/tenants/pki/pki.ts';
import { listenForRequests } from '../../../controller/tenants/sleep/wake-on-request/listener.ts';
import { createLogger } from '../../../shared/log.ts';

const [HOST, ISSUER, ADMIN] = ['api.test', 'https://kubernetes.test', 'slateplane:admin:now'];
const [retiring, foreign] = [await createPki({ needsToken: false }), await createPki({ needsToken: false })];
/** In the overlap of a rotation. The stand-in trusts only the new authority. */
const pki = withSetsSwapped(await withNewSet(retiring));
const stopper = new AbortController();
afterAll(() => stopper.abort());

const serving = await issueLeaf(pki, 'server-ca', { commonName: 'api', hosts: [HOST], usages: ['server'] });
const api = createServer({
  ...serving,
  ca: pairOf(pki, 'client-ca').cert,
  requestCert: true,
  rejectUnauthorized: false,
});
api.on('request', async (call, response) => {
  const user = call.socket.authorized && call.socket.getPeerCertificate().subject;
  response.end(JSON.stringify({ user, url: call.url, headers: call.headers, body: await text(call) }));
});
api.on('upgrade', (call, socket) =>
  socket.end(
    `HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n${call.socket.getPeerCertificate().subject.CN}`,
  ),
);
await once(api.listen({ port: 0, host: '127.0.0.1', signal: stopper.signal }), 'listening');

let wakes = 0;
beforeEach(() => {
  wakes = 0;
});
const port = await listenForRequests({
  host: '127.0.0.1',
  signal: stopper.signal,
  log: createLogger({ level: 'silent' }),
  apiHosts: () => [HOST],
  readCredentials: async () => ({ pki, admin: ADMIN, accounts: ['kept'] }),
  async awaitServer() {
    wakes += 1;
    return { host: '127.0.0.1', port: api.address().port };
  },
});

const open = (options) =>
  request({ host: '127.0.0.1', port, servername: HOST, ca: pairOf(pki, 'server-ca').cert, agent: false, ...options });
async function send(options, body?: string) {
  const [response] = await once(open(options).end(body), 'response');
  return { status: response.statusCode, ...JSON.parse(await text(response)), connection: response.headers.connection };
}

const certificate = (commonName: string, { keys = pki, authority = 'client-ca', at = new Date() } = {}) =>
  issueCertificate(pairOf(keys, authority), { commonName, organization: ['team', 'a, CN=b'], usages: ['client'] }, at);
async function bearer({ keys = pki, uid = 'kept', ...claims } = {}) {
  const token = await new SignJWT({
    iss: ISSUER,
    aud: [ISSUER],
    'kubernetes.io': { serviceaccount: { uid } },
    ...claims,
  })
    .setProtectedHeader({ alg: 'RS256' })
    .sign(createPrivateKey(decode(keys['service.key'])));
  return { headers: { authorization: `Bearer ${token}` } };
}

test.each([
  ['nothing', async () => ({})],
  ["another tenant's certificate", () => certificate(ADMIN, { keys: foreign })],
  ['a certificate of another of its authorities', () => certificate(ADMIN, { authority: 'etcd-server-ca' })],
  ['an expired certificate', () => certificate(ADMIN, { at: new Date('2020-01-01') })],
  ["a revoked admin's certificate", () => certificate('slateplane:admin:before')],
  ["another tenant's token", () => bearer({ keys: foreign })],
  ['an expired token', () => bearer({ exp: 1 })],
  ['a token for the gateway', () => bearer({ aud: ['slateplane'] })],
  ['the token of a deleted account', () => bearer({ uid: 'deleted' })],
  ['text that is no token', async () => ({ headers: { authorization: 'Bearer a.b.c', 'x-remote-user': ADMIN } })],
])('a request with %s is refused, and wakes nothing', async (_, credential) => {
  expect(await send(await credential())).toMatchObject({ code: 401, reason: 'Unauthorized' });
  expect(wakes).toBe(0);
});

test('a bare connection wakes nothing', async () => {
  await once(
    connect(port, '127.0.0.1')
      .end('GET / HTTP/1.1\r\n\r\n')
      .on('error', () => {})
      .resume(),
    'close',
  );
  expect(wakes).toBe(0);
});

test("a certificate's request is passed on whole, as the same user in the same groups", async () => {
  const answer = await send({ ...(await certificate(ADMIN)), method: 'POST', path: '/api?a=b' }, 'body');
  expect(answer).toMatchObject({ status: 200, url: '/api?a=b', body: 'body', connection: 'close' });
  expect(answer.user).toEqual({ CN: ADMIN, O: ['team', 'a, CN=b'] });
  expect(wakes).toBe(1);
});

test('a token is passed on for the API to judge, with no certificate', async () => {
  const legacy = {
    aud: undefined,
    'kubernetes.io': undefined,
    'kubernetes.io/serviceaccount/service-account.uid': 'kept',
  };
  for (const credential of [await bearer(), await bearer(legacy)])
    expect(await send(credential)).toMatchObject({ status: 200, user: false, ...credential });
});

test('the credentials of before a rotation wake it, and gain nothing from the new keys', async () => {
  for (const credential of [await certificate(ADMIN, { keys: retiring }), await bearer({ keys: retiring })])
    expect(await send({ ...credential, ca: pairOf(retiring, 'server-ca').cert })).toMatchObject({
      status: 200,
      user: false,
    });
});

test('a stream is passed on', async () => {
  const call = open({ ...(await certificate(ADMIN)), headers: { connection: 'upgrade', upgrade: 'echo' } }).end();
  const [, socket, head] = await once(call, 'upgrade');
  expect(head + (await text(socket))).toBe(ADMIN);
});
