import assert from 'node:assert';
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import postgres from 'postgres';
import { cacheDir } from './cluster/tools.ts';
import { eventually } from './eventually.ts';
import { condaProgram, findProgram, freePort, run } from './programs.ts';

const HOW_TO_GET = 'Install Postgres 15 or later, Docker or micromamba, or set TEST_DATABASE_URL.';

/** Postgres and PgBouncer refuse to run as root. */
export function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

function installedBin() {
  const versioned = (parent: string, pattern: RegExp) =>
    (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => pattern.test(name))
      .sort()
      .reverse()
      .map((name) => join(parent, name, 'bin'));
  const initdb = findProgram('initdb', [
    ...versioned('/usr/lib/postgresql', /^(1[5-9]|[2-9]\d)$/),
    ...['/opt/homebrew/opt', '/usr/local/opt'].flatMap((parent) => versioned(parent, /^postgresql@(1[5-9]|[2-9]\d)$/)),
  ]);
  return initdb && dirname(realpathSync(initdb));
}

/** Root's cache is closed to the user that the server runs as. */
function openPrefix(name: string) {
  return join(process.getuid?.() === 0 ? tmpdir() : cacheDir, `slateplane-${name}-${userInfo().username}`);
}

/** The programs of the newest Postgres on conda-forge, or undefined without micromamba. */
export async function newestPostgresBin() {
  const initdb = await condaProgram('initdb', ['postgresql'], openPrefix('newest-postgres'));
  return initdb && dirname(initdb);
}

/** The folder with initdb, pg_ctl, pg_dump and the rest. */
export async function postgresBin() {
  const installed = installedBin();
  if (installed) return installed;
  const initdb = await condaProgram('initdb', ['postgresql'], openPrefix('postgres'));
  if (!initdb) throw new Error(`No Postgres was found. ${HOW_TO_GET}`);
  return dirname(initdb);
}

interface PostgresOptions {
  fsync?: boolean;
  settings?: Record<string, string>;
  /** The URL of a primary, to copy and then follow by streaming. */
  standbyOf?: string;
  bin?: string;
}

/** A server of the caller's own, which it may stop, crash and start again. */
export async function startPostgres(options: PostgresOptions = {}) {
  const { fsync = false, settings = {}, standbyOf, bin = await postgresBin() } = options;
  const directory = mkdtempSync(join(tmpdir(), 'slateplane-pg-'));
  const user = unprivileged();
  if (user.uid) chownSync(directory, user.uid, user.gid as number);
  const data = join(directory, 'data');
  const program = (name: string, ...args: string[]) =>
    run(join(bin, name), ['-D', data, ...args], { ...user, cwd: directory, env: { ...process.env, LC_ALL: 'C' } });
  const port = await freePort();
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: directory, max_connections: 300, fsync };
  const flags = Object.entries({ ...all, ...settings }).map(([name, value]) => `-c ${name}=${value}`);
  const start = () =>
    program('pg_ctl', '-w', '-t', '120', '-l', join(directory, 'log'), '-o', flags.join(' '), 'start');
  const halt = (mode: string) => program('pg_ctl', '-w', '-m', mode, 'stop');

  if (standbyOf)
    await program('pg_basebackup', '-d', standbyOf, '--write-recovery-conf', '--checkpoint=fast', '--no-sync');
  else await program('initdb', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync');
  await start();
  const guard = stopWithThisProcess(join(bin, 'pg_ctl'), directory, user);
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  return {
    url,
    port,
    bin,
    directory,
    start,
    shutDown: () => halt('fast'),
    /** No checkpoint and no goodbye: the next start recovers from the log. */
    crash: () => halt('immediate'),
    promote: () => program('pg_ctl', '-w', '-t', '120', 'promote'),
    /** Changes the server's defaults under its sessions, as an operator's reload does. Null resets one. */
    async configure(defaults: Record<string, string | null>) {
      const sql = postgres(url, { max: 1, connection: { statement_timeout: 0, default_transaction_read_only: false } });
      for (const [name, value] of Object.entries(defaults)) {
        await sql.unsafe(value === null ? `alter system reset ${name}` : `alter system set ${name} = ${value}`);
      }
      const loadTime = async () => (await sql`select extract(epoch from pg_conf_load_time())::text as at`)[0].at;
      const before = await loadTime();
      await sql`select pg_reload_conf()`;
      await eventually(async () => assert.notEqual(await loadTime(), before));
      // The checkpointer must have read them too: it tells sessions that there is a synchronous standby.
      await sql`checkpoint`.finally(() => sql.end());
    },
    async stop() {
      guard.ref();
      guard.stdin.end();
      if (guard.exitCode === null) await once(guard, 'exit');
    },
  };
}

/** A shell that stops the server and removes its files when its input closes, as it does however this process ends. */
function stopWithThisProcess(pgCtl: string, directory: string, user: ReturnType<typeof unprivileged>) {
  const script = 'read _; "$0" -D "$1/data" -w -m immediate stop; rm -rf "$1"';
  const guard = spawn('sh', ['-c', script, pgCtl, directory], {
    ...user,
    cwd: '/',
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.unref();
  (guard.stdin as Socket).unref();
  return guard;
}

/** Any server on which tests may create databases. */
export async function findPostgres(): Promise<{ url: string; stop: () => Promise<unknown> }> {
  if (process.env.TEST_DATABASE_URL) return { url: process.env.TEST_DATABASE_URL, stop: async () => {} };
  if (!installedBin() && (await dockerAnswers())) {
    const { PostgreSqlContainer } = await import('@testcontainers/postgresql');
    const container = await new PostgreSqlContainer('docker.io/library/postgres:17')
      .withCommand(['-c', 'max_connections=300'])
      .start();
    return { url: container.getConnectionUri(), stop: () => container.stop() };
  }
  return startPostgres();
}

export function dockerAnswers() {
  return run('docker', ['info'], { timeout: 10_000 }).then(
    () => true,
    () => false,
  );
}

/** An empty database, without the schema. */
export async function createDatabase(serverUrl: string) {
  const name = `slateplane_test_${randomBytes(6).toString('hex')}`;
  const command = async (text: string) => {
    const sql = postgres(serverUrl, { max: 1, onnotice: () => {} });
    await sql.unsafe(text).finally(() => sql.end());
  };
  // Most servers sort text by a language's rules, and nothing may depend on that. Some are built without them.
  await command(`create database ${name} template template0 locale_provider icu icu_locale 'en-US'`).catch(() =>
    command(`create database ${name}`),
  );
  const url = new URL(serverUrl);
  url.pathname = name;
  return { url: url.href, drop: () => command(`drop database ${name} with (force)`) };
}
