import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startGateway, type TestGateway } from '../../support/gateway.ts';
import { findPostgres } from '../../support/postgres.ts';
import { damaged, FUZZED_CLASS, HELD, hostileText, soundCalls, toJson } from './support/hostile-requests.ts';
import { type RawRequest, rawRequest, routeRequest, sendRaw } from './support/raw-http.ts';

const RUNS = Number(process.env.FUZZ_RUNS ?? 500);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const MODERN = '2026-07-28';
const RECORDS = '/v1/classes/fuzzed/records';
const calls = soundCalls();

let postgres: Awaited<ReturnType<typeof findPostgres>>;
let gateway: TestGateway;
let headers: Record<string, string>;
let heldVersion: number;

beforeAll(async () => {
  postgres = await findPostgres();
  gateway = await startGateway(postgres.url);
  await gateway.apply(FUZZED_CLASS);
  headers = { authorization: `Bearer ${await gateway.key('fuzzer')}`, 'content-type': 'application/json' };
  await gateway.as('fuzzer').post(RECORDS, { id: 'one', writes: [{ field: 'count', value: 1 }] });
  await holdAgain();
});

afterAll(async () => {
  await gateway?.stop();
  await postgres?.stop();
});

async function holdAgain() {
  const [fuzzer, task] = [gateway.as('fuzzer'), `${RECORDS}/one/tasks/held`];
  const { version, owner, done } = (await fuzzer.get(`${RECORDS}/one?fields=held`)).body.fields.held;
  if (owner || done) await fuzzer.post(`${task}/${done ? 'reopen' : 'release'}`, { version });
  heldVersion = (await fuzzer.post(`${task}/claim`)).body.version;
  gateway.logs.length = 0;
}

/** Keeps the lease alive for the next request, so that its fence lets it reach the store. */
async function send(request: RawRequest) {
  const body = Buffer.from(request.body.toString('latin1').replaceAll(`${HELD}`, `${heldVersion}`), 'latin1');
  const reply = await sendRaw(gateway.url, { ...request, body });
  const logged = gateway.logs.splice(0).map((line) => JSON.parse(line));
  if (logged.some(({ operation, code }) => code === 'OK' && /renew|release/.test(operation))) await holdAgain();
  return { reply, logged };
}

/** Fails on a fault of the gateway's, even one inside an MCP result. Gives the codes that the requests got. */
async function fuzz(requests: fc.Arbitrary<RawRequest>) {
  const codes = new Set<string>();
  const property = fc.asyncProperty(requests, async (request) => {
    const { reply, logged } = await send(request);
    expect(logged.filter(({ level }) => level === 'error')).toEqual([]);
    expect(reply).not.toMatch(/^HTTP\/1\.1 5|"code":-32603/m);
    for (const { code } of logged) codes.add(code);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  return [...codes];
}

/** Any operation, with its input damaged. */
const damagedCalls = () =>
  fc.oneof(...calls.map(({ operation, input }) => damaged(input, 6).map((input) => ({ operation, input }))));

function toolCall(name: string, input: unknown, isModern: boolean) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': MODERN,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  return {
    message: {
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name, arguments: input, ...(isModern && { _meta }) },
    },
    more: isModern ? { 'mcp-protocol-version': MODERN, 'mcp-method': 'tools/call', 'mcp-name': name } : {},
  };
}

const mcpRequest = ({ message, more }: { message: unknown; more: object }) =>
  rawRequest('POST', '/mcp', { ...headers, ...more }, toJson(message));

const soundRequests = (more: object = {}) => [
  ...calls.map(({ operation, input }) => routeRequest(operation, input, { ...headers, ...more })),
  ...[true, false].map((isModern) => {
    const call = toolCall('write', calls.find(({ operation }) => operation.name === 'write')?.input, isModern);
    return mcpRequest({ ...call, more: { ...call.more, ...more } });
  }),
  ...['/healthz', '/readyz?exclude=watch', '/openapi.json'].map((path) => rawRequest('GET', path, more)),
];

const DEEP_CODES = ['OK', 'INVALID_REQUEST', 'INVALID_ID', 'INVALID_VALUE', 'UNKNOWN_FIELD', 'NOT_FOUND'];

