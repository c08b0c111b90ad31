import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Option } from 'commander';
import { createLogger } from '../shared/log.ts';
import type { Database } from '../shared/store/database.ts';
import type { DatabaseUser, OpenDatabase } from '../shared/store/embedded/open-embedded.ts';
import { describeDatabaseError } from '../shared/store/errors.ts';
import { serverOption } from './server-option.ts';
import { printError } from './terminal.ts';

export const DEFAULT_DATA_DIR = '.slateplane';

export interface DataDirOptions {
  dataDir?: string;
}

export function dataDirOption(): Option {
  return serverOption(
    '--data-dir <dir>',
    `where the embedded database lives, if DATABASE_URL is not set (default: ${DEFAULT_DATA_DIR})`,
  );
}

/** Empty if the embedded database is meant. */
export function databaseUrl(): string {
  return process.env.DATABASE_URL?.trim() ?? '';
}

/** Postgres at DATABASE_URL, or else the embedded database. It may lack the schema. */
export async function openDatabase(
  { dataDir }: DataDirOptions,
  user: DatabaseUser,
  timeoutSeconds?: number,
): Promise<OpenDatabase & { isEmbedded: boolean }> {
  const url = databaseUrl();
  if (!url) {
    const { openEmbedded } = await import('../shared/store/embedded/open-embedded.ts');
    return { ...(await openEmbedded(dataDir || DEFAULT_DATA_DIR, user)), isEmbedded: true };
  }
  if (dataDir) printError('warning: DATABASE_URL is set, so the data directory is not used');
  const { connect } = await import('../shared/store/database.ts');
  const { followLoginFile } = await import('../shared/store/login.ts');
  const loginFile = process.env.SLATEPLANE_DB_LOGIN_FILE;
  const driver = loginFile ? followLoginFile(loginFile, url, createLogger()) : {};
  const database = connect(url, { timeoutSeconds, driver });
  return { database, close: () => database.end({ timeout: 2 }), isEmbedded: false };
}

/** For a command whose result on a new, empty database could be taken for that of the real one. */
export function refuseMissingDatabase({ dataDir }: DataDirOptions): void {
  const folder = resolve(dataDir || DEFAULT_DATA_DIR);
  if (databaseUrl() || existsSync(folder)) return;
  throw new Error(`there is no database in ${folder}. Give --data-dir or DATABASE_URL.`);
}

/** Runs a command on the migrated database. `use` also gets the names of the migrations that this applied. */
export async function withDatabase<Result>(
  options: DataDirOptions & { dryRun?: boolean },
  use: (database: Database, migrated: string[]) => Promise<Result>,
): Promise<Result> {
  const mayBeAstray = !options.dataDir && !existsSync(DEFAULT_DATA_DIR);
  const { database, close, isEmbedded } = await openDatabase(options, 'command', 0);
  if (isEmbedded && mayBeAstray) {
    const advice = "For a running gateway's, go to its folder, or give --data-dir or DATABASE_URL.";
    printError(`warning: made a new database in ${resolve(DEFAULT_DATA_DIR)}. ${advice}`);
  }
  try {
    return await use(database, await migrateOrExplain(database, options.dryRun));
  } finally {
    await close();
  }
}

/** A server's own pool gives up on a statement after seconds, and a migration may take longer. */
export async function migrateForServer(database: Database, isEmbedded: boolean): Promise<void> {
  await (isEmbedded ? migrateOrExplain(database) : withDatabase({}, async () => {}));
}

async function migrateOrExplain(database: Database, isDryRun = false): Promise<string[]> {
  const { migrate, needsUpgrade } = await import('../shared/store/migrate.ts');
  try {
    if (isDryRun && (await needsUpgrade(database))) {
      throw new Error('it is from an earlier release, and a dry run upgrades nothing. Run "slateplane migrate" first.');
    }
    return await migrate(database);
  } catch (error) {
    throw new Error(`The database cannot be used: ${describeDatabaseError(error)}`);
  }
}
