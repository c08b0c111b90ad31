import { createHash } from 'node:crypto';

const SEPARATOR = '-x-';
const MAX_LENGTH = 63;
const HASH_LENGTH = 16;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const ENDS_LIKE_A_HASH = new RegExp(`-[0-9a-f]{${HASH_LENGTH}}$`);

export interface TenantObjectName {
  tenant: string;
  namespace: string;
  name: string;
}

/**
 * The name that a tenant's object has on the host: always a DNS label, and never another object's.
 * `kind` matters only for a Service, whose name must start with a letter.
 */
export function hostName({ tenant, namespace, name }: TenantObjectName, kind?: string): string {
  const joined = [name, namespace, tenant].join(SEPARATOR);
  const startsWell = (text: string) => (kind === 'Service' ? /^[a-z]/ : /^[a-z0-9]/).test(text);
  // A plain name that ended like a hashed one could be chosen to equal it.
  const isPlain =
    joined.length <= MAX_LENGTH &&
    DNS_LABEL.test(joined) &&
    startsWell(joined) &&
    splitsOneWay(joined) &&
    !ENDS_LIKE_A_HASH.test(joined);
  if (isPlain) return joined;

  const hash = createHash('sha256')
    .update(JSON.stringify([name, namespace, tenant]))
    .digest('hex');
  const readable = joined.toLowerCase().replace(/[^a-z0-9]/g, '-');
  const prefix = (startsWell(readable) ? readable : `x${readable}`).slice(0, MAX_LENGTH - HASH_LENGTH - 1);
  return `${prefix.replace(/-+$/, '')}-${hash.slice(0, HASH_LENGTH)}`;
}

/** Separators can overlap, as in `a-x-x-b`, so they are counted with a lookahead. */
function splitsOneWay(joined: string): boolean {
  return joined.match(/-(?=x-)/g)?.length === 2;
}
