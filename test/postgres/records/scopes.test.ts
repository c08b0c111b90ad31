import { expect, test } from 'vitest';
import { createKey, revokeKey } from '../../../shared/identity/api-keys.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { FIELDS, ok, onEveryDeployment, ROLES, refusal, set, unique } from './support/deployments.ts';

onEveryDeployment(({ url, as, newClass, database }) => {
  test('a request without a valid key is unauthenticated', async () => {
    for (const authorization of [undefined, 'Bearer', 'Basic abc', 'Bearer nope', 'Bearer eyJ.x.y']) {
      const response = await fetch(`${url}/v1/whoami`, { headers: authorization ? { authorization } : {} });
      expect([response.status, (await response.json()).error.code]).toEqual([401, 'UNAUTHENTICATED']);
    }
  });

  test("a revoked key fails at its next request, while its name's other key goes on", async () => {
    const name = unique('rotating');
    const keys = [await createKey(database(), name), await createKey(database(), name)];
    const [old, fresh] = keys.map(({ key }) => httpCaller(url, key));
    expect(ok(await old.get('/v1/whoami'))).toEqual({
      identity: `apikey:${name}`,
      strength: 'shared-secret',
      roles: {},
    });
    await revokeKey(database(), keys[0].id);
    expect(refusal(await old.get('/v1/whoami'))).toBe('401 UNAUTHENTICATED');
    ok(await fresh.get('/v1/whoami'));
  });

  test("scopes are the union of the caller's roles, and a caller with none gets nothing", async () => {
    const who = unique('agent');
    const identities = [`apikey:${who}`];
    const roles = {
      one: { identities, read: ['status'] },
      two: { identities, read: ['fix'], write: ['summary'], claim: ['fix'] },
    };
    const { name, lead } = await newClass({ roles, ttl: { after: '1h' } });
    expect(ok(await as(who).get('/v1/whoami')).roles).toEqual({ [name]: ['one', 'two'] });
    const described = ok(await as(who).get(`/v1/classes/${name}`));
    expect(described).toMatchObject({
      name,
      roles: ['one', 'two'],
      scopes: { read: ['status', 'fix'], write: ['summary'], claim: ['fix'] },
      fields: { status: FIELDS.status, fix: { type: 'task', mode: 'task', lease_seconds: 300 } },
      ttl: { after: '1h', seconds: 3600, on_expire: 'delete' },
    });
    expect(ok(await as(who).get('/v1/classes'))).toEqual({ classes: [described] });
    for (const path of ['', '/records', '/records/a', '/records/a/history']) {
      expect(refusal(await lead.get(path))).toBe('403 FORBIDDEN');
    }
    expect(refusal(await as(who).get('/v1/classes/nope'))).toBe('404 NOT_FOUND');
  });

  test('what a caller may not read appears nowhere', async () => {
    const { lead, viewer, create } = await newClass();
    const { cause } = await create('a', { cause: 'hunter2', findings: 'hunter2' });
    ok(
      await lead.patch('/records/a', {
        ...set('summary', 'x'),
        premises: [{ field: 'cause', version: cause.version }],
      }),
    );
    ok(await lead.patch('/records/a', set('cause', 'hunter2!', { expected_version: cause.version })));
    const allowed = ['', '/records', '/records/a', '/records/a/history'];
    const forbidden = ['/records?where=cause:x', '/records/a?fields=cause', '/records/a/history?field=cause'];
    for (const path of [...allowed, ...forbidden, '/records/a?fields=couse']) {
      const response = await viewer.get(path);
      expect(response.status, path).toBe(allowed.includes(path) ? 200 : forbidden.includes(path) ? 403 : 400);
      expect(response.text, path).not.toMatch(/hunter2|cause|findings|severity/);
    }
  });

  test('a reader can neither create, write nor claim', async () => {
    const { viewer, create } = await newClass();
    await create('a');
    const attempts = [
      viewer.post('/records', { id: 'b' }),
      viewer.patch('/records/a', set('summary', 'x')),
      viewer.post('/records/a/tasks/fix/claim'),
      viewer.post('/records/a/tasks/fix/reopen', { version: 0 }),
      viewer.post('/tasks/fix/claim-next'),
    ];
    for (const response of await Promise.all(attempts)) expect(refusal(response)).toBe('403 FORBIDDEN');
  });

  test('a writer without read scope may expect a version, but name no premise and see no value', async () => {
    const blind = { identities: ['apikey:blind'], write: ['cause'] };
    const { as, create } = await newClass({ roles: { ...ROLES, blind } });
    const { version } = (await create('a', { cause: 'dns' })).cause;
    expect((await as('blind').patch('/records/a', set('cause', 'x'))).error.stale).toEqual([
      { field: 'cause', version },
    ]);
    const write = set('cause', 'x', { expected_version: version });
    const withPremise = { ...write, premises: [{ field: 'cause', version }] };
    expect(refusal(await as('blind').patch('/records/a', withPremise))).toBe('403 FORBIDDEN');
    ok(await as('blind').patch('/records/a', write));
    expect(ok(await as('blind').post('/records', { id: 'b', ...set('cause', 'x') }), 201).fields).toEqual({});
  });

  test("the class's strength floor holds for every change, and a field's own replaces it either way", async () => {
    const { lead, create, edit } = await newClass();
    await create('a');
    await edit({ fields: { ...FIELDS, cause: { ...FIELDS.cause, minIdentityStrength: 'sa-bound' } } });
    expect(refusal(await lead.patch('/records/a', set('cause', 'x')))).toBe('403 IDENTITY_TOO_WEAK');
    ok(await lead.patch('/records/a', set('summary', 'x')));

    const fields = { ...FIELDS, summary: { ...FIELDS.summary, minIdentityStrength: 'shared-secret' } };
    await edit({ fields, minIdentityStrength: 'pod-bound' });
    const changes = [
      lead.post('/records', { id: 'b', ...set('summary', 'x') }),
      lead.patch('/records/a', set('status', 'open')),
      lead.post('/records/a/tasks/fix/claim'),
      lead.post('/tasks/fix/claim-next'),
      lead.put('/records/a/checkpoints/lead', { sections: {} }),
    ];
    for (const response of await Promise.all(changes)) expect(refusal(response)).toBe('403 IDENTITY_TOO_WEAK');
    ok(await lead.patch('/records/a', set('summary', 'y')));
    ok(await lead.get('/records/a'));
  });
});
