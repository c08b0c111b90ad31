import { afterEach, beforeEach, expect, inject, test } from 'vitest';
import { connect } from '../../../shared/store/database.ts';
import { eventually } from '../../support/eventually.ts';
import { serveGateway, startGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { proxyDatabase } from '../../support/tcp-proxy.ts';
import { ok, refusal, set } from '../records/support/deployments.ts';

const RECORD = '/v1/classes/incidents/records/a';

async function startBehindProxy() {
  const store = await startGateway(inject('postgresUrl'));
  const proxy = await proxyDatabase(store.databaseUrl);
  const database = connect(proxy.url, { poolSize: 1 });
  const gateway = await serveGateway({ database });
  const fixer = httpCaller(gateway.url, store.key('fixer'));
  ok(await fixer.post('/v1/classes/incidents/records', { id: 'a' }), 201);
  async function stop() {
    await gateway.stop();
    await database.end({ timeout: 0 });
    proxy.stop();
    await store.stop();
  }
  return { store, proxy, gateway, fixer, stop };
}

let site: Awaited<ReturnType<typeof startBehindProxy>>;
beforeEach(async () => {
  site = await startBehindProxy();
});
afterEach(() => site.stop());

test("each call costs one round trip, authentication and the class's freshness included", async () => {
  const { fixer, proxy } = site;
  const calls = [
    () => fixer.get(RECORD),
    (n) => fixer.patch(RECORD, set('findings', n), { 'idempotency-key': `k${n}` }),
    (n) => fixer.post('/v1/classes/incidents/records', { id: `r${n}` }),
    () => fixer.get('/v1/classes/incidents/records?where=status:open'),
    () => fixer.post('/v1/classes/incidents/tasks/remediation/claim-next'),
    () => fixer.get(`${RECORD}/history`),
    () => fixer.get('/v1/whoami'),
  ];
  for (const call of calls) {
    // A connection prepares each statement once.
    await call(0);
    const before = proxy.roundTrips();
    expect((await call(1)).status).toBeLessThan(300);
    expect(proxy.roundTrips() - before, String(call)).toBe(1);
  }
});

test.each(['down', 'hung'] as const)(
  'a database that is %s gives 503, and the gateway recovers unaided',
  async (state) => {
    const { fixer, proxy, gateway } = site;
    proxy.become(state);
    const stranger = httpCaller(gateway.url, 'a-key-that-was-never-seen');
    const writes = Array.from({ length: 10 }, () => fixer.patch(RECORD, set('findings', 1)));
    const others = [
      fixer.get(RECORD),
      fixer.get('/v1/whoami'),
      stranger.get('/v1/whoami'),
      fixer.get('/readyz?exclude=watch'),
    ];
    for (const response of await Promise.all([...writes, ...others])) {
      expect([refusal(response), response.headers.get('retry-after')]).toEqual(['503 UNAVAILABLE', '1']);
      expect(response.text).not.toMatch(/127\.0\.0\.1|postgres/);
    }
    ok(await fixer.get('/healthz'));
    expect(gateway.logs.join('')).toMatch(/"code":"UNAVAILABLE".*"error":"/);

    proxy.become('up');
    await eventually(async () => ok(await fixer.get(RECORD)));
    ok(await fixer.get('/readyz'));
  },
);

test('calls that wait hold no connection', async () => {
  const { fixer } = site;
  const waiting = Array.from({ length: 5 }, () => fixer.get(`${RECORD}/history?field=findings&wait=25`));
  ok(await fixer.get(`${RECORD}/history?field=findings&wait=0.3`));
  ok(await fixer.patch(RECORD, set('findings', 1)));
  for (const response of await Promise.all(waiting)) expect(ok(response).events).toHaveLength(1);
});
