// A stand-in for /bin/k3s of the rancher/k3s image. It takes that command line, needs the same files and answers
// the same probes, and runs a real kube-apiserver and controller manager, with etcd in place of sqlite.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { hostname, networkInterfaces } from 'node:os';
import { dirname } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { bootstrap, type Datastore, replaceBootstrap } from './datastore.ts';
import { type Flags, parseFlags, split, withExtraArgs } from './flags.ts';
import { API_SERVER_PORT, supervise } from './supervisor.ts';
import { issue, readKeys, writeKeys } from './tls.ts';

const ISSUER = 'https://kubernetes.default.svc.cluster.local';
const children = new Map<string, ChildProcess>();

function fatal(message: string): never {
  console.error(`level=fatal msg=${JSON.stringify(message)}`);
  process.exit(1);
}

function run(program: string, args: string[]) {
  const child = spawn(program, args, { stdio: 'inherit' });
  children.set(program, child);
  child.on('exit', (code) => fatal(`${program} exited: ${code}`));
}

function writeKubeconfig(file: string, port: number, ca: string, client: { cert: string; key: string }) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'default',
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
    clusters: [{ name: 'default', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': ca } }],
    users: [{ name: 'default', user: { 'client-certificate': client.cert, 'client-key': client.key } }],
  };
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
}

function startDatastore(flags: Flags, dataDir: string): Datastore {
  const { 'datastore-endpoint': endpoints, 'datastore-cafile': ca } = flags;
  if (endpoints) return { endpoints, ca, cert: flags['datastore-certfile'], key: flags['datastore-keyfile'] };
  const url = 'http://127.0.0.1:2379';
  const listen = [`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`];
  run('etcd', [`--data-dir=${dataDir}/db`, '--logger=zap', '--log-level=error', ...listen]);
  return { endpoints: url };
}

async function server(flags: Flags) {
  const dataDir = `${flags['data-dir'] ?? '/var/lib/rancher/k3s'}/server`;
  const tls = `${dataDir}/tls`;
  for (const dir of [dataDir, '/etc/rancher', '/tmp']) accessSync(dir, constants.W_OK);
  const given = readKeys(tls);
  const datastore = startDatastore(flags, dataDir);
  const token = process.env.K3S_TOKEN ?? hostname();
  const keys = await bootstrap(datastore, token, given);
  writeKeys(tls, keys);

  const serviceCidr = flags['service-cidr'] ?? '10.43.0.0/16';
  const podIp =
    Object.values(networkInterfaces())
      .flat()
      .find((entry) => !entry?.internal)?.address ?? '127.0.0.1';
  const serving = issue(tls, 'serving-kube-apiserver', 'server-ca', '/CN=kube-apiserver', [
    ...['kubernetes', 'kubernetes.default', 'kubernetes.default.svc', new URL(ISSUER).host],
    ...['localhost', '127.0.0.1', '::1', hostname(), podIp],
    serviceCidr.replace(/(\d+)\/.*/, (_, last) => String(Number(last) + 1)),
    ...split(flags['tls-san']),
  ]);
  const admin = issue(tls, 'client-admin', 'client-ca', '/O=system:masters/CN=system:admin');
  const kubeletClient = issue(tls, 'client-kube-apiserver', 'client-ca', '/O=system:masters/CN=system:apiserver');
  const proxyClient = issue(tls, 'client-auth-proxy', 'request-header-ca', '/CN=system:auth-proxy');
  supervise(tls, serving, proxyClient, {
    token,
    replaceKeys: (files) => replaceBootstrap(datastore, token, { ...keys, ...files }),
  });
  writeKubeconfig(flags['write-kubeconfig'] ?? '/etc/rancher/k3s/k3s.yaml', 6443, `${tls}/server-ca.crt`, admin);

  const apiServerDefaults = {
    'etcd-servers': datastore.endpoints,
    'etcd-cafile': datastore.ca,
    'etcd-certfile': datastore.cert,
    'etcd-keyfile': datastore.key,
    'bind-address': '127.0.0.1',
    'advertise-address': podIp,
    'secure-port': String(API_SERVER_PORT),
    'tls-cert-file': serving.cert,
    'tls-private-key-file': serving.key,
    'client-ca-file': `${tls}/client-ca.crt`,
    'anonymous-auth': 'false',
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'NodeRestriction',
    'allow-privileged': 'true',
    profiling: 'false',
    'service-cluster-ip-range': serviceCidr,
    'service-account-issuer': ISSUER,
    'api-audiences': `${ISSUER},k3s`,
    'service-account-key-file': `${tls}/service.key`,
    'service-account-signing-key-file': `${tls}/service.key`,
    'kubelet-certificate-authority': `${tls}/server-ca.crt`,
    'kubelet-client-certificate': kubeletClient.cert,
    'kubelet-client-key': kubeletClient.key,
    'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
    'requestheader-client-ca-file': `${tls}/request-header-ca.crt`,
    'requestheader-allowed-names': 'system:auth-proxy',
    'requestheader-username-headers': 'X-Remote-User',
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'proxy-client-cert-file': proxyClient.cert,
    'proxy-client-key-file': proxyClient.key,
  };
  run('kube-apiserver', withExtraArgs(apiServerDefaults, flags['kube-apiserver-arg']));

  const [ca, cert, key] = [`${tls}/server-ca.crt`, admin.cert, admin.key].map((file) => readFileSync(file));
  const isReady = () =>
    once(
      get(`https://127.0.0.1:${API_SERVER_PORT}/readyz`, { ca, cert, key, allowPartialTrustChain: true }),
      'response',
    ).then(
      ([response]) => response.resume().statusCode === 200,
      () => false,
    );
  while (!(await isReady())) await delay(250);

  // As the admin, where k3s gives each controller an account: that start costs less.
  const kubeconfig = `${dataDir}/cred/controller.kubeconfig`;
  writeKubeconfig(kubeconfig, API_SERVER_PORT, `${tls}/server-ca.crt`, admin);
  const managerDefaults = {
    kubeconfig,
    'secure-port': '0',
    'leader-elect': String(Boolean(flags['datastore-endpoint'])),
    'allocate-node-cidrs': 'true',
    'cluster-cidr': flags['cluster-cidr'] ?? '10.42.0.0/16',
    'root-ca-file': `${tls}/server-ca.crt`,
    'service-account-private-key-file': `${tls}/service.key`,
    'flex-volume-plugin-dir': '/tmp/flex',
  };
  run('kube-controller-manager', withExtraArgs(managerDefaults, flags['kube-controller-manager-arg']));
}

process.on('SIGTERM', async () => {
  for (const [program, child] of children)
    child.removeAllListeners('exit').kill(program === 'etcd' ? 'SIGTERM' : 'SIGKILL');
  const etcd = children.get('etcd');
  if (etcd) await once(etcd, 'exit');
  process.exit(0);
});

const [command, ...args] = process.argv.slice(2);
// In the image, unlike the installed program, `k3s kubectl` fails like this. /bin/kubectl works.
if (command === 'kubectl') fatal('unknown command "kubectl" for "kubectl"');
if (command !== 'server') fatal(`No help topic for '${command}'`);
try {
  await server(parseFlags(args));
} catch (error) {
  fatal(error instanceof Error ? error.message : String(error));
}
