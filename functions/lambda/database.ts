import type { Logger } from '../../shared/log.ts';
import { connect, type Database } from '../../shared/store/database.ts';
import { followLogin } from '../../shared/store/login.ts';
import { readDatabaseSecret } from './database-secret.ts';

/** The pool for `DATABASE_URL`. With `SLATEPLANE_DB_SECRET_ARN`, that secret has the login, and TLS is verified. */
export function connectFromLambda(log: Logger, timeoutSeconds?: number): Database {
  const { DATABASE_URL: url = '', SLATEPLANE_DB_SECRET_ARN: arn } = process.env;
  const driver = arn ? { ssl: { rejectUnauthorized: true }, ...followLogin(() => readDatabaseSecret(arn), log) } : {};
  // An environment serves one invocation at a time, so concurrency is the number of connections.
  return connect(url, { poolSize: 1, timeoutSeconds, driver });
}
