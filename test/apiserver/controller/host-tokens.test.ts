import { createPrivateKey, createPublicKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeJwt, decodeProtectedHeader, SignJWT } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { signingKey } from '../../support/oidc-provider.ts';
import type { Server } from './servers.ts';
import { cluster, createNamespace, noCluster, ready, sharedContext, tokenOf, useWorld } from './world.ts';

describe.skipIf(noCluster)('service account tokens, at the gateway', () => {
  const world = useWorld();
  let [gateway, controller]: Server[] = [];
  let ns: string;
  const classFor = (...accounts: string[]) => {
    const identities = accounts.map((account) => `sa:${ns}/${account}`);
    return sharedContext(ns, 'jobs', {
      minIdentityStrength: 'sa-bound',
      fields: { note: { type: 'string', mode: 'soft', minIdentityStrength: 'pod-bound' }, job: { type: 'task' } },
      roles: { agent: { identities, read: ['*'], write: ['note'], claim: ['job'] } },
    });
  };
  beforeAll(async () => {
    [gateway, controller, ns] = await Promise.all([
      world.start('serve'),
      world.startController(),
      createNamespace('tokens'),
    ]);
    const accounts = ['agent', 'unnamed', 'reborn'].map((name) => ({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name },
    }));
    await cluster.apply([...accounts, classFor('agent', 'reborn')], '-n', ns);
    await ready(ns, 'jobs');
  });

  async function standing(token: string) {
    const { body } = await gateway.get('/v1/whoami', token);
    return body.strength ?? body.error.code;
  }
  const becomes = (token: string, expected: string) =>
    eventually(async () => expect(await standing(token)).toBe(expected));
  const deletePod = (name: string, ...flags: string[]) =>
    cluster.kubectl('delete', 'pod', name, '-n', ns, '--wait=false', ...flags);
  async function podToken(name: string, serviceAccountName = 'agent', more = {}) {
    const spec = { serviceAccountName, containers: [{ name: 'main', image: 'localhost/none' }], ...more };
    await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace: ns }, spec });
    return tokenOf(ns, serviceAccountName, name);
  }

  test("are pod-bound for a named account's live pod, and sa-bound otherwise", async () => {
    const [bound, loose, unnamed] = await Promise.all([
      podToken('named'),
      tokenOf(ns, 'agent'),
      podToken('other', 'unnamed'),
    ]);
    await Promise.all([becomes(bound, 'pod-bound'), becomes(loose, 'sa-bound'), becomes(unnamed, 'sa-bound')]);
    expect((await gateway.get('/v1/whoami', bound)).body).toMatchObject({
      identity: `sa:${ns}/agent`,
      roles: { jobs: ['agent'] },
    });

    const writes = [{ field: 'note', value: 'mine' }];
    const create = (token: string) => gateway.call('POST', '/v1/classes/jobs/records', token, { id: 'floor', writes });
    expect((await create(loose)).body.error.code).toBe('IDENTITY_TOO_WEAK');
    expect((await create(bound)).status).toBe(201);

    await cluster.apply(classFor('*'));
    await becomes(unnamed, 'pod-bound');
  });

  test('are refused for another audience, issuer or algorithm, when expired, and when altered', async () => {
    const genuine = await tokenOf(ns, 'agent');
    await becomes(genuine, 'sa-bound');
    const [header, claims] = [decodeProtectedHeader(genuine), decodeJwt(genuine)];
    const [head, body, signature] = genuine.split('.');
    const part = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');
    // The API server issues nothing that lasts under ten minutes, so these are signed with the test cluster's own key.
    const clusterKey = createPrivateKey(readFileSync(join(cluster.dir, 'cluster/pki/sa.key')));
    const resigned = (change: object) =>
      new SignJWT({ ...claims, ...change }).setProtectedHeader(header).sign(clusterKey);
    const publicKey = Buffer.from(createPublicKey(clusterKey).export({ type: 'spki', format: 'pem' }));
    expect(await standing(await resigned({ jti: 'control' }))).toBe('sa-bound');

    const refused = {
      "the API server's audience": await cluster.kubectl('create', 'token', 'agent', '-n', ns),
      'another issuer': await resigned({ iss: 'https://elsewhere.example' }),
      expired: await resigned({ exp: Math.floor(Date.now() / 1000) - 1 }),
      'no expiry': await resigned({ exp: undefined }),
      'alg none': `${part({ ...header, alg: 'none' })}.${body}.`,
      'no signature': `${head}.${body}.`,
      'the public key as a secret': await new SignJWT(claims)
        .setProtectedHeader({ ...header, alg: 'HS256' })
        .sign(publicKey),
      "another cluster's key": await (await signingKey('RS256')).sign(claims, { kid: header.kid }),
      altered: `${head}.${part({ ...claims, exp: claims.exp + 1 })}.${signature}`,
    };
    for (const [why, token] of Object.entries(refused)) expect(await standing(token), why).toBe('UNAUTHENTICATED');
  });

  test('are refused once their pod is deleted, although another takes its name, or has finished', async () => {
    const [deleted, finished] = await Promise.all([podToken('doomed'), podToken('brief')]);
    await Promise.all([becomes(deleted, 'pod-bound'), becomes(finished, 'pod-bound')]);
    await deletePod('doomed');
    await becomes(await podToken('doomed'), 'pod-bound');
    expect(await standing(deleted)).toBe('UNAUTHENTICATED');
    await cluster.kubectl(
      'patch',
      'pod/brief',
      '-n',
      ns,
      '--subresource=status',
      '-p={"status":{"phase":"Succeeded"}}',
    );
    await becomes(finished, 'UNAUTHENTICATED');
  });

  test("last through their pod's grace period, and no longer, even if its node never confirms the end", async () => {
    const token = await podToken('draining', 'agent', { nodeName: 'lost' });
    await deletePod('draining', '--grace-period=600');
    await becomes(await podToken('witness'), 'pod-bound');
    expect(await standing(token)).toBe('pod-bound');
    await deletePod('draining', '--grace-period=1');
    await becomes(token, 'UNAUTHENTICATED');
    expect((await cluster.get('pod', 'draining', '-n', ns)).metadata.deletionTimestamp).toBeDefined();
  });

  test('are refused once their account has been deleted and created again', async () => {
    const old = await tokenOf(ns, 'reborn');
    await becomes(old, 'sa-bound');
    await cluster.kubectl('delete', 'serviceaccount', 'reborn', '-n', ns, '--wait=false');
    await cluster.kubectl('create', 'serviceaccount', 'reborn', '-n', ns);
    await becomes(await tokenOf(ns, 'reborn'), 'sa-bound');
    expect(await standing(old)).toBe('UNAUTHENTICATED');
  });

  test('without a controller are to be retried if new, and weaken after five minutes but keep their leases', async () => {
    const [holder, dying] = await Promise.all([podToken('holder'), podToken('dying')]);
    await Promise.all([becomes(holder, 'pod-bound'), becomes(dying, 'pod-bound')]);
    const task = (action: string, body: object) =>
      gateway.call('POST', `/v1/classes/jobs/records/held/tasks/job/${action}`, holder, body);
    await gateway.call('POST', '/v1/classes/jobs/records', holder, { id: 'held' });
    const { version, owner } = (await task('claim', {})).body;
    await controller.stop();

    const [newcomer, unseen] = await Promise.all([podToken('newcomer'), podToken('unseen')]);
    await Promise.all([deletePod('unseen'), deletePod('dying')]);
    const early = await gateway.get('/v1/whoami', newcomer);
    expect([early.status, early.headers.has('retry-after')]).toEqual([503, true]);
    await world.database`update slateplane.clusters set reported_at = now() - interval '301 seconds'`;
    expect(await standing(holder)).toBe('sa-bound');
    expect((await task('renew', { version })).body).toMatchObject({ owner, version });

    controller = await world.startController();
    await becomes(newcomer, 'pod-bound');
    expect([await standing(holder), await standing(dying)]).toEqual(['pod-bound', 'UNAUTHENTICATED']);
    await becomes(unseen, 'UNAUTHENTICATED');
  });

  test('are published again after the database has lost them', async () => {
    const token = await podToken('restored');
    await becomes(token, 'pod-bound');
    await world.database.begin(async (sql) => {
      await sql`update slateplane.clusters set revision = 'of a backup'`;
      await sql`delete from slateplane.cluster_objects`;
    });
    await becomes(token, 'pod-bound');
  });
});
