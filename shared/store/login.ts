import { readFile } from 'node:fs/promises';
import type { Logger } from '../log.ts';
import { decodeText } from '../manifests/decode-text.ts';
import { messageOf } from '../message-of.ts';
import { connect, type DatabaseOptions } from './database.ts';

export interface DatabaseLogin {
  username: string;
  password: string;
}

/** Options with which each new connection reads the login again, so that no rotation finds an old password here. */
export function followLogin(
  read: () => Promise<DatabaseLogin>,
  log: Logger,
  first?: DatabaseLogin,
): DatabaseOptions['driver'] {
  let login = first;
  return {
    // The driver asks for the user first, and only once the server has proved who it is.
    async user() {
      try {
        login = await read();
      } catch (error) {
        if (!login) throw error;
        log.warn('trying the last known login', { error: messageOf(error) });
      }
      return login.username;
    },
    password: () => login?.password ?? '',
  };
}

/** Until the file can be used, the login is that of `url`. */
export function followLoginFile(file: string, url: string, log: Logger): DatabaseOptions['driver'] {
  return followLogin(() => readLoginFile(file, url), log, partsOf(url).login);
}

/** The login in a secret as Secrets Manager keeps it for RDS, if it is one. */
export function loginInJson(text: string): DatabaseLogin | undefined {
  try {
    const { username, password } = JSON.parse(text);
    return typeof username === 'string' && typeof password === 'string' ? { username, password } : undefined;
  } catch {
    // The parser's message would quote the secret.
    return undefined;
  }
}

/** The file holds a URL of the same database as `url`, JSON with a login, or else a password for the user of `url`. */
export async function readLoginFile(file: string, url: string): Promise<DatabaseLogin> {
  const bytes = await readFile(file).catch((error) => {
    throw new Error(`The database's login cannot be read from ${file}: ${messageOf(error)}`);
  });
  const text = decodeText(bytes).text.replace(/\n+$/, '');
  if (text.trim() === '') throw new Error(`${file} is empty, and should hold the database's login.`);
  const running = partsOf(url);
  if (!/^\s*postgres(ql)?:\/\//.test(text)) return loginInJson(text) ?? { ...running.login, password: text };
  const { login, address } = partsOf(text.trim());
  if (address === running.address) return login;
  throw new Error(`${file} names another database than DATABASE_URL. Restart to move there.`);
}

function partsOf(url: string): { login: DatabaseLogin; address: string } {
  // A pool does not connect until it is used.
  const { user, pass, host, port, database } = connect(url).options;
  return { login: { username: String(user), password: String(pass) }, address: JSON.stringify([host, port, database]) };
}
