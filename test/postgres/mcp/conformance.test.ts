import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { projectRoot, toolsDir } from '../../support/cluster/tools.ts';
import { condaProgram, run } from '../../support/programs.ts';
import { useWorld } from './world.ts';

const world = useWorld();
const CONFORMANCE = join(projectRoot, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');

// The other scenarios call tools of the suite's own sample server, or capabilities that a gateway does not declare.
const SCENARIOS = ['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection'];

const isNewEnough = Number.parseInt(process.versions.node, 10) >= 22;
const clusterNode = join(toolsDir, 'bin/node');
const installed = isNewEnough ? process.execPath : existsSync(clusterNode) && clusterNode;
const node = installed || (await condaProgram('node', ['nodejs=24']));
if (!node && process.env.CI) throw new Error('The conformance suite needs Node 22, or micromamba to fetch it.');

describe.skipIf(!node)('the official conformance suite, which needs Node 22 or micromamba', () => {
  // The suite cannot send a token. Everything else passes through as it is, Host and Origin too.
  const withToken = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${world.token}` };
    const relayed = request(world.gateway.url + incoming.url, { method: incoming.method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(relayed.on('error', () => outgoing.destroy()));
  });
  beforeAll(() => once(withToken.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => withToken.close().closeAllConnections());

  test.each([...SCENARIOS.map((name) => [name, '/mcp']), ['tools-list', '/mcp/classes/tickets']])(
    '%s passes at %s',
    async (scenario, path) => {
      const url = `http://127.0.0.1:${withToken.address().port}${path}`;
      const { stdout } = await run(node, [CONFORMANCE, 'server', '--url', url, '--scenario', scenario]);
      expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
    },
  );
});
