import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { createSettler } from '../../../controller/tenants/boundary/network-check.ts';
import { measure, serveProbe } from '../../../controller/tenants/boundary/network-probe.ts';

async function listening(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

/** What a connection to a port can meet. */
const PORTS = {
  answers: () => serveProbe(0, '127.0.0.1'),
  resets: () => listening((socket) => socket.resetAndDestroy()),
  'stays silent': () => listening(() => {}),
  'is taken by a proxy': () => listening((socket) => socket.end('HTTP/1.1 503 Service Unavailable\r\n\r\n')),
};

test.concurrent.for([
  ['answers', 'answers', 'ignored'],
  ['answers', 'resets', 'enforced'],
  ['answers', 'stays silent', 'enforced'],
  ['answers', 'is taken by a proxy', 'enforced'],
  ['resets', 'resets', 'unreachable'],
  ['stays silent', 'stays silent', 'unreachable'],
  ['resets', 'answers', 'ignored'],
])('if the allowed port %s and the denied one %s, the outcome is %s', async ([allowed, denied, outcome], context) => {
  const servers = await Promise.all([PORTS[allowed](), PORTS[denied]()]);
  context.onTestFinished(() => servers.forEach((server) => void server.close()));
  const [first, second] = servers.map((server) => server.address().port);
  await expect
    .poll(() => measure('127.0.0.1', { allowed: first, denied: second }), { timeout: 60_000 })
    .toMatchObject({ outcome });
});

/** The status that is reported after each finding, given as `STATUS@SECOND`. */
function reported(...findings: string[]) {
  const settler = createSettler();
  return findings.map((finding) => {
    const [status, second] = finding.split('@');
    settler.add({ status, reason: status }, Number(second) * 1000);
    return settler.settled()?.status;
  });
}

test('nothing is reported on the strength of one measurement', () => {
  expect(reported('True@0', 'False@2', 'True@4', 'True@6')).toEqual([undefined, undefined, undefined, 'True']);
});

test("a new pod's open moment and the probe's restart are not reported, and lasting ones are", () => {
  const brief = ['True@0', 'True@2', 'Unknown@60', 'Unknown@100', 'False@102', 'False@106', 'True@108'];
  expect(reported(...brief).slice(1)).toEqual(Array(6).fill('True'));
  expect(reported(...brief, 'False@170', 'False@180', 'Unknown@240', 'Unknown@300').slice(-4)).toEqual([
    'True',
    'False',
    'False',
    'Unknown',
  ]);
});
