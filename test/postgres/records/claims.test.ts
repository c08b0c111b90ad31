import { expect, test } from 'vitest';
import { FIELDS, lapse, ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

const FIX = '/records/a/tasks/fix';
const fenced = (version: number) => ({ ...set('summary', 'x'), premises: [{ field: 'fix', version }] });

onEveryDeployment(({ newClass }) => {
  test('a task has one holder, and every further claim is told who', async () => {
    const { lead, peer, create } = await newClass();
    await create('a');
    const lease = ok(await lead.post(`${FIX}/claim`));
    expect(lease).toEqual({ owner: 'apikey:lead', expires_at: expect.any(String), version: expect.any(Number) });
    const { at } = ok(await lead.get('/records/a/history?field=fix')).events[0];
    expect(Date.parse(lease.expires_at) - Date.parse(at)).toBe(300_000);
    for (const caller of [peer, lead])
      expect((await caller.post(`${FIX}/claim`)).error).toMatchObject({ code: 'HELD', ...lease });
    expect(ok(await peer.get('/records/a')).fields.fix).toEqual({
      ...lease,
      done: false,
      attempts: 1,
      state: 'held',
      failures: 0,
      claimed_at: at,
    });
  });

  test('a renewal keeps the version and leaves no history; a release changes it', async () => {
    const { lead, peer, create } = await newClass();
    await create('a');
    const { version, expires_at: until } = ok(await lead.post(`${FIX}/claim`));
    const renewed = ok(await lead.post(`${FIX}/renew`, { version, lease_seconds: 3600 }));
    expect(renewed.version).toBe(version);
    expect(renewed.expires_at > until).toBe(true);
    for (const action of ['renew', 'release']) {
      expect(refusal(await peer.post(`${FIX}/${action}`, { version }))).toBe('409 LEASE_LOST');
      expect(refusal(await lead.post(`${FIX}/${action}`, { version: version + 1 }))).toBe('409 LEASE_LOST');
    }
    const released = ok(await lead.post(`${FIX}/release`, { version }));
    expect(released).toMatchObject({ owner: null, expires_at: null });
    expect(released.version).toBeGreaterThan(version);
    const { events } = ok(await lead.get('/records/a/history?field=fix'));
    expect(events.map(({ action }) => action)).toEqual(['claim', 'release']);
  });

  test('a lapsed lease is free, and can be neither renewed, released nor used as a fence', async () => {
    const { lead, peer, create } = await newClass();
    await create('a');
    const { version } = ok(await lead.post(`${FIX}/claim`));
    ok(await lead.patch('/records/a', fenced(version)));
    await lapse(lead, 'a', version);
    expect(ok(await lead.get('/records/a')).fields.fix).toMatchObject({ owner: null, expires_at: null });
    expect(refusal(await lead.patch('/records/a', fenced(version)))).toBe('409 LEASE_LOST');
    expect(refusal(await lead.post(`${FIX}/renew`, { version }))).toBe('409 LEASE_LOST');
    expect(refusal(await lead.post(`${FIX}/release`, { version, done: true }))).toBe('409 LEASE_LOST');
    ok(await peer.post(`${FIX}/claim`));
    expect(ok(await lead.get('/records/a')).fields.fix).toMatchObject({ owner: 'apikey:peer', attempts: 2 });
  });

  test('a fence holds for nobody else, whatever version they copy, and for nobody on a free task', async () => {
    const { lead, peer, create } = await newClass();
    await create('a', { status: 'open' });
    expect(refusal(await lead.patch('/records/a', fenced(0)))).toBe('409 LEASE_LOST');
    const { version } = ok(await peer.post(`${FIX}/claim`));
    expect(refusal(await lead.patch('/records/a', fenced(version)))).toBe('409 LEASE_LOST');
    const alsoStale = { ...fenced(version), ...set('status', 'resolved') };
    expect(refusal(await lead.patch('/records/a', alsoStale))).toBe('409 LEASE_LOST');
    const released = ok(await peer.post(`${FIX}/release`, { version }));
    for (const old of [version, released.version]) {
      expect(refusal(await peer.patch('/records/a', fenced(old)))).toBe('409 LEASE_LOST');
    }
  });

  test('workers that share a key are different owners', async () => {
    const { as, lead, create } = await newClass();
    await create('a');
    const [one, two] = ['one', 'two'].map((name) => as('lead', { 'slateplane-worker': name }));
    const { owner, version } = ok(await one.post(`${FIX}/claim`));
    expect(owner).toBe('apikey:lead/worker=one');
    for (const other of [two, lead])
      expect(refusal(await other.patch('/records/a', fenced(version)))).toBe('409 LEASE_LOST');
    ok(await one.patch('/records/a', fenced(version)));
  });

  test("a worker's name is read as UTF-8", async () => {
    const { as, create } = await newClass();
    await create('a');
    const worker = as('lead', { 'slateplane-worker': Buffer.from('jürgen 日本').toString('latin1') });
    expect(ok(await worker.post(`${FIX}/claim`)).owner).toBe('apikey:lead/worker=jürgen 日本');
  });

  test('only the live holder writes a fencedBy field, with or without naming the fence', async () => {
    const { lead, peer, create } = await newClass({
      fields: { ...FIELDS, summary: { ...FIELDS.summary, fencedBy: 'fix' } },
    });
    expect(refusal(await lead.post('/records', { id: 'a', ...set('summary', 'x') }))).toBe('409 LEASE_LOST');
    await create('a');
    expect(refusal(await lead.patch('/records/a', set('summary', 'x')))).toBe('409 LEASE_LOST');
    const { version } = ok(await lead.post(`${FIX}/claim`));
    ok(await lead.patch('/records/a', set('summary', 'x')));
    expect(refusal(await peer.patch('/records/a', set('summary', 'x')))).toBe('409 LEASE_LOST');
    await lapse(lead, 'a', version);
    expect(refusal(await lead.patch('/records/a', set('summary', 'x')))).toBe('409 LEASE_LOST');
  });

  test('a task that is done stays so until it is reopened at its version', async () => {
    const { lead, peer, create } = await newClass();
    await create('a');
    const claimed = ok(await lead.post(`${FIX}/claim`));
    expect(refusal(await peer.post(`${FIX}/reopen`, { version: claimed.version }))).toBe('409 HELD');
    const { version } = ok(await lead.post(`${FIX}/release`, { version: claimed.version, done: true }));
    expect((await peer.post(`${FIX}/claim`)).error).toMatchObject({ code: 'DONE', version });
    expect((await peer.post('/tasks/fix/claim-next')).status).toBe(204);
    const stale = await peer.post(`${FIX}/reopen`, { version: claimed.version });
    expect(stale.error).toMatchObject({ code: 'CONFLICT', stale: [{ field: 'fix', version }] });
    expect(ok(await peer.post(`${FIX}/reopen`, { version })).version).toBeGreaterThan(version);
    expect(ok(await peer.post('/tasks/fix/claim-next')).id).toBe('a');
  });

  test("a lease is at most 24 hours, unless the field's own is longer", async () => {
    const { lead, create } = await newClass({ fields: { ...FIELDS, long: { type: 'task', lease: '48h' } } });
    await create('a');
    for (const seconds of [0, -1, 86_401, '60']) {
      expect(refusal(await lead.post(`${FIX}/claim`, { lease_seconds: seconds }))).toBe('400 INVALID_REQUEST');
    }
    ok(await lead.post('/records/a/tasks/long/claim', { lease_seconds: 172_800 }));
    expect(refusal(await lead.post('/records/a/tasks/summary/claim'))).toBe('400 INVALID_REQUEST');
    expect(refusal(await lead.post('/records/a/tasks/nope/claim'))).toBe('400 UNKNOWN_FIELD');
  });
});
