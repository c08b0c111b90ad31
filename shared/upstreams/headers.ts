import type { Upstream } from './upstream.ts';

/** These frame a message or belong to one connection, so each side of the relay has its own. */
const TRANSPORT =
  /^(host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-length|(content|accept)-encoding|proxy-.*)$/;
/**
 * A list of what may pass, since any header could mean something to some server: another method, path or account, or
 * a range that cuts an echoed secret in two.
 */
const USUAL = /^(accept|accept-language|content-type|user-agent|traceparent|[a-z0-9-]+-version)$/;
/** These would lead the caller elsewhere, or speak for the gateway's own origin. */
const NOT_RETURNED =
  /^(location|content-location|refresh|alt-svc|set-cookie|www-authenticate|strict-transport-security|clear-site-data|cache-control|date|access-control-.*)$/;

export function isTransportHeader(name: string): boolean {
  return TRANSPORT.test(name);
}

/** Whether a header of the upstream's reply goes to the caller. */
export function isReturned(name: string): boolean {
  return !TRANSPORT.test(name) && !NOT_RETURNED.test(name);
}

export interface OutgoingHeaders {
  headers: Record<string, string>;
  /** Those that the headers hold. */
  secrets: string[];
}

/** The headers of a call that goes out. `given` are the caller's, with names in lower case. */
export async function outgoingHeaders(
  upstream: Upstream,
  given: Record<string, string>,
  leaseToken?: string,
): Promise<OutgoingHeaders> {
  const passes = ([name, value]: [string, string]): boolean =>
    (USUAL.test(name) || upstream.passHeaders.includes(name)) &&
    !TRANSPORT.test(name) &&
    !(leaseToken && value.includes(leaseToken));
  const headers = Object.fromEntries(Object.entries(given).filter(passes));
  const secrets: string[] = [];
  for (const header of upstream.headers) {
    if ('value' in header) {
      headers[header.name] = header.value;
      continue;
    }
    const secret = await header.secret();
    secrets.push(secret);
    headers[header.name] = header.prefix + secret;
  }
  return { headers, secrets };
}