test('the inputs that are damaged below are sound for every operation', async () => {
  for (const request of soundRequests()) {
    expect((await send(request)).reply, request.head).toMatch(
      /^HTTP\/1\.1 2(?!.*"isError")|ALREADY_EXISTS|HELD|CONFLICT/s,
    );
  }
});

test('no value in a path, a query or a body gets a 5xx', async () => {
  const requests = damagedCalls().map(({ operation, input }) => routeRequest(operation, input, headers));
  expect(await fuzz(requests)).toEqual(expect.arrayContaining(DEEP_CODES));
});

test("no tool's argument gets an internal error, in either era of MCP", async () => {
  const requests = fc
    .tuple(damagedCalls(), fc.boolean())
    .map(([{ operation, input }, isModern]) => mcpRequest(toolCall(operation.name, input, isModern)));
  expect(await fuzz(requests)).toEqual(expect.arrayContaining(DEEP_CODES));
});

test('no JSON-RPC message gets an internal error', async () => {
  const initialize = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'fuzzer', version: '1' } };
  const sound = [
    ...[true, false].map((isModern) => toolCall('list_classes', {}, isModern)),
    ...Object.entries({ initialize, ping: {}, 'tools/list': { cursor: 'a' } }).map(([method, params]) => ({
      message: { jsonrpc: '2.0', id: 1, method, params },
      more: {},
    })),
    { message: { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } }, more: {} },
  ];
  const messages = sound.map(({ message, more }) =>
    damaged(message, 4).map((message) => mcpRequest({ message, more })),
  );
  expect(await fuzz(fc.oneof(...messages))).toEqual(expect.arrayContaining(['OK', 'INVALID_REQUEST']));
});

test('no header gets a 5xx', async () => {
  const name = fc.constantFrom(
    ...['authorization', 'host', 'origin', 'idempotency-key', 'slateplane-worker', 'x-request-id', 'content-type'],
    ...['content-encoding', 'accept', 'expect', 'mcp-protocol-version', 'mcp-method', 'mcp-name', 'mcp-session-id'],
  );
  const base64 = (value: unknown) => Buffer.from(toJson(value)).toString('base64url');
  const claims = { iss: 'https://issuer.invalid', sub: 'a', aud: ['slateplane'], exp: 4e9, 'kubernetes.io': {} };
  const jwt = fc
    .tuple(damaged({ alg: 'RS256', kid: 'a' }, 2), damaged(claims, 2))
    .map((parts) => ({ authorization: `Bearer ${parts.map(base64).join('.')}.AAAA` }));
  const value = fc.tuple(fc.constantFrom('', '', 'Bearer ', 'http://', 'localhost'), hostileText);
  const more = fc.oneof(
    jwt,
    fc.dictionary(
      name,
      value.map((parts) => parts.join('')),
      { minKeys: 1, maxKeys: 2 },
    ),
  );
  const requests = fc.tuple(more, fc.nat(soundRequests().length - 1)).map(([more, at]) => soundRequests(more)[at]);
  expect(await fuzz(requests)).toEqual(expect.arrayContaining(['OK', 'UNAUTHENTICATED', 'INVALID_REQUEST']));
});

test('no bytes spliced into a request get a 5xx', async () => {
  const bytes = fc.oneof(
    fc.uint8Array({ maxLength: 4 }).map((array) => Buffer.from(array).toString('latin1')),
    fc.constantFrom(...'%/\\?#&=+:;@[]{}",*'),
  );
  const splice = fc.record({ part: fc.constantFrom('line', 'head', 'body'), at: fc.nat(), length: fc.nat(3), bytes });
  const requests = fc
    .tuple(fc.constantFrom(...soundRequests()), splice, fc.boolean())
    .map(([{ head, body }, { part, at, length, bytes }, isChunked]) => {
      const text = part === 'body' ? body.toString('latin1') : head;
      const start = at % ((part === 'line' ? head.indexOf('\r') : text.length) + 1);
      const spliced = text.slice(0, start) + bytes + text.slice(start + length);
      if (part === 'body') return { head, body: Buffer.from(spliced, 'latin1'), isChunked };
      return { head: spliced, body, isChunked };
    });
  expect(await fuzz(requests)).toEqual(expect.arrayContaining(['OK', 'INVALID_REQUEST', 'NOT_FOUND']));
});
