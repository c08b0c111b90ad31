// Loaded into the controller by awake-tenants.ts. It is a stand-in for the network: it leads each tenant's calls to one
// real API server on loopback. Each tenant keeps connections and certificates of its own. So that they do not fight
// over the same objects, only the first one's writes are stored, and the others' are dry runs.
import https from 'node:https';
import tls from 'node:tls';

const { port, credentials } = JSON.parse(process.env.SHARED_TENANT_API);
const contexts = new Map();
const [{ request }, { connect }] = [https, tls];

function sharedServer(tenantHost) {
  if (!contexts.has(tenantHost)) contexts.set(tenantHost, tls.createSecureContext(credentials));
  return { host: '127.0.0.1', hostname: '127.0.0.1', servername: '', port, secureContext: contexts.get(tenantHost) };
}

tls.connect = (options, ...rest) =>
  connect(options.host === '127.0.0.1' ? options : { ...options, ...sharedServer(options.host) }, ...rest);

https.request = (options, onResponse) => {
  if (options.hostname === '127.0.0.1') return request(options, onResponse);
  const server = sharedServer(options.hostname);
  const isStored = options.method === 'GET' || contexts.keys().next().value === options.hostname;
  const path = isStored ? options.path : `${options.path}${options.path.includes('?') ? '&' : '?'}dryRun=All`;
  return request({ ...options, ...server, path }, onResponse);
};
