import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { BootstrapFiles } from './datastore.ts';

const AUTHORITIES = {
  ServerCA: 'server-ca',
  ClientCA: 'client-ca',
  RequestHeaderCA: 'request-header-ca',
  ETCDServerCA: 'etcd/server-ca',
  ETCDPeerCA: 'etcd/peer-ca',
};
const FILES = [
  ...Object.entries(AUTHORITIES).flatMap(([field, name]) => [
    { field, name: `${name}.crt`, label: 'CERTIFICATE' },
    { field: `${field}Key`, name: `${name}.key`, label: 'EC PRIVATE KEY' },
  ]),
  { field: 'ServiceKey', name: 'service.key', label: 'RSA PRIVATE KEY' },
];

/** The eleven files. k3s would make a missing one itself, and no kubeconfig made elsewhere would work. */
export function readKeys(dir: string): BootstrapFiles {
  const entries = FILES.map(({ field, name, label }) => {
    const text = readFileSync(`${dir}/${name}`, 'utf8');
    if (!text.startsWith(`-----BEGIN ${label}-----`)) throw new Error(`${dir}/${name} does not hold a ${label}`);
    return [field, btoa(text)];
  });
  return Object.fromEntries(entries);
}

export function writeKeys(dir: string, files: BootstrapFiles) {
  for (const { field, name } of FILES) writeFileSync(`${dir}/${name}`, atob(files[field]));
}

/** Like k3s, this keeps a leaf that is there, unless its names have changed, and appends the authority's whole file to it. */
export function issue(dir: string, name: string, authority: string, subject: string, hosts: string[] = []) {
  const [cert, key, record] = ['crt', 'key', 'hosts'].map((ending) => `${dir}/${name}.${ending}`);
  const names = hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`).join(',');
  if (existsSync(record) && readFileSync(record, 'utf8') === names) return { cert, key };
  execFileSync(
    'openssl',
    [
      ...'req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365'.split(' '),
      ...['-subj', subject, '-CA', `${dir}/${authority}.crt`, '-CAkey', `${dir}/${authority}.key`],
      ...['-keyout', key, '-out', cert, '-addext', `extendedKeyUsage=${names ? 'serverAuth' : 'clientAuth'}`],
      ...(names ? ['-addext', `subjectAltName=${names}`] : []),
    ],
    { stdio: 'pipe' },
  );
  appendFileSync(cert, readFileSync(`${dir}/${authority}.crt`));
  writeFileSync(record, names);
  return { cert, key };
}
