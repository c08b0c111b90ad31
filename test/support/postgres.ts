import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import postgres from 'postgres';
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

/** The folder with initdb, pg_ctl, pg_dump and the rest. */
export async function postgresBin() {
  const installed = installedBin();
  if (installed) return installed;
  // Root's cache is closed to the user that the server runs as.
  const prefix = process.getuid?.() === 0 ? join(tmpdir(), `slateplane-postgres-${userInfo().username}`) : undefined;
  const initdb = await condaProgram('initdb', ['postgresql'], prefix);
  if (!initdb) throw new Error(`No Postgres was found. ${HOW_TO_GET}`);
  return dirname(initdb);
}

/** A server of the caller's own, which it may stop, crash and start again. */
export async function startPostgres({ fsync = false, settings = {} as Record<string, string> } = {}) {
  const bin = await postgresBin();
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

  await program('initdb', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync');
  await start();
  const guard = stopWithThisProcess(join(bin, 'pg_ctl'), directory, user);
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    bin,
    directory,
    start,
    shutDown: () => halt('fast'),
    /** No checkpoint and no goodbye: the next start recovers from the log. */
    crash: () => halt('immediate'),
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
