import type { Logger } from '../log.ts';
import { quote } from '../records/refusal.ts';
import { createIssuerKeys, type IssuerKeys } from './issuer-keys.ts';
import type { Issuer } from './issuers.ts';
import type { Lookups } from './lookups.ts';
import { verifyOidcToken } from './oidc-token.ts';
import type { Authenticator } from './principal.ts';
import { verifyServiceAccountToken } from './service-account-token.ts';
import { claimedOrigin, unauthenticated } from './signed-token.ts';

/** Judges JSON Web Tokens. `audience` is that of service account tokens. */
export function createTokenVerifier(lookups: Lookups, audience: string, log: Logger): Authenticator {
  const keysByUrl = new Map<string, { registration: string; keys: IssuerKeys }>();

  /** Registering an issuer anew forgets its keys. */
  function keysOf({ url, registration }: Issuer): IssuerKeys {
    const known = keysByUrl.get(url);
    if (known?.registration === registration) return known.keys;
    const keys = createIssuerKeys(url, log);
    keysByUrl.set(url, { registration, keys });
    return keys;
  }

  return async (token) => {
    const origin = claimedOrigin(token);
    const { clusterKeys, issuer } = await lookups.signers(origin);
    // A cluster's verdict is final, or the token of a deleted pod would pass where the cluster is an issuer as well.
    const account = await verifyServiceAccountToken(lookups, token, clusterKeys, audience);
    if (account) return account;
    if (issuer) return verifyOidcToken(token, issuer, keysOf(issuer));
    throw unauthenticated(`No known cluster signed the token, and ${quote(origin.issuer)} is not a registered issuer.`);
  };
}
