import { afterAll, beforeAll, expect, inject, test, vi } from 'vitest';
import { connect, type Database } from '../../../shared/store/database.ts';
import { inTransaction } from '../../../shared/store/transaction.ts';
import { classOf, serveGateway, startGateway, type TestGateway } from '../../support/gateway.ts';
import { httpCaller } from '../../support/http-caller.ts';
import { ok, refusal } from '../records/support/deployments.ts';

const named = (prefix: string, count: number) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
const [VALUES, LISTS, ROLES] = [named('v', 400), named('a', 100), named('role', 30)];
const everything = { identities: ['apikey:agent'], read: ['*'], write: ['*'] };
const WIDE = classOf('wide', {
  fields: Object.fromEntries([
    ...VALUES.map((name) => [name, { type: 'string', mode: 'soft' }]),
    ...LISTS.map((name) => [name, { type: 'append' }]),
  ]),
  roles: Object.fromEntries(ROLES.map((role) => [role, everything])),
  ttl: { after: '1h', onExpire: 'archive' },
});

let store: TestGateway;
let session: Database;
let gateway: Awaited<ReturnType<typeof serveGateway>>;
let agent: ReturnType<typeof httpCaller>;

beforeAll(async () => {
  store = await startGateway(inject('postgresUrl'));
  await store.apply(WIDE);
  session = connect(store.databaseUrl, { poolSize: 1, timeoutSeconds: 0 });
  gateway = await serveGateway({ database: session });
  agent = httpCaller(`${gateway.url}/v1/classes/wide`, store.key('agent'));
});

afterAll(async () => {
  await gateway.stop();
  await session.end();
  await store.stop();
});

/** Makes a record, and writes each slot `times` times in bulk, one slot after the other. */
async function fill(id: string, slots: string[], times: number, value: unknown) {
  ok(await agent.post('/records', { id }), 201);
  const body = JSON.stringify({ action: 'write', by: 'apikey:agent', strength: 'shared-secret', value });
  await session`
    with added as (
      insert into slateplane.events (record_key, version, at, slot, body)
      select key, nextval('slateplane.versions'), now(), slot, ${body}
      from slateplane.records, jsonb_array_elements_text(${JSON.stringify(slots)}::text::jsonb) slot,
        lateral generate_series(1, ${times}::int + 0 * length(slot))
      where id = ${id} returning record_key, version, slot)
    insert into slateplane.slots (record_key, version, count, at, class_key, slot, id, body)
    select record_key, max(version), count(*), now(), (select key from slateplane.classes where name = 'wide'), slot,
      ${id}, case when slot not like 'append:%' then ${body} end
    from added group by record_key, slot`;
}

/** The response, and how many characters the gateway parsed and serialised for it. */
async function measured(path: string) {
  const [parse, stringify] = [vi.spyOn(JSON, 'parse'), vi.spyOn(JSON, 'stringify')];
  const response = await agent.get(path);
  const sum = (texts) => texts.reduce((total, text) => total + (text?.length ?? 0), 0);
  const parsed = sum(parse.mock.calls.map(([text]) => text)) - response.text.length;
  const serialised = sum(stringify.mock.results.map(({ value }) => value));
  vi.restoreAllMocks();
  return { response, parsed, serialised };
}

test('a record of 10 MB of entries takes work in proportion to its reply, and each list keeps its newest', async () => {
  await fill(
    'entries',
    LISTS.map((name) => `append:${name}`),
    50,
    '"'.repeat(1000),
  );
  const { response, parsed, serialised } = await measured('/records/entries');
  expect(parsed).toBeLessThan(6_000_000);
  expect(serialised).toBeLessThan(60_000_000);
  for (const name of LISTS) {
    const { count, version, entries } = ok(response).fields[name];
    expect([count, entries.at(-1).version]).toEqual([50, version]);
    expect(entries.length).toBeGreaterThan(5);
  }
});

test("of a record with 52 MB of values only a reply's worth leaves the database", async () => {
  await fill(
    'values',
    VALUES.slice(0, 200).map((name) => `value:${name}`),
    1,
    'x'.repeat(260_000),
  );
  const whole = await measured('/records/values');
  expect(refusal(whole.response)).toBe('413 TOO_LARGE');
  expect(whole.parsed).toBeLessThan(6_000_000);

  for (const path of ['/records/values?partial=true', '/records?prefix=values']) {
    const { response, parsed } = await measured(path);
    expect(parsed).toBeLessThan(6_000_000);
    const states = Object.values((ok(response).records?.[0] ?? response.body).fields);
    expect(states.filter((state) => state.value)).toHaveLength(19);
    expect(states.filter((state) => state.omitted)).toHaveLength(181);
  }
});

test('checkpoints that do not fit keep their author', async () => {
  await fill(
    'checkpoints',
    ROLES.map((role) => `checkpoint:${role}`),
    1,
    { notes: 'x'.repeat(260_000) },
  );
  const checkpoints = Object.values(ok(await agent.get('/records/checkpoints')).checkpoints);
  expect(checkpoints.map(({ by }) => by)).toEqual(ROLES.map(() => 'apikey:agent'));
  expect(checkpoints.filter(({ omitted }) => omitted)).toHaveLength(11);
});

test.each(['oldest', 'newest'])(
  'a page of the history of 400 fields, %s first, reads one row of each',
  async (order) => {
    await fill(
      order,
      VALUES.map((name) => `value:${name}`),
      30,
      'x',
    );
    async function rowsRead() {
      await session`select pg_stat_force_next_flush()`;
      const [{ rows }] =
        await session`select sum(idx_tup_read) as rows from pg_stat_user_indexes where relname = 'events'`;
      return Number(rows);
    }
    const before = await rowsRead();
    expect(ok(await agent.get(`/records/${order}/history?order=${order}`)).events).toHaveLength(100);
    expect((await rowsRead()) - before).toBeLessThan(400 + 2 * 100);
  },
);

test('the archive of an id is read while a transaction holds its live record', async () => {
  ok(await agent.post('/records', { id: 'again' }), 201);
  await session`update slateplane.records set expires_at = now() where id = 'again'`;
  ok(await agent.post('/records', { id: 'again' }), 201);
  await inTransaction(store.database, async (sql) => {
    await sql`select from slateplane.records where id = 'again' and state = 'live' for update`;
    ok(await agent.get('/records/again?archived=true'));
    expect(ok(await agent.get('/records/again/history?archived=true')).events).toHaveLength(1);
  });
});
