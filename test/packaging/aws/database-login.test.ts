import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { secretsManagerUrl } from '../../../functions/lambda/database-secret.ts';
import { eventually } from '../../support/eventually.ts';
import { type StandInFunction, startFunction } from '../../support/lambda-function.ts';
import { startPostgres } from '../../support/postgres.ts';
import { startTlsPostgres, type TlsPostgres } from '../../support/tls-postgres.ts';
import { offlineEnvironment } from './support/emulator.ts';

const PASSWORD = 'correct-horse';
const secretOf = (SecretString: string) => ({ status: 200, body: { SecretString } });
const loginOf = (username: string, password: string) => secretOf(JSON.stringify({ username, password }));

let answer: { status: number; body: object } | 'nothing';
let reads: IncomingHttpHeaders[];
/** A STAND-IN for Secrets Manager that can be made to fail, which an emulator cannot. */
const secrets = createServer((request, response) => {
  reads.push(request.headers);
  if (answer !== 'nothing') response.writeHead(answer.status).end(JSON.stringify(answer.body));
});
let database: TlsPostgres;
let sweep: StandInFunction | undefined;

function startSweep(env: Record<string, string> = {}) {
  sweep = startFunction({
    handler: 'dist/lambda/sweep/index.handler',
    env: {
      ...offlineEnvironment(`http://127.0.0.1:${secrets.address().port}`),
      AWS_SESSION_TOKEN: 'of-the-role',
      DATABASE_URL: `postgres://127.0.0.1:${database.port}/slateplane`,
      SLATEPLANE_DB_SECRET_ARN: 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:rds!db-1-AbCdEf',
      NODE_EXTRA_CA_CERTS: database.certificate,
      ...env,
    },
  });
  return sweep;
}

/** A connection has three seconds, which a busy machine may miss while the process is new. */
async function startWarmSweep() {
  const started = startSweep();
  await eventually(() => started.invoke({}));
  return started;
}

const failsWith = (target: StandInFunction, cause: RegExp) =>
  eventually(() => expect(target.invoke({})).rejects.toThrow(cause), { timeout: 30_000 });

beforeAll(async () => {
  await once(secrets.listen(0, '127.0.0.1'), 'listening');
  database = await startTlsPostgres(PASSWORD);
});
beforeEach(() => {
  [answer, reads] = [loginOf('slateplane', PASSWORD), []];
});
afterEach(async () => {
  await sweep?.stop();
  expect(sweep?.output.text ?? '').not.toContain(PASSWORD);
});
afterAll(async () => {
  secrets.close().closeAllConnections();
  await database?.stop();
});

test("the secret is read as the function's role, once for a connection", async () => {
  const warm = await startWarmSweep();
  expect(reads[0]).toMatchObject({
    authorization: expect.stringMatching(/^AWS4-HMAC-SHA256 Credential=testing\/\d+\/eu-west-1\/secretsmanager\//),
    'x-amz-security-token': 'of-the-role',
  });
  reads = [];
  await warm.invoke({});
  expect(reads).toEqual([]);
});

test('a rotation that alternates users is followed', async () => {
  const warm = await startWarmSweep();
  await database.sql`create role slateplane_clone login password 'other' in role slateplane`;
  answer = loginOf('slateplane_clone', 'other');
  await database.disconnect();
  await warm.invoke({});
  const users = await database.sql`select usename from pg_stat_activity where datname = 'slateplane'`;
  expect(users).toEqual([{ usename: 'slateplane_clone' }]);
});

test('a password that the database refuses is not kept', async () => {
  answer = loginOf('slateplane', 'not yet in force');
  const early = startSweep();
  await failsWith(early, /password authentication failed/);
  answer = loginOf('slateplane', PASSWORD);
  expect(await early.invoke({})).toMatchObject({ finished: true });
});

test('while Secrets Manager is down, a warm function connects with the last login', async () => {
  const warm = await startWarmSweep();
  answer = { status: 503, body: {} };
  await database.disconnect();
  expect(await warm.invoke({})).toMatchObject({ finished: true });
});

test.each([
  ['refuses', { status: 400, body: { __type: 'AccessDeniedException' } }, /answered 400 .*AccessDeniedException/],
  ['cannot be reached', 'nothing', /need a VPC endpoint/],
  ['holds a bare password', secretOf(PASSWORD), /must be JSON with the strings "username" and "password"/],
] as const)('the error names the cause when Secrets Manager %s', async (_, given, cause) => {
  answer = given;
  await failsWith(startSweep(), cause);
});

test('a certificate of an unknown authority is refused, whatever the URL says', async () => {
  const DATABASE_URL = `postgres://127.0.0.1:${database.port}/slateplane?sslmode=require`;
  await failsWith(startSweep({ DATABASE_URL, NODE_EXTRA_CA_CERTS: '' }), /self-signed certificate/);
  expect(reads).toEqual([]);
});

test('a certificate for another host is refused', async () => {
  await failsWith(startSweep({ DATABASE_URL: `postgres://localhost:${database.port}/slateplane` }), /does not match/);
});

test('a server without TLS is refused', async ({ onTestFinished }) => {
  const plain = await startPostgres();
  onTestFinished(() => plain.stop());
  await failsWith(startSweep({ DATABASE_URL: `${plain.url}?sslmode=disable` }), /does not support SSL/);
});

test("without an override, the secret's own region is asked", () => {
  expect(secretsManagerUrl('eu-west-1', {})).toBe('https://secretsmanager.eu-west-1.amazonaws.com/');
  expect(secretsManagerUrl('cn-north-1', {})).toBe('https://secretsmanager.cn-north-1.amazonaws.com.cn/');
});
