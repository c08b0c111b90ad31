import postgres from 'postgres';
import { messageOf } from '../message-of.ts';
import { readDatabaseUrl, UNREADABLE_URL } from './database-url.ts';
import { CONNECTION_SETTINGS } from './settings.ts';

export type Database = postgres.Sql;
/** A pool, or a transaction on it. */
export type Queryable = postgres.Sql | postgres.TransactionSql;

export interface DatabaseOptions {
  /** Connections at most. */
  poolSize?: number;
  /** Off behind a pooler that has no sessions. */
  prepare?: boolean;
  /** How long one statement may wait and run. 0 is for migrations and operators' commands, which may take long. */
  timeoutSeconds?: number;
  /** Passed to the driver last: TLS, rotating credentials, a socket path. */
  driver?: postgres.Options<Record<string, never>>;
}

/** Opens a pool, which connects on first use. `SLATEPLANE_DB_POOL` and `SLATEPLANE_DB_PREPARE` give the defaults. */
export function connect(url: string, options: DatabaseOptions = {}): Database {
  const address = readDatabaseUrl(url);
  const settings = {
    max: options.poolSize ?? poolSizeFromEnvironment(),
    prepare: options.prepare ?? switchFromEnvironment('SLATEPLANE_DB_PREPARE', !address.isPooled),
    // A statement that waits for a row lock would stall any that were pipelined behind it.
    max_pipeline: 1,
    connect_timeout: 3,
    query_timeout: options.timeoutSeconds ?? 4,
    cancel_timeout: 0.5,
    backoff: (attempt: number) => Math.min(0.05 * 2 ** attempt, 0.5),
    idle_timeout: 300,
    fetch_types: false,
    onnotice: () => {},
    // During a failover the address may lead to a standby, which a connection would stay with.
    target_session_attrs: 'primary' as const,
    connection: { application_name: 'slateplane', ...CONNECTION_SETTINGS },
    ...options.driver,
  };
  try {
    return postgres(address.url, settings);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    if (path) throw new Error(`DATABASE_URL names the certificate or key ${path}, which cannot be read (${code}).`);
    // That error would carry the URL, and its password, into a log.
    throw new Error(code === 'ERR_INVALID_URL' ? UNREADABLE_URL : `DATABASE_URL cannot be used: ${messageOf(error)}.`);
  }
}

export function switchFromEnvironment(name: string, otherwise = true): boolean {
  const text = process.env[name] || String(otherwise);
  if (text !== 'true' && text !== 'false') throw new Error(`${name} is "${text}"; use true or false.`);
  return text === 'true';
}

function poolSizeFromEnvironment(): number {
  const text = process.env.SLATEPLANE_DB_POOL || '16';
  if (!/^[1-9]\d{0,3}$/.test(text)) throw new Error(`SLATEPLANE_DB_POOL is "${text}"; use a number from 1 to 9999.`);
  return Number(text);
}
