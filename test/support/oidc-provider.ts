import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { vi } from 'vitest';

const CLIENT = { client_id: 'ci', client_secret: 'not-a-secret' };

/** A key for a provider. `sign` makes by hand what a certified provider would refuse to issue. */
export async function signingKey(alg = 'RS256', kid: string = randomUUID()) {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  return {
    jwk: { ...(await exportJWK(publicKey)), kid, alg },
    privateJwk: { ...(await exportJWK(privateKey)), kid, alg },
    sign(claims: object, header = {}) {
      const now = Math.floor(Date.now() / 1000);
      return new SignJWT({ iat: now, exp: now + 7200, ...claims })
        .setProtectedHeader({ alg, kid, ...header })
        .sign(privateKey);
    },
  };
}

type SigningKey = Awaited<ReturnType<typeof signingKey>>;

/**
 * The certified OpenID Provider `oidc-provider`, on loopback. Clients may register themselves, and
 * get a JWT whose audience is the `resource` that they name. `person` signs in, and consents to
 * everything, without a form.
 */
export async function startOidcProvider({ alg = 'RS256', person = 'alice', claims = {} } = {}) {
  let handle: ReturnType<typeof createHandler>;
  let customClaims: object = claims;
  const server = createServer((request, response) => {
    if (provider.down) return void response.writeHead(503).end();
    if (request.url === '/jwks') provider.keyFetches += 1;
    if (provider.advertisedHost) request.headers.host = provider.advertisedHost;
    void handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const provider = {
    url,
    /** The first one signs. */
    keys: [] as SigningKey[],
    /** Answers 503 while it is set. */
    down: false,
    keyFetches: 0,
    /** Of the endpoints in its discovery document, as behind a proxy that is set up wrongly. */
    advertisedHost: '',

    /** Restarts the provider with these keys. */
    useKeys(...keys: SigningKey[]) {
      provider.keys = keys;
      handle = createHandler(url, keys, person, () => customClaims);
    },

    /** An access token by the client credentials grant. `more` replaces claims, such as `sub`. */
    async token(resource: string, more: object = {}): Promise<string> {
      customClaims = { ...claims, ...more };
      const body = new URLSearchParams({ ...CLIENT, grant_type: 'client_credentials', resource });
      const reply = await (await fetch(`${url}/token`, { method: 'POST', body })).json();
      customClaims = claims;
      if (!reply.access_token) throw new Error(JSON.stringify(reply));
      return reply.access_token;
    },

    /** Follows an authorization request as the person's browser would, and gives the URL that leads back to the client. */
    async signIn(authorizationUrl: string | URL) {
      const cookies = new Map<string, string>();
      let next = new URL(authorizationUrl);
      while (next.origin === url) {
        const cookie = [...cookies.values()].join('; ');
        const response = await fetch(next, { redirect: 'manual', headers: { cookie } });
        for (const header of response.headers.getSetCookie()) cookies.set(header.split('=')[0], header.split(';')[0]);
        const location = response.headers.get('location');
        if (!location) throw new Error(`The sign-in ended with ${response.status}: ${await response.text()}`);
        next = new URL(location, next);
      }
      return next;
    },

    stop: () => server.close().closeAllConnections(),
  };
  provider.useKeys(await signingKey(alg));
  return provider;
}

function createHandler(url: string, keys: SigningKey[], person: string, claims: () => object) {
  const { alg, kid } = keys[0].jwk;
  const lifetimes = ['AccessToken', 'ClientCredentials', 'Grant', 'IdToken', 'Interaction', 'RefreshToken', 'Session'];
  // It warns at each start that it keeps its state in memory.
  const warning = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const provider = new Provider(url, {
    jwks: { keys: keys.map(({ privateJwk }) => privateJwk) },
    cookies: { keys: [randomUUID()] },
    ttl: Object.fromEntries(lifetimes.map((name) => [name, 7200])),
    enabledJWA: { idTokenSigningAlgValues: [alg] },
    clientDefaults: { id_token_signed_response_alg: alg },
    clients: [
      {
        ...CLIENT,
        token_endpoint_auth_method: 'client_secret_post',
        grant_types: ['client_credentials'],
        response_types: [],
      },
    ],
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    formats: { customizers: { jwt: (_context, _token, jwt) => void Object.assign(jwt.payload, claims()) } },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (context, audience) => ({
          audience,
          scope: context.oidc.params.scope ?? '',
          accessTokenFormat: 'jwt',
          jwt: { sign: { alg, kid } },
        }),
      },
    },
  });
  warning.mockRestore();
  const callback = provider.callback();

  return async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return callback(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: person, clientId: params.client_id });
    if (params.scope) grant.addOIDCScope(params.scope);
    if (params.scope && params.resource) grant.addResourceScope(params.resource, params.scope);
    const consent = { grantId: await grant.save() };
    return provider.interactionFinished(request, response, { login: { accountId: person }, consent });
  };
}
