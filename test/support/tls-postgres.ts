import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import postgres from 'postgres';
import { BRIEF_FREEZE_MS } from '../../functions/lambda/freeze-guard.ts';
import { startPostgres, unprivileged } from './postgres.ts';
import { run } from './programs.ts';

/** Like RDS: TLS and SCRAM only, and an owner who is no superuser. Its certificate names 127.0.0.1 alone. */
export async function startTlsPostgres(password: string) {
  const folder = mkdtempSync(join(tmpdir(), 'slateplane-tls-'));
  const [certificate, key, hba] = ['server.crt', 'server.key', 'hba.conf'].map((name) => join(folder, name));
  await run('openssl', [
    ...'req -config /dev/null -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=database'.split(' '),
    ...['-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', certificate],
  ]);
  writeFileSync(hba, 'host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n');
  const { uid, gid } = unprivileged();
  if (uid && gid) for (const path of [folder, certificate, key, hba]) chownSync(path, uid, gid);
  const server = await startPostgres({
    settings: { ssl: 'on', ssl_cert_file: certificate, ssl_key_file: key, hba_file: hba },
  });
  const sql = postgres(server.url, { max: 1, onnotice: () => {} });
  const setPassword = (text: string) => sql.unsafe(`alter role slateplane password $text$${text}$text$`);
  await sql`create role slateplane login`;
  await sql`create database slateplane owner slateplane`;
  await setPassword(password);
  return {
    port: server.port,
    certificate,
    /** As the superuser. */
    sql,
    setPassword,
    /** Ends the functions' connections, and takes as long as the quickest failover. */
    async disconnect() {
      await sql`select pg_terminate_backend(pid, 30000) from pg_stat_activity where datname = 'slateplane'`;
      await delay(BRIEF_FREEZE_MS + 50);
    },
    async stop() {
      await sql.end();
      await server.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

export type TlsPostgres = Awaited<ReturnType<typeof startTlsPostgres>>;
