import { decodeJwt, decodeProtectedHeader, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { quote, Refusal } from '../records/refusal.ts';
import type { Origin } from './lookups.ts';

const LONGEST_TOKEN = 16_384;
/** Asymmetric only: with HMAC, a published key would be the secret. */
const ALGORITHMS = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519'.split(' ');
/** An issuer's clock may run this far ahead. Expiry gets no such allowance. */
const CLOCK_SKEW_SECONDS = 60;
const PRINTABLE = /^[\x20-\x7e]+$/;

export type VerifiedClaims = JWTPayload & { exp: number };

export interface Expected {
  issuer: string;
  /** Any one will do. */
  audiences: string[];
  /** Whether `client_id` stands in for an `aud` that is missing. */
  acceptClientId?: boolean;
}

export function unauthenticated(message: string): Refusal {
  return new Refusal('UNAUTHENTICATED', message);
}

/** Good for finding the key to check the token with, and for nothing else. */
export function claimedOrigin(token: string): Origin {
  if (token.length > LONGEST_TOKEN) throw unauthenticated(`The token is longer than ${LONGEST_TOKEN} characters.`);
  const { alg, kid, iss } = decode(token);
  if (typeof alg !== 'string' || !ALGORITHMS.includes(alg)) {
    throw unauthenticated(`The token must be signed with one of ${ALGORITHMS.join(', ')}.`);
  }
  if (typeof iss !== 'string' || !PRINTABLE.test(iss)) throw unauthenticated('The token names no issuer.');
  return { issuer: iss, kid: typeof kid === 'string' && PRINTABLE.test(kid) ? kid : undefined };
}

function decode(token: string): Record<'alg' | 'kid' | 'iss', unknown> {
  try {
    const { alg, kid } = decodeProtectedHeader(token);
    return { alg, kid, iss: decodeJwt(token).iss };
  } catch {
    throw unauthenticated('The token is neither an API key nor a JSON Web Token.');
  }
}

/** Undefined if none of these keys signed the token. If one did and a claim is wrong, it throws a Refusal. */
export async function verifySigned(
  token: string,
  keys: JWTVerifyGetKey,
  expected: Expected,
): Promise<VerifiedClaims | undefined> {
  const rules = {
    issuer: expected.issuer,
    algorithms: ALGORITHMS,
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_SKEW_SECONDS,
  };
  const expired = 'The token has expired. Get a new one; a projected token file is renewed in place, so read it again.';
  let claims: VerifiedClaims;
  try {
    claims = (await jwtVerify<VerifiedClaims>(token, keys, rules)).payload;
  } catch (error) {
    if (error instanceof errors.JWTExpired) throw unauthenticated(expired);
    if (error instanceof errors.JWTClaimValidationFailed) throw unauthenticated(claimAdvice(error.claim));
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return undefined;
    for await (const key of error) {
      const verified = await verifySigned(token, () => key, expected);
      if (verified) return verified;
    }
    return undefined;
  }
  if (claims.exp * 1000 <= Date.now()) throw unauthenticated(expired);
  checkAudience(claims, expected);
  return claims;
}

function checkAudience({ aud, client_id: clientId }: VerifiedClaims, { audiences, acceptClientId }: Expected): void {
  // A token that names an audience was issued for that one, whichever client asked for it.
  const named = [aud === undefined && acceptClientId ? clientId : aud].flat();
  if (audiences.some((audience) => named.includes(audience))) return;
  const advice =
    aud === undefined && clientId !== undefined && !acceptClientId
      ? 'It has only a "client_id", which counts if its issuer is registered with --accept-client-id.'
      : `Ask for one with the audience ${audiences.map(quote).join(' or ')}.`;
  throw unauthenticated(`The token is for another audience. ${advice}`);
}

function claimAdvice(claim: string): string {
  if (claim === 'iss') return 'The token names another issuer than the one that its key belongs to.';
  if (claim === 'nbf') return "The token is not valid yet. Check the issuer's clock.";
  return `The token's ${quote(claim)} claim is missing or invalid.`;
}
