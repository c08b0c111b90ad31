import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { onTestFinished } from 'vitest';

export async function signingKey(alg = 'ES256') {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  const jwk = { ...(await exportJWK(publicKey)), kid: randomUUID() as string | undefined, alg };
  const sign = (claims: object, header = {}) => {
    const now = Math.floor(Date.now() / 1000);
    return new SignJWT({ iat: now, exp: now + 7200, ...claims })
      .setProtectedHeader({ alg, kid: jwk.kid, ...header })
      .sign(privateKey);
  };
  return { jwk, sign };
}

/** A stand-in for an OpenID Connect provider, on loopback, for one test. */
export async function startIssuer() {
  const issuer = { url: '', keys: [await signingKey()], down: false, fetches: 0, discovery: {} };
  const server = createServer((request, response) => {
    if (issuer.down) return void response.writeHead(503).end();
    if (request.url === '/keys') issuer.fetches += 1;
    const documents = {
      '/.well-known/openid-configuration': { issuer: issuer.url, jwks_uri: `${issuer.url}/keys`, ...issuer.discovery },
      '/keys': { keys: issuer.keys.map(({ jwk }) => jwk) },
    };
    response.end(JSON.stringify(documents[request.url]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  issuer.url = `http://127.0.0.1:${server.address().port}`;
  return issuer;
}
