import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../../shared/store/database.ts';
import { readLoginFile } from '../../../shared/store/login.ts';
import { startServer } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { startTlsPostgres, type TlsPostgres } from '../../support/tls-postgres.ts';

let server: TlsPostgres;
const folder = mkdtempSync(join(tmpdir(), 'slateplane-login-'));
const file = join(folder, 'login');
const urlOf = (login = 'slateplane:s3cret@') => `postgres://${login}127.0.0.1:${server.port}/slateplane`;
beforeAll(async () => {
  server = await startTlsPostgres('s3cret');
});
afterAll(async () => {
  await server?.stop();
  rmSync(folder, { recursive: true });
});

test.each([
  '',
  '?sslmode=require&channel_binding=require',
  '?sslmode=no-verify',
  '?sslmode=verify-full&sslrootcert=CA',
  '?pgbouncer=true&connection_limit=1&pool_timeout=20&schema=public',
  '?sslmode=require&supa=base-pooler.x&uselibpqcompat=true',
  '?gssencmode=disable&keepalives=1&connect_timeout=10&target_session_attrs=read-write',
  '?options=-c%20work_mem%3D8MB',
])('a URL that ends in "%s" connects, with TLS', async (query) => {
  const database = connect(urlOf() + query.replace('CA', server.certificate), { driver: { connect_timeout: 60 } });
  onTestFinished(() => database.end());
  expect(await database`select ssl from pg_stat_ssl where pid = pg_backend_pid()`).toEqual([{ ssl: true }]);
});

test.each([
  ['postgres://me:s3cret@127.0.0.1/db?sslrootcert=/absent/ca.crt', '/absent/ca.crt, which cannot be read (ENOENT)'],
  ['postgres://me:s3cret@127.0.0.1/db?sslmode=required', 'sslmode of DATABASE_URL must be one of'],
  ['postgres://me:s3cret@127.0.0.1/db?channel_binding=yes', 'channel_binding yes is not supported'],
  ['postgres://me:s3cret/more@127.0.0.1/db', 'Percent-encode'],
  ['postgres://me:s3cret?more@127.0.0.1/db', 'Percent-encode'],
  ['jdbc:postgresql://127.0.0.1/db?password=s3cret', 'must have the form'],
])('%s is refused with its cause, and without its password', (url, cause) => {
  expect(() => connect(url)).toThrow(cause);
  expect(() => connect(url)).not.toThrow('s3cret');
});

test.each([
  'postgres://[::1]:5432/db',
  'postgres://a:1,b:2/db',
  'postgresql:///db?host=/tmp',
  'postgres://h/db?user=a@b',
])('%s is read', (url) => expect(connect(url).options.database).toBe('db'));

test('a login file holds a URL, JSON or a password, however it was saved', async () => {
  const read = (content: string | Buffer) => {
    writeFileSync(file, content);
    return readLoginFile(file, urlOf('old:old@'));
  };
  expect(await read(`${urlOf('new:p%40ss@')}\r\n`)).toEqual({ username: 'new', password: 'p@ss' });
  expect(await read('{"username": "new", "password": "p@ss", "port": 1}')).toEqual({
    username: 'new',
    password: 'p@ss',
  });
  expect(await read(Buffer.from('\ufeff{p@ss \r\n', 'utf16le'))).toEqual({ username: 'old', password: '{p@ss ' });
  await expect(read('\n')).rejects.toThrow('is empty');
  await expect(read('postgres://new:new@127.0.0.1:1/other')).rejects.toThrow('another database');
  await expect(readLoginFile(join(folder, 'absent'), urlOf())).rejects.toThrow('absent');
});

test('a server follows its login file through a rotation', async () => {
  writeFileSync(file, 's3cret');
  const worker = await startServer(['worker'], {
    env: { DATABASE_URL: urlOf('slateplane@'), SLATEPLANE_DB_LOGIN_FILE: file },
  });
  onTestFinished(async () => void (await worker.stop()));
  const readiness = async () => (await fetch(`${worker.url}/readyz`)).text();

  await server.setPassword('rotated');
  await server.disconnect();
  await eventually(async () => expect(await readiness()).toContain('refuses the login'));
  writeFileSync(file, 'rotated');
  await eventually(async () => expect(await readiness()).toBe('{"status":"ok"}'));
  expect(worker.output.stderr).not.toMatch(/s3cret|rotated/);
});
