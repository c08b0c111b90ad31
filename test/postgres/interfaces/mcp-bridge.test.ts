import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useGateway } from './fixture.ts';
import { CLIENTS, connectBridge } from './mcp-clients.ts';
import { walkEveryOperation } from './walk.ts';

const gateway = useGateway();
const lines = (...messages) => messages.map((each, id) => `{"jsonrpc":"2.0","id":${id},${each}}\r\n`).join('');
const toolCall = (name, args) => `"method":"tools/call","params":{"name":"${name}","arguments":${args}}`;
const answers = (stdout) =>
  stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .sort((a, b) => a.id - b.id);

test.each(Object.keys(CLIENTS))('client %s calls every tool through the bridge', async (kind) => {
  const { call } = await connectBridge(kind, gateway.env());
  await walkEveryOperation(call, kind);
});

test.each(['version 1', 'version 2 on 2026-07-28'])(
  'with client %s the token file is read again for each request',
  async (kind) => {
    const file = gateway.file('token', gateway.keys.agent);
    const { call } = await connectBridge(kind, { SLATEPLANE_URL: gateway.url, SLATEPLANE_TOKEN_FILE: file });
    const describeJobs = () => call('describe_class', { class: 'jobs' });
    expect((await describeJobs()).roles).toEqual(['agent']);
    for (const token of ['expired', '']) {
      writeFileSync(file, token);
      expect((await describeJobs()).error.code).toBe('UNAUTHENTICATED');
    }
    writeFileSync(file, `${gateway.keys.viewer}\n`);
    expect((await describeJobs()).roles).toEqual(['viewer']);
  },
);

test('lines go as written, a bad one harms no other, and all are answered before the bridge ends', async () => {
  const create = toolCall(
    'create_record',
    '{"class":"jobs","id":"big","writes":[{"field":"count","value":9007199254740993}]}',
  );
  const { stdout, code } = await gateway.cli(['mcp'], {
    input: `not json\n\n${lines('"method":"ping"', create, '"method":7')}`,
  });
  const [unparsed, ping, refused, malformed] = answers(stdout);
  expect([code, unparsed.error.code, ping.result, malformed.error.message]).toEqual([
    0,
    -32700,
    {},
    expect.stringContaining('INVALID_REQUEST'),
  ]);
  expect(JSON.parse(refused.result.content[0].text).error.code).toBe('INVALID_VALUE');
});

test('a call that waits holds up no other, and can be cancelled', async () => {
  const wait = toolCall('claim_next', '{"class":"jobs","field":"run","where":["note:none"],"wait":25}');
  const cancel = '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}\n';
  const { stdout } = await gateway.cli(['mcp'], { input: lines(wait, '"method":"ping"') + cancel });
  expect(answers(stdout)).toEqual([{ jsonrpc: '2.0', id: 1, result: {} }]);
});

test('a change whose reply was lost is retried, and made once', async () => {
  await gateway.client().class('jobs').create('lost');
  let requests = 0;
  const proxy = createServer(async (request, response) => {
    const reply = await fetch(`${gateway.url}/mcp`, {
      method: 'POST',
      headers: request.headers,
      body: await text(request),
    });
    if (++requests === 1) response.destroy();
    else response.end(await reply.text());
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  const input = lines(toolCall('write', '{"class":"jobs","id":"lost","writes":[{"field":"log","value":1}]}'));
  const { stdout } = await gateway.cli(['mcp', '--url', `http://127.0.0.1:${proxy.address().port}`], { input });
  expect([requests, answers(stdout)[0].result.isError]).toEqual([2, undefined]);
  expect((await gateway.client().class('jobs').get('lost')).fields.log.count).toBe(1);
});

describe('under a rate limit', () => {
  const limited = useGateway({ rateLimit: 1 });
  const listClasses = toolCall('list_classes', '{}');

  test('a tool call is refused in its result, and the bridge waits and repeats it', async () => {
    const headers = { authorization: `Bearer ${limited.keys.viewer}`, 'content-type': 'application/json' };
    const direct = async () =>
      (await (await fetch(`${limited.url}/mcp`, { method: 'POST', headers, body: lines(listClasses) })).json()).result;
    const refused = (await Promise.all(Array.from({ length: 30 }, direct))).find(({ isError }) => isError);
    expect(JSON.parse(refused.content[0].text).error.code).toBe('RATE_LIMITED');

    const { stdout } = await limited.cli(['mcp'], { input: lines(listClasses, listClasses) });
    expect(answers(stdout).map(({ result }) => JSON.parse(result.content[0].text).classes.length)).toEqual([2, 2]);
  });
});
