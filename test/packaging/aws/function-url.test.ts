import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { classOf, startGateway, type TestGateway } from '../../support/gateway.ts';
import { type HttpCaller, httpCaller } from '../../support/http-caller.ts';
import { serveLambdaGateway } from '../../support/lambda-gateway.ts';

const RECORDS = '/v1/classes/notes/records';
let plain: TestGateway;
let lambda: Awaited<ReturnType<typeof serveLambdaGateway>>;
let caller: HttpCaller;

beforeAll(async () => {
  plain = await startGateway(inject('postgresUrl'));
  const fields = { text: { type: 'string', mode: 'soft' }, log: { type: 'append' }, job: { type: 'task' } };
  const roles = { all: { identities: ['apikey:writer'], read: ['*'], write: ['text', 'log'], claim: ['job'] } };
  await plain.apply(classOf('notes', { idPattern: '.+', fields, roles }));
  lambda = await serveLambdaGateway(plain.databaseUrl, { concurrency: 2 });
  caller = httpCaller(lambda.url, plain.key('writer'));
});

afterAll(async () => {
  await lambda?.stop();
  await plain?.stop();
});

const create = (id: string, value = '') => caller.post(RECORDS, { id, writes: [{ field: 'text', value }] });

/** For what fetch will not send. */
async function sendRaw(url: string, method: string, path: string, headers: object, body = '') {
  const all = { authorization: `Bearer ${await plain.key('writer')}`, 'content-length': body.length, ...headers };
  return new Promise<{ status?: number; body: unknown }>((resolve, reject) => {
    request(url + path, { method, headers: all }, async (response) =>
      resolve({ status: response.statusCode, body: JSON.parse(await text(response)) }),
    )
      .on('error', reject)
      .end(body);
  });
}

test.each(['a/b', 'a%2Fb', 'a b+c', 'what?#', 'žluť 🐎'])('the id %s keeps its escapes', async (id) => {
  expect((await create(id)).status).toBe(201);
  expect((await caller.get(`${RECORDS}/${encodeURIComponent(id)}`)).body.id).toBe(id);
});

test('a repeated query parameter is not mistaken for one with a comma', async () => {
  await Promise.all([create('x', 'red'), create('y', 'blue'), create('z', 'red,text:blue')]);
  const { body } = await caller.get(`${RECORDS}?where=text:red&where=text:blue`);
  expect(body.records.map(({ id }) => id).sort()).toEqual(['x', 'y']);
});

test.each(['application/json', 'application/x-www-form-urlencoded'])('a body sent as %s is read', async (type) => {
  const body = { id: type, writes: [{ field: 'text', value: 'naïve 🐎' }] };
  const created = await caller.post(RECORDS, body, { 'content-type': type });
  expect(created.body.fields.text.value).toBe('naïve 🐎');
});

test.each([
  ['a GET with a body', 'GET', '/v1/whoami', {}, '{}'],
  ['an empty idempotency key', 'POST', RECORDS, { 'idempotency-key': '' }, '{"id":"never"}'],
  ['a malformed escape', 'GET', `${RECORDS}/%E0%A4%A`, {}, ''],
  ['a body over the limit', 'POST', RECORDS, {}, ' '.repeat(1024 * 1024 + 1)],
  ['an unknown route', 'DELETE', '/v1/nothing', {}, ''],
])('%s is answered as a server answers it', async (_, method, path, headers, body) => {
  const [fromLambda, fromServer] = await Promise.all(
    [lambda, plain].map(({ url }) => sendRaw(url, method, path, headers, body)),
  );
  expect(fromLambda).toEqual(fromServer);
});

test('a method that no Request can carry is refused as JSON', async () => {
  const answer = await sendRaw(lambda.url, 'TRACE', '/v1/whoami', {});
  expect(answer).toMatchObject({ status: 400, body: { error: { code: 'INVALID_REQUEST' } } });
});

test('a worker with a name beyond ASCII owns its lease on Lambda and on a server alike', async () => {
  await create('leased');
  const worker = { 'slateplane-worker': Buffer.from('zoë').toString('latin1') };
  const claim = await caller.post(`${RECORDS}/leased/tasks/job/claim`, {}, worker);
  const renewal = await plain.as('writer', worker).post(`${RECORDS}/leased/tasks/job/renew`, {
    version: claim.body.version,
  });
  expect(renewal.status).toBe(200);
});

test("a reply that escaping doubles still fits Lambda's limit", async () => {
  await create('large');
  const writes = [{ field: 'log', value: '"'.repeat(120_000) }];
  for (let entry = 0; entry < 16; entry++) await plain.as('writer').patch(`${RECORDS}/large`, { writes });
  const { status, body } = await caller.get(`${RECORDS}/large`);
  expect([status, body.fields.log.count]).toEqual([200, 16]);
  expect(body.fields.log.entries.length).toBeLessThan(16);
});

test('a wait in one environment ends with a write in another', async () => {
  await create('followed');
  const { next_cursor } = (await caller.get(`${RECORDS}/followed/history`)).body;
  const waiting = caller.get(`${RECORDS}/followed/history?wait=25&cursor=${encodeURIComponent(next_cursor)}`);
  await caller.patch(`${RECORDS}/followed`, { writes: [{ field: 'text', value: 'news' }] });
  expect((await waiting).body.events).toMatchObject([{ value: 'news' }]);
});

test('a request is logged under the id that its reply carries, and without its key', async () => {
  const id = (await caller.get('/v1/whoami')).headers.get('x-request-id');
  await eventually(() => expect(lambda.output.text).toContain(`"request_id":"${id}"`));
  expect(lambda.output.text).not.toContain(await plain.key('writer'));
});
