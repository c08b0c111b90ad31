import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../message-of.ts';
import { connect, type Database } from '../database.ts';
import { type HostedBackend, hostBackend } from './host-backend.ts';
import { lockBySocket, socketPathIn } from './socket-lock.ts';
import { startUpkeep } from './upkeep.ts';

const LONGEST_WAIT_MS = 60_000;

/** A directory has one server at most. Commands use the database of whichever process runs it, or run it themselves. */
export type DatabaseUser = 'server' | 'command';

export interface OpenDatabase {
  database: Database;
  close(): Promise<void>;
}

export async function openEmbedded(dataDir: string, user: DatabaseUser): Promise<OpenDatabase> {
  const directory = resolve(dataDir);
  await mkdir(directory, { recursive: true, mode: 0o700 }).catch((error) => {
    throw new Error(`The data directory ${directory} cannot be made: ${messageOf(error)}`);
  });
  const socket = await socketPathIn(directory);
  const serverMark = join(directory, 'server.pid');
  const database = connect('postgres://postgres@localhost/postgres', {
    poolSize: 2,
    prepare: false,
    timeoutSeconds: user === 'server' ? 30 : 0,
    // An open connection is what keeps another command from closing the database under this one.
    driver: { path: socket.path, ssl: false, connect_timeout: 60, idle_timeout: 0, max_lifetime: null },
  });
  let backend: HostedBackend | undefined;
  let stopUpkeep: (() => void) | undefined;

  async function close(): Promise<void> {
    stopUpkeep?.();
    await database.end({ timeout: 5 });
    if (backend) await rm(serverMark, { force: true });
    await backend?.close(user === 'server' ? 'cut' : 'wait');
    await socket.remove();
  }

  async function tryToOpen(): Promise<boolean> {
    const lock = await lockBySocket(directory, socket.path);
    if (lock === 'busy') return false;
    if (lock !== 'held') {
      backend = hostBackend(directory, lock);
      backend.ready.catch(() => {});
      await (user === 'server' ? writeFile(serverMark, String(process.pid)) : rm(serverMark, { force: true }));
      await backend.ready;
      return true;
    }
    if (user === 'command') return database`select`.then(Boolean, () => false);
    const pid = await readFile(serverMark, 'utf8').catch(() => undefined);
    if (pid) throw new Error(`Another server (process ${pid}) uses ${directory}. Stop it, or give another --data-dir.`);
    return false;
  }

  try {
    const giveUpAt = Date.now() + LONGEST_WAIT_MS;
    while (!(await tryToOpen())) {
      if (Date.now() > giveUpAt) throw new Error(`Another slateplane command is still using ${directory}.`);
      await delay(100);
    }
  } catch (error) {
    await close();
    throw error;
  }
  if (backend) stopUpkeep = startUpkeep(database);
  return { database, close };
}
