import { randomBytes } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { BUSYBOX, container, pod, serving } from './support/manifests.ts';
import { dev, host, newNamespace, rival, soon, test } from './support/world.ts';

describe.skipIf(!host)('a running pod', () => {
  const cleanUps = [];
  const shared = { onTestFinished: (cleanUp) => cleanUps.push(cleanUp) };
  let ns: Awaited<ReturnType<typeof newNamespace>>;

  beforeAll(async () => {
    ns = await newNamespace(shared);
    const containers = [
      container({ command: serving('served') }),
      container({
        name: 'echo',
        command: ['sh', '-c', "trap 'exit 0' TERM; echo started; while read line; do echo got $line; done"],
        stdin: true,
      }),
    ];
    await ns.apply(pod('box', {}, { containers, terminationGracePeriodSeconds: 1 }));
    await ns.wait('condition=Ready', 'pod/box');
  });
  afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

  test('logs -f follows what attach sends', async (context) => {
    const logs = ns.start(context, ['logs', '-f', 'box', '-c', 'echo']);
    await eventually(() => expect(logs.output).toBe('started\n'));
    const attached = ns.start(context, ['attach', '-i', 'box', '-c', 'echo']);
    attached.child.stdin.write('ping\n');
    await eventually(() => expect(logs.output).toBe('started\ngot ping\n'));
    expect(await ns.kubectl('logs', 'box', '-c', 'echo', '--tail=1')).toBe('got ping');
  });

  test('exec -it has a terminal, and gives the exit code', async (context) => {
    const inTerminal = (command) => ['script', '-qec', command.join(' '), '/dev/null'];
    const shell = ns.start(context, ['exec', '-it', 'box', '-c', 'main', '--', 'sh'], inTerminal);
    await eventually(() => expect(shell.output).toContain('$ '));
    shell.child.stdin.write('test -t 0 && echo $((6 * 7)); exit 3\n');
    expect(await shell.exited).toBe(3);
    expect(shell.output).toContain('42');
  });

  test('cp carries a file both ways unchanged', async ({ onTestFinished }) => {
    const dir = await mkdtemp(join(tmpdir(), 'slateplane-cp-'));
    onTestFinished(() => rm(dir, { recursive: true }));
    const bytes = randomBytes(5_000_000);
    await writeFile(join(dir, 'sent'), bytes);
    await ns.kubectl('cp', '-c', 'main', join(dir, 'sent'), 'box:/tmp/file');
    await ns.kubectl('cp', '-c', 'main', 'box:/tmp/file', join(dir, 'back'));
    expect((await readFile(join(dir, 'back'))).equals(bytes)).toBe(true);
  });

  test('port-forward reaches its port', async (context) => {
    const forward = ns.start(context, ['port-forward', '--address=127.0.0.1', 'pod/box', ':8080']);
    const address = await eventually(() => forward.output.match(/127\.0\.0\.1:\d+/)[0]);
    expect(await (await fetch(`http://${address}`)).text()).toBe('served\n');
  });

  test('debug adds a container, but not a privileged one', async () => {
    const debug = (name, profile) =>
      ns.kubectl('debug', 'box', `--image=${BUSYBOX}`, '-c', name, `--profile=${profile}`, '--', 'echo', 'inside');
    await debug('root', 'sysadmin');
    await debug('plain', 'restricted');
    await soon(async () => expect(await ns.kubectl('logs', 'box', '-c', 'plain')).toBe('inside'));
    expect((await ns.mirror('pod', 'box')).spec.ephemeralContainers.map(({ name }) => name)).toEqual(['plain']);
    await soon(async () =>
      expect(await ns.kubectl('describe', 'pod/box')).toContain('ephemeralContainers[root] is privileged'),
    );
  });

  test("is out of reach for another tenant's admin", async (context) => {
    const twin = await newNamespace(context, rival, ns.name);
    const { nodeName } = (await ns.get('pod/box')).spec;
    const { status } = await dev.get('node', nodeName);
    const nodeAt = (name, address) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name },
      status: { ...status, addresses: [{ type: 'Hostname', address }] },
    });
    const nodes = [
      nodeAt(`${ns.name}-own`, `kubelet.${rival.controlPlaneNamespace}.svc`),
      nodeAt(`${ns.name}-theirs`, status.addresses[0].address),
    ];
    await rival.kubectl('create', '-f', '-', { input: nodes });
    const logsVia = (node, path) =>
      twin.kubectl('get', '--raw', `/api/v1/nodes/${node.metadata.name}/proxy/containerLogs/${path}/echo`);

    expect(
      await dev.kubectl('get', '--raw', `/api/v1/nodes/${nodeName}/proxy/containerLogs/${ns.name}/box/echo`),
    ).toMatch(/^started/);
    await expect(logsVia(nodes[0], `${ns.name}/box`)).rejects.toThrow(/NotFound/);
    await expect(logsVia(nodes[0], `${dev.namespace}/${ns.nameOnHost('box')}`)).rejects.toThrow(/NotFound/);
    await expect(logsVia(nodes[1], `${ns.name}/box`)).rejects.toThrow(/certificate/);
  });
});
