// Loaded into the controller by awake-tenants.ts. It is a stand-in for the network: it leads each tenant's calls to one
// real API server on loopback. Each tenant keeps connections and certificates of its own. So that they do not fight
// over the same objects, only the first one's writes are stored, and the others' are dry runs. Each is given a signing
// key of its own, since the controller refuses a key that another cluster has.
import { generateKeyPairSync } from 'node:crypto';
import http2 from 'node:http2';
import https from 'node:https';
import { Readable } from 'node:stream';
import tls from 'node:tls';

const { port, credentials } = JSON.parse(process.env.SHARED_TENANT_API);
const contexts = new Map();
const signingKeys = new Map();
const [{ request }, { connect }, { connect: openSession }] = [https, tls, http2];

function sharedServer(tenantHost) {
  if (!contexts.has(tenantHost)) contexts.set(tenantHost, tls.createSecureContext(credentials));
  return { host: '127.0.0.1', hostname: '127.0.0.1', servername: '', port, secureContext: contexts.get(tenantHost) };
}

tls.connect = (options, ...rest) =>
  connect(options.host === '127.0.0.1' ? options : { ...options, ...sharedServer(options.host) }, ...rest);

https.request = (options, onResponse) => {
  if (options.hostname === '127.0.0.1') return request(options, onResponse);
  const server = sharedServer(options.hostname);
  if (contexts.keys().next().value === options.hostname) return request({ ...options, ...server }, onResponse);
  const path = `${options.path}${options.path.includes('?') ? '&' : '?'}dryRun=All`;
  if (options.method !== 'DELETE') return request({ ...options, ...server, path }, onResponse);
  // The API server ignores the query of a DELETE that has a body.
  const outgoing = request({ ...options, ...server, path, headers: { accept: options.headers.accept } }, onResponse);
  const end = outgoing.end.bind(outgoing);
  return Object.assign(outgoing, { end: () => end() });
};

function answerWithOwnKey(tenantHost) {
  if (!signingKeys.has(tenantHost)) {
    const { publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    signingKeys.set(tenantHost, { ...publicKey.export({ format: 'jwk' }), kid: tenantHost, alg: 'ES256' });
  }
  const stream = Readable.from([Buffer.from(JSON.stringify({ keys: [signingKeys.get(tenantHost)] }))]);
  process.nextTick(() => stream.emit('response', { ':status': 200 }));
  return stream;
}

http2.connect = (origin, options) => {
  const session = openSession(origin, options);
  const { hostname } = new URL(origin);
  if (hostname === '127.0.0.1') return session;
  const send = session.request.bind(session);
  session.request = (headers) => (headers[':path'] === '/openid/v1/jwks' ? answerWithOwnKey(hostname) : send(headers));
  return session;
};
