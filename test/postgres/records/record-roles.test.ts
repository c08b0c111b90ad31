import { expect, test } from 'vitest';
import { sweep } from '../../../shared/store/upkeep/sweep.ts';
import { allIds, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

const text = (more = {}) => ({ type: 'string', mode: 'soft', ...more });
const FIELDS = {
  customer: text({ immutable: true }),
  region: text({ immutable: true }),
  topic: text({ search: true, index: true }),
  report: text({ search: true, index: true }),
  needs: { type: 'array', mode: 'soft' },
  fix: { type: 'task', dependsOn: 'needs', groupBy: 'region' },
};
const ALL = { read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true };
const CUSTOMER = { identities: ['apikey:customers/*'], records: { customer: '$name' }, ...ALL };
const ROLES = { lead: { identities: ['apikey:lead'], ...ALL }, customer: CUSTOMER };
const writesOf = (values) => Object.entries(values).map(([field, value]) => ({ field, value }));
const told = ({ events }) => events.map(({ id, action, field }) => [id, action, field ?? []].flat().join(' '));

onEveryDeployment(({ newClass, database }) => {
  /** With the record "own" of the customer acme, and "other" of another. */
  async function twoCustomers(spec = {}) {
    const made = await newClass({ fields: FIELDS, roles: ROLES, ...spec });
    await made.create('other', { customer: 'zeta', region: 'eu', topic: 'apple', report: 'pear' });
    await made.create('own', { customer: 'acme', region: 'us', topic: 'apple', report: 'pear' });
    return { ...made, acme: made.as('customers/acme') };
  }

  test('a customer finds, follows, counts and claims its own records, and another is missing', async () => {
    const { acme, lead } = await twoCustomers();
    expect(ok(await acme.get('')).records).toEqual({ customer: { customer: ['acme'] } });
    expect(ok(await lead.get('')).records).toBeUndefined();
    for (const query of ['', 'order_by=@created', 'order_by=-@updated', 'order_by=topic', 'search=apple']) {
      expect(ok(await acme.get(`/records?${query}&limit=1`))).toMatchObject({
        records: [{ id: 'own' }],
        next_cursor: null,
      });
    }
    expect(new Set(ok(await acme.get('/history')).events.map(({ id }) => id))).toEqual(new Set(['own']));
    const newest = ok(await acme.get('/history?order=newest&limit=2'));
    const earlier = ok(await acme.get(`/history?order=newest&before=${newest.next_before}`));
    expect([...newest.events, ...earlier.events].reverse()).toEqual(ok(await acme.get('/history')).events);
    expect(earlier.next_before).toBeUndefined();
    expect(ok(await acme.get('/tasks/fix?by=group'))).toMatchObject({
      counts: { ready: 1 },
      claimable: 1,
      groups: [{ group: 'us', counts: { ready: 1 } }],
    });
    const attempts = (id) => [
      acme.get(`/records/${id}`),
      acme.get(`/records/${id}/history`),
      acme.patch(`/records/${id}`, set('topic', 'x', { expected_version: 0 })),
      acme.post(`/records/${id}/tasks/fix/claim`, {}),
      acme.post(`/records/${id}/tasks/fix/cancel`, {}),
      acme.send('DELETE', `/records/${id}`),
    ];
    const texts = async (id) => (await Promise.all(attempts(id))).map((one) => one.text.replace(id, 'ID'));
    expect(await texts('other')).toEqual(await texts('none'));
    expect(ok(await acme.post('/tasks/fix/claim-next', { limit: 5 })).claims).toMatchObject([{ id: 'own' }]);
    expect(ok(await acme.post('/tasks/fix/claim-next', { limit: 5 }))).toEqual({ claims: [] });
    expect(refusal(await acme.post('/tasks/fix/pause', {}))).toBe('403 FORBIDDEN');
    ok(await lead.post('/tasks/fix/pause', {}));
    expect(ok(await acme.post('/tasks/fix/claim-next', { limit: 5 }))).toEqual({ claims: [] });
  });

  test('a limited role creates only its own records, and the one possible value is filled in', async () => {
    const regional = (region) => ({ identities: ['apikey:roving'], records: { region }, read: ['*'], write: ['*'] });
    const customer = { ...CUSTOMER, write: ['topic'] };
    const { acme, as } = await twoCustomers({ roles: { ...ROLES, customer, eu: regional('eu'), us: regional('us') } });
    expect(ok(await acme.post('/records', { id: 'a', ...set('topic', 't') }), 201).fields.customer.value).toBe('acme');
    expect(refusal(await acme.post('/records', { id: 'b', ...set('customer', 'zeta') }))).toBe('403 FORBIDDEN');
    expect(refusal(await acme.post('/records', { id: 'other' }))).toBe('409 ALREADY_EXISTS');
    const roving = as('roving');
    expect((await roving.post('/records', { id: 'b' })).error.message).toContain('would do for "region"');
    expect(refusal(await roving.post('/records', { id: 'b', ...set('region', 'asia') }))).toBe('403 FORBIDDEN');
    ok(await roving.post('/records', { id: 'b', ...set('region', 'eu') }), 201);
    expect(await allIds(roving, '')).toEqual(['b', 'other', 'own']);
    expect(ok(await roving.post('/batch', { calls: [{ operation: 'get_record', id: 'a' }] })).results).toMatchObject([
      { error: { code: 'NOT_FOUND' } },
    ]);
  });

  test('scopes are the union of the roles that hold on each record', async () => {
    const everyone = { identities: ['apikey:customers/*'], read: ['topic', 'fix'], write: ['topic'], manage: ['fix'] };
    const { acme } = await twoCustomers({ roles: { ...ROLES, everyone } });
    const names = ({ fields }) => Object.keys(fields);
    expect(names(ok(await acme.get('/records/other')))).toEqual(['topic', 'fix']);
    expect(ok(await acme.get('/records')).records.map(names)).toEqual([['topic', 'fix'], Object.keys(FIELDS)]);
    expect(refusal(await acme.get('/records/other?fields=report'))).toBe('403 FORBIDDEN');
    expect(refusal(await acme.patch('/records/other', set('report', 'x')))).toBe('403 FORBIDDEN');
    expect(refusal(await acme.send('DELETE', '/records/other'))).toBe('403 FORBIDDEN');
    const calls = ['other', 'own'].map((id) => ({ operation: 'write', id, ...set('topic', 'plum') }));
    for (const atomic of [true, false]) {
      expect(ok(await acme.post('/batch', { calls, atomic })).results).toMatchObject([{ ok: {} }, { ok: {} }]);
    }
    expect(await allIds(acme, 'search=plum')).toEqual(['own', 'other']);
    for (const query of ['search=pear', 'where=report:pear', 'order_by=report']) {
      expect(await allIds(acme, query)).toEqual(['own']);
    }
    const events = told(ok(await acme.get('/history')));
    expect([events.includes('own write report'), events.includes('other write report')]).toEqual([true, false]);
    expect(ok(await acme.get('/tasks/fix')).counts.ready).toBe(2);
    expect(ok(await acme.post('/tasks/fix/claim-next', { limit: 5 })).claims).toMatchObject([{ id: 'own' }]);
    ok(await acme.post('/tasks/fix/pause', {}));
    expect(names(ok(await acme.post('/records', { id: 'a' }), 201))).toEqual(['topic', 'fix']);
    expect(ok(await acme.post('/records', { id: 'b', ...set('report', 'r') }), 201).fields.customer.value).toBe('acme');
  });

  test('a dependency must be in sight, and one that is not looks missing', async () => {
    const { acme, lead, create } = await twoCustomers();
    const dependOn = async (id) => (await acme.patch('/records/own', set('needs', [id]))).text.replace(id, 'ID');
    expect(await dependOn('other')).toEqual(await dependOn('none'));
    expect(await dependOn('none')).toContain('INVALID_VALUE');
    const calls = [{ id: 'a' }, { id: 'b', ...set('needs', ['a']) }].map((one) => ({
      operation: 'create_record',
      ...one,
    }));
    expect(ok(await acme.post('/batch', { calls })).results).toMatchObject([{ ok: {} }, { ok: {} }]);

    await create('c', { customer: 'acme', needs: ['other', 'a'] });
    const waiting_for = [
      { id: 'other', state: 'missing' },
      { id: 'a', state: 'ready' },
    ];
    expect(ok(await acme.get('/records/c')).fields.fix.waiting_for).toEqual(waiting_for);
    expect((await acme.post('/records/c/tasks/fix/claim', {})).error.waiting_for).toEqual(waiting_for);
    ok(await lead.patch('/records/other', set('needs', ['own'])));
    expect((await acme.patch('/records/own', set('needs', ['c']))).error.message).toMatch(/circle of dependencies\. /);
  });

  test('the feed tells of its own records that go, and the archive has only those', async () => {
    const { acme, lead, create, expire } = await twoCustomers({ ttl: { after: '1h', onExpire: 'archive' } });
    const { history_cursor: cursor } = ok(await acme.get('/records'));
    await expire('own');
    await expire('other');
    expect(await allIds(acme, 'archived=true')).toEqual(['own']);
    // The same id again, for another customer.
    await create('own', { customer: 'zeta' });
    await expire('own');
    await create('brief', { customer: 'acme' });
    ok(await lead.send('DELETE', '/records/brief'), 204);
    await sweep(database());
    expect(told(ok(await acme.get(`/history?cursor=${cursor}`)))).toEqual(['own expire', 'brief delete']);
    expect(await allIds(acme, 'archived=true')).toEqual(['own']);
    expect(ok(await acme.get('/records/own?archived=true')).fields.customer.value).toBe('acme');
    expect(refusal(await acme.send('DELETE', '/records/other?archived=true'))).toBe('404 NOT_FOUND');
    ok(await acme.send('DELETE', '/records/own?archived=true'), 204);
    expect(ok(await lead.get('/records/own?archived=true')).fields.customer.value).toBe('zeta');
  });

  test("children are their parent's customer's, and neither shows where it is out of sight", async () => {
    const reporter = { ...CUSTOMER, records: { region: 'asia' }, write: ['report'] };
    const roles = { ...ROLES, customer: { ...CUSTOMER, write: ['needs'] }, reporter };
    const { acme, lead, name, create } = await twoCustomers({ roles });
    async function spawn(caller, id: string, children: object) {
      const { version } = ok(await caller.post(`/records/${id}/tasks/fix/claim`, {}));
      const all = Object.entries(children).map(([id, values]) => ({ class: name, id, writes: writesOf(values) }));
      return caller.post(`/records/${id}/tasks/fix/children`, { version, name: 'parts', children: all });
    }
    ok(await spawn(acme, 'own', { a: { needs: ['b'] }, b: {} }), 201);
    expect(ok(await acme.get('/records/a'))).toMatchObject({
      parent: { id: 'own' },
      fields: { customer: { value: 'acme' } },
    });
    expect(refusal(await spawn(acme, 'b', { c: { needs: ['other'] } }))).toBe('400 INVALID_VALUE');
    await create('x', { customer: 'acme', region: 'eu' });
    expect(refusal(await spawn(acme, 'x', { c: { report: 'only in asia' } }))).toBe('403 FORBIDDEN');

    await create('hidden');
    ok(await spawn(lead, 'hidden', { d: { customer: 'acme' } }), 201);
    expect(ok(await acme.get('/records/d')).parent).toBeUndefined();

    const parents = await newClass({
      fields: { fix: { type: 'task' } },
      roles: { ...ROLES, customer: { identities: CUSTOMER.identities, read: ['fix'] } },
    });
    await parents.create('all');
    ok(
      await spawn(parents.lead, 'all', { e: { customer: 'zeta' }, f: { customer: 'acme' }, g: { customer: 'zeta' } }),
      201,
    );
    const listed = async (who) => ok(await parents.as(who).get('/records/all/tasks/fix/children?limit=1'));
    expect(await listed('customers/acme')).toMatchObject({ children: [{ id: 'f' }], next_cursor: null });
    const overview = (query) =>
      parents.as('customers/acme').get(`/records/all/tasks/fix/children?overview=true${query}`);
    expect(ok(await overview('&state=ready'))).toMatchObject({ children: [{ id: 'f' }], next_cursor: null });
    ok(await lead.send('DELETE', '/records/e'), 204);
    expect(ok(await overview('')).counts).toEqual({ ready: 1 });
    expect(await listed('customers/acme')).toMatchObject({ children: [{ id: 'f' }], next_cursor: null });
  });

  test('calls that wait together each get their own', async () => {
    const { as, lead, acme } = await twoCustomers();
    const { history_cursor: cursor } = ok(await acme.get('/records'));
    const customers = ['one', 'two'];
    const waits = customers.map(async (name) => {
      const caller = as(`customers/${name}`);
      const [feed, claim] = await Promise.all([
        caller.get(`/history?cursor=${cursor}&wait=25`),
        caller.post('/tasks/fix/claim-next', { wait: 25 }),
      ]);
      return [...new Set([...ok(feed).events, ok(claim)].map(({ id }) => id))];
    });
    const calls = customers.map((id) => ({ operation: 'create_record', id, writes: writesOf({ customer: id }) }));
    ok(await lead.post('/batch', { calls: calls.toReversed() }));
    expect(await Promise.all(waits)).toEqual([['one'], ['two']]);
  });

  test('an edit that limits a role counts at once, also for a retry', async () => {
    const { records, ...unlimited } = CUSTOMER;
    const { acme, name, edit } = await twoCustomers({ roles: { ...ROLES, customer: unlimited } });
    const claim = () => acme.post('/tasks/fix/claim-next', { fields: ['report'] }, { 'idempotency-key': name });
    expect(ok(await claim()).id).toBe('other');
    await edit({ roles: ROLES });
    expect(await allIds(acme, '')).toEqual(['own']);
    expect(refusal(await claim())).toBe('409 LEASE_LOST');
  });
});
