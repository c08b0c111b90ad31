import { Validator } from '@seriousme/openapi-schema-validator';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { beforeAll, expect, test } from 'vitest';
import { useGateway } from './fixture.ts';
import { walkEveryOperation, walkLongJob, walkRepairs } from './walk.ts';

const gateway = useGateway();
const ajv = addFormats(new Ajv({ allErrors: true }));
let document = {};
let operations = {};

beforeAll(async () => {
  document = await (await fetch(`${gateway.url}/openapi.json`)).json();
  const validator = new Validator();
  await validator.validate(structuredClone(document));
  const entries = Object.entries(validator.resolveRefs().paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [operation.operationId, { path, method, ...operation }]),
  );
  operations = Object.fromEntries(entries);
});

/** The schema with no room for keys that it does not name, so that an undocumented key fails. */
function closed(schema) {
  const close = (_, node) =>
    node?.type === 'object' && node.properties ? { additionalProperties: false, ...node } : node;
  return JSON.parse(JSON.stringify(schema), close);
}

function errorsOf({ content }, value) {
  const validate = ajv.compile(closed(content['application/json'].schema));
  return validate(value) ? [] : validate.errors;
}

/** Calls an operation as a generated client would, from the document alone, and checks both ways against it. */
async function call(operationId, args = {}, token = gateway.keys.agent) {
  const { path, method, parameters = [], requestBody, responses } = operations[operationId];
  const others = Object.entries(args).filter(([name]) => !path.includes(`{${name}}`));
  const query = others.flatMap(([name, value]) => {
    const explode = parameters.find((each) => each.name === name)?.explode ?? true;
    return (explode ? [value].flat() : [value.join(',')]).map((item) => [name, item]);
  });
  const body = requestBody && Object.fromEntries(others);
  const url = new URL(
    path.slice(1).replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(args[name])),
    new URL(document.servers[0].url, `${gateway.url}/openapi.json`),
  );
  if (!body) url.search = new URLSearchParams(query).toString();
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(url, { method: method.toUpperCase(), headers, body: JSON.stringify(body) });

  const answer = response.status === 204 ? null : await response.json();
  const documented = responses[response.status];
  expect(documented, `${operationId} ${response.status}`).toBeDefined();
  if (answer) expect(errorsOf(documented, answer), JSON.stringify(answer)).toEqual([]);
  if (answer?.error) expect(documented.description).toContain(answer.error.code);
  if (body) expect(errorsOf(requestBody, body).length > 0).toBe(answer?.error?.code === 'INVALID_REQUEST');
  return answer;
}

test('the document is valid OpenAPI 3.1, and needs no token', async () => {
  expect(document.openapi).toBe('3.1.0');
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
});

test('real successes and refusals of every operation fit the document', async () => {
  const called = new Set();
  const noting = (name, ...rest) => called.add(name) && call(name, ...rest);
  await walkEveryOperation(noting, 'a/b c');
  await walkLongJob(noting, 'long');
  await walkRepairs(noting, 'repaired');
  expect((await noting('whoami')).identity).toBe('apikey:agent');
  for (const name of ['healthz', 'readyz']) expect(await noting(name, {}, null)).toEqual({ status: 'ok' });
  expect(await noting('openapi', {}, null)).toEqual(document);
  // Their bodies are bytes: see files.test.ts.
  expect(new Set([...called, 'upload_file', 'download_file'])).toEqual(new Set(Object.keys(operations)));
});

test('lists in a query, and the remaining refusals, are as documented', async () => {
  const record = { class: 'jobs', id: 'more' };
  const codeOf = async (...args) => (await call(...args)).error.code;
  await call('create_record', record);
  expect(Object.keys((await call('get_record', { ...record, fields: ['note', 'run'] })).fields)).toEqual([
    'note',
    'run',
  ]);
  expect(await codeOf('get_record', record, null)).toBe('UNAUTHENTICATED');
  expect(await codeOf('create_record', record)).toBe('ALREADY_EXISTS');
  expect(await codeOf('write', { ...record, writes: [{ field: 'status', value: 'resolved' }] })).toBe(
    'CHECKPOINT_REQUIRED',
  );
  expect(await codeOf('write', { ...record, writes: [{ field: 'note', value: 'x'.repeat(300_000) }] })).toBe(
    'TOO_LARGE',
  );
  expect(await codeOf('write', { ...record, writes: [] })).toBe('INVALID_REQUEST');
  expect(await codeOf('claim', { ...record, field: 'run', lease: 5 })).toBe('INVALID_REQUEST');
});
