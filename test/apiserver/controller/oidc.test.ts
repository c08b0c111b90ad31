import fc from 'fast-check';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { addIssuer, listIssuers } from '../../../shared/identity/issuers.ts';
import { createTokenVerifier, type TokenVerifier } from '../../../shared/identity/token-verifier.ts';
import { createLogger } from '../../../shared/log.ts';
import { signingKey, startIssuer } from './stand-in-issuer.ts';
import { noCluster, unique, useWorld } from './world.ts';

describe.skipIf(noCluster)('tokens of an OIDC issuer', () => {
  const world = useWorld();
  let verify: TokenVerifier;
  beforeAll(() => {
    verify = createTokenVerifier({ database: world.database, log: createLogger({ level: 'silent' }) });
  });
  afterEach(() => void vi.useRealTimers());

  const outcome = (token: string) =>
    verify(token).then(
      ({ strength }) => strength,
      (error) => error.code,
    );
  function passMinutes(minutes: number) {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 });
  }
  async function registered() {
    const issuer = await startIssuer();
    const name = unique('corp');
    await addIssuer(world.database, { name, url: issuer.url, audience: 'agents' });
    const claims = { iss: issuer.url, aud: 'agents', sub: 'alice' };
    return { issuer, name, claims, token: (more = {}) => issuer.keys[0].sign({ ...claims, ...more }) };
  }

  test.each(['RS256', 'PS384', 'ES512', 'EdDSA'])('signed with %s, name their subject, escaped', async (alg) => {
    const { issuer, name, token } = await registered();
    issuer.keys = [await signingKey(alg)];
    expect(await verify(await token({ sub: 'repo:org/app:100%2F', aud: ['other', 'agents'] }))).toMatchObject({
      identity: `oidc:${name}/repo:org%2Fapp:100%252F`,
      strength: 'issuer-declared',
    });
  });

  test('are refused for each wrong claim, with the cause', async () => {
    const { token } = await registered();
    const now = Math.floor(Date.now() / 1000);
    const cases: [object, string][] = [
      [{ aud: 'slateplane' }, 'another audience'],
      [{ aud: undefined }, 'another audience'],
      [{ exp: now - 1 }, 'expired'],
      [{ exp: undefined }, '"exp"'],
      [{ nbf: now + 3600 }, 'not valid yet'],
      [{ iss: 'https://elsewhere.example' }, 'not a registered issuer'],
      [{ iss: 'a\0b' }, 'no issuer'],
      [{ sub: undefined }, 'subject'],
      [{ sub: 'a\0b' }, 'subject'],
      [{ sub: 'a\ud800' }, 'subject'],
      [{ padding: 'x'.repeat(20_000) }, 'longer than'],
    ];
    for (const [claims, cause] of cases) {
      const refusal = { code: 'UNAUTHENTICATED', message: expect.stringContaining(cause) };
      await expect(verify(await token(claims))).rejects.toMatchObject(refusal);
    }
  });

  test("are refused if another issuer's key signed them, or one that they bring along", async () => {
    const [one, other] = [await registered(), await registered()];
    const [key] = other.issuer.keys;
    const header = { kid: one.issuer.keys[0].jwk.kid, jwk: key.jwk, jku: `${other.issuer.url}/keys` };
    expect(await outcome(await key.sign(one.claims, header))).toBe('UNAUTHENTICATED');
  });

  test('follow a rotation: a new key works at once, and a withdrawn one not after five minutes', async () => {
    const { issuer, token } = await registered();
    const first = await token();
    expect(await outcome(first)).toBe('issuer-declared');
    issuer.keys.unshift(await signingKey());
    const second = await token();
    expect([await outcome(second), await outcome(first)]).toEqual(['issuer-declared', 'issuer-declared']);
    issuer.keys.pop();
    passMinutes(5);
    expect([await outcome(first), await outcome(second)]).toEqual(['UNAUTHENTICATED', 'issuer-declared']);
  });

  test('need no key id', async () => {
    const { issuer, token } = await registered();
    issuer.keys.push(await signingKey());
    for (const { jwk } of issuer.keys) jwk.kid = undefined;
    expect(await outcome(await token())).toBe('issuer-declared');
  });

  test('outlast an outage of their issuer by an hour, and are then to be retried', async () => {
    const { issuer, claims, token } = await registered();
    const known = await token();
    await verify(known);
    issuer.down = true;
    passMinutes(50);
    expect(await outcome(known)).toBe('issuer-declared');
    expect(await outcome(await (await signingKey()).sign(claims))).toBe('UNAVAILABLE');
    passMinutes(11);
    expect(await outcome(known)).toBe('UNAVAILABLE');
    issuer.down = false;
    expect(await outcome(known)).toBe('issuer-declared');
  });

  test('with unknown keys cost the issuer one request a second at most', async () => {
    const { issuer, claims } = await registered();
    const stranger = await (await signingKey()).sign(claims);
    const [before, started] = [issuer.fetches, Date.now()];
    for (let round = 0; round < 2; round += 1) {
      const outcomes = await Promise.all(Array.from({ length: 30 }, () => outcome(stranger)));
      expect(new Set(outcomes)).toEqual(new Set(['UNAUTHENTICATED']));
    }
    expect(issuer.fetches - before).toBeLessThanOrEqual(1 + (Date.now() - started + 50) / 1000);
  });

  test('that are malformed in any way are UNAUTHENTICATED, and never an error', async () => {
    const part = (value: unknown) => Buffer.from(JSON.stringify(value)).toString('base64url');
    const odd = fc.oneof(fc.jsonValue(), fc.string({ unit: 'binary' }));
    const header = fc.oneof(odd, fc.record({ alg: fc.oneof(fc.constant('RS256'), odd), kid: odd }));
    const payload = fc.oneof(odd, fc.record({ iss: odd }));
    const tokens = fc.oneof(
      fc.string(),
      fc.tuple(header, payload, odd).map((parts) => parts.map(part).join('.')),
    );
    const property = fc.asyncProperty(tokens, async (token) => (await outcome(token)) === 'UNAUTHENTICATED');
    await fc.assert(property, { seed: 3, numRuns: 500 });
  });

  test('come only from an issuer that was registered soundly', async () => {
    const { issuer, name } = await registered();
    const add = (change: object) => addIssuer(world.database, { name, url: issuer.url, audience: 'agents', ...change });
    const before = await listIssuers(world.database);
    expect(await add({})).toEqual({});
    await expect(add({ audience: 'others' })).rejects.toThrow('remove that issuer first');
    await expect(add({ name: 'second' })).rejects.toThrow(name);
    await expect(add({ name: 'a/b' })).rejects.toThrow('The name');
    await expect(add({ audience: '' })).rejects.toThrow('audience');
    await expect(add({ url: 'http://login.invalid' })).rejects.toThrow('HTTPS');
    await expect(add({ url: issuer.url.replace('//', '//me:secret@') })).rejects.toThrow('no password');
    await expect(add({ name: 'slash', url: `${issuer.url}/` })).rejects.toThrow(`calls itself "${issuer.url}"`);
    expect(await listIssuers(world.database)).toEqual(before);

    issuer.discovery = { jwks_uri: 'http://keys.invalid/keys' };
    expect((await add({})).warning).toContain('not HTTPS');
    issuer.down = true;
    expect((await add({})).warning).toContain('answered 503');
  });
});
