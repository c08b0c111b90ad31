/** Meant for other drivers, and of no consequence here. Postgres would refuse them as settings. */
const FOREIGN_PARAMETERS = new Set([
  ...['pgbouncer', 'supa', 'schema', 'connection_limit', 'pool_timeout', 'socket_timeout', 'statement_cache_size'],
  ...['uselibpqcompat', 'prepareThreshold', 'fallback_application_name', 'load_balance_hosts', 'sslcompression'],
  ...['keepalives', 'keepalives_idle', 'keepalives_interval', 'keepalives_count', 'tcp_user_timeout', 'sslsni'],
]);
const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const TLS_PARAMETERS = ['sslmode', 'ssl', 'sslrootcert', 'sslcert', 'sslkey'];

export const UNREADABLE_URL =
  'DATABASE_URL cannot be read. Percent-encode any of @ : / ? # % in its user name and password.';

export interface DatabaseAddress {
  /** As the driver takes it. */
  url: string;
  /** The URL says that a pooler is in between. */
  isPooled: boolean;
}

/** Reads a URL as a provider hands it out. No error repeats any part that may be a password. */
export function readDatabaseUrl(text: string): DatabaseAddress {
  const [, scheme, authority = '', path = '', search = ''] =
    /^(postgres(?:ql)?:\/\/)([^/?]*)([^?]*)(.*)$/.exec(text) ?? [];
  if (!scheme) throw new Error('DATABASE_URL must have the form postgres://USER:PASSWORD@HOST:PORT/DATABASE.');
  // A "/" or "?" in the password has ended the authority early, so the driver would take its start for a port.
  if (
    !authority.includes('@') &&
    (path.includes('@') || /:[^:\]]*[^\d:\],][^:\]]*$/.test(authority.split(',')[0] ?? ''))
  ) {
    throw new Error(UNREADABLE_URL);
  }

  const query = new URLSearchParams(search);
  const isPooled = query.get('pgbouncer') === 'true';
  for (const name of FOREIGN_PARAMETERS) query.delete(name);
  query.delete('gssencmode', 'disable');
  query.delete('gssencmode', 'prefer');

  if (query.get('sslmode') === 'no-verify') query.set('sslmode', 'require');
  if (!SSL_MODES.includes(query.get('sslmode') ?? 'prefer')) {
    throw new Error(`The sslmode of DATABASE_URL must be one of ${SSL_MODES.join(', ')}.`);
  }
  const isTlsChosen = TLS_PARAMETERS.some((name) => query.has(name)) || process.env.PGSSLMODE || process.env.PGSSL;
  // As psql does.
  if (!isTlsChosen) query.set('sslmode', 'prefer');
  return { url: `${scheme}${authority}${path}?${query}`, isPooled };
}
