// A key set is all that a rotation replaces: five authorities, the key that signs tokens, and the one that encrypts Secrets.

/** The id of a set from before sets had ids. It has no encryption key. */
export const UNNAMED_KEY_SET = 'unnamed';
/**
 * On a control plane's pods: the sets that they accept, first the one that they use.
 * On a pod's credentials: the set that signed them. Absent means UNNAMED_KEY_SET.
 */
export const KEY_SETS = 'tenantplane.io/key-sets';

/** A set's id is the start of its signing key's `kid`, so a token tells which set it is of. */
export function keySetOfKid(kid: string): string {
  return Buffer.from(kid, 'base64url').toString('hex').slice(0, 8);
}

export function keySetsIn(annotations: Record<string, string> | undefined): string {
  return annotations?.[KEY_SETS] ?? UNNAMED_KEY_SET;
}

/** Empty for the unnamed set alone, so that what has run with it since an earlier release stays as it is. */
export function keySetsAnnotation(ids: string[]): Record<string, string> {
  return ids.join() === UNNAMED_KEY_SET ? {} : { [KEY_SETS]: ids.join() };
}
