import { join } from 'node:path';
import * as v2 from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { onTestFinished } from 'vitest';

const MAIN = join(import.meta.dirname, '../../../dist/cli/main.js');
const about = { name: 'test', version: '1' };
const version2 = { Http: v2.StreamableHTTPClientTransport, Stdio: StdioV2 };

/** The official clients. */
export const CLIENTS = {
  'version 1': { create: () => new ClientV1(about), Http: HttpV1, Stdio: StdioV1 },
  'version 2 on a 2025 revision': {
    create: () => new v2.Client(about, { versionNegotiation: { mode: 'legacy' } }),
    ...version2,
  },
  'version 2 on 2026-07-28': {
    create: () => new v2.Client(about, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    ...version2,
  },
};

export function connectHttp(kind, url, token, headers = {}, path = '/mcp') {
  const requestInit = { headers: { authorization: `Bearer ${token}`, ...headers } };
  return connect(kind, new CLIENTS[kind].Http(new URL(url + path), { requestInit }));
}

export function connectBridge(kind, env, flags: string[] = []) {
  return connect(
    kind,
    new CLIENTS[kind].Stdio({ command: process.execPath, args: [MAIN, 'mcp', ...flags], env, stderr: 'ignore' }),
  );
}

/** `call` gives a tool's JSON, and throws unless `isError` is set for refusals alone. */
async function connect(kind, transport) {
  const client = CLIENTS[kind].create();
  onTestFinished(() => client.close());
  await client.connect(transport);
  async function call(name, args = {}) {
    const { content, isError = false } = await client.callTool({ name, arguments: args });
    const answer = JSON.parse(content[0].text);
    if (isError !== Boolean(answer?.error)) throw new Error(`isError is ${isError} for ${content[0].text}`);
    return answer;
  }
  return { client, call };
}
