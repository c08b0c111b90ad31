import { describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { runCli } from '../../support/built-cli.ts';

const explain = (args: string[], input?: string) =>
  runCli(['explain-sync', '--tenant', 'dev', '--tenant-namespace', 'team-dev', ...args], { input });

const SETTINGS =
  'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: settings, namespace: shop }\ndata: { debug: "no" }\n';
const pod = (extra: string) => `apiVersion: v1
kind: Pod
metadata: { name: web }
spec:
  containers: [{ name: web, image: nginx, envFrom: [{ secretRef: { name: db } }] }]
  ${extra}
`;

describe.concurrent('explain-sync', () => {
  test('predicts the name and the reverse mapping', async () => {
    const { stdout } = await explain(['--name', 'web']);
    expect(parse(stdout).host).toEqual({
      namespace: 'team-dev',
      name: 'web-x-default-x-dev',
      labels: {
        'app.kubernetes.io/managed-by': 'tenantplane',
        'tenantplane.io/tenant': 'dev',
        'tenantplane.io/virtual-namespace': 'default',
        'tenantplane.io/kind': 'Pod',
      },
      annotations: { 'tenantplane.io/virtual-namespace': 'default', 'tenantplane.io/virtual-name': 'web' },
    });
  });

  test('translates manifests, and tells on stderr what it leaves out', async () => {
    const { code, stdout, stderr } = await explain(['-f', '-'], `${SETTINGS}---\n${pod('nodeName: mine')}`);
    expect(parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS())).toMatchObject([
      { metadata: { name: 'settings-x-shop-x-dev', namespace: 'team-dev' }, data: { debug: 'no' } },
      { kind: 'Pod', spec: { automountServiceAccountToken: false } },
    ]);
    expect(stdout).toContain('name: db-x-default-x-dev');
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^stdin:6: Pod web is changed: spec.nodeName is ignored/),
    ]);
  });

  test('a profile among the files decides what is refused', async () => {
    const profile = 'apiVersion: tenantplane.io/v1alpha1\nkind: IsolationProfile\nspec: { level: baseline }\n---\n';
    const [strict, lax] = await Promise.all(
      ['', profile].map((first) => explain(['-f', '-'], first + pod('hostPID: true'))),
    );
    expect(strict).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('Pod web is refused: spec.hostPID'),
    });
    expect(lax).toMatchObject({ code: 0, stdout: expect.stringContaining('hostPID: true') });
  });

  test.for([
    [[], undefined, 'Name the object with --name'],
    [['-f', '-'], 'apiVersion: v1\nkind: Pod\nmetadata: {}\n', 'stdin:3: metadata.name: is missing'],
    [['-f', '-'], 'apiVersion: v1\nkind: Pod\nmetadata: { name: a }\n', 'spec.containers is missing'],
    [['-f', '-'], 'apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: a }\n', 'would bypass translation'],
    [['-f', '-', '--kind', 'Secret'], SETTINGS, 'The files hold no Secret'],
  ] as const)('%j with %j fails, and names the cause', async ([args, input, cause]) => {
    expect(await explain([...args], input)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  });
});
