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
  securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
  containers:
    - name: web
      image: nginx
      envFrom: [{ secretRef: { name: db } }]
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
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
    const profile =
      'apiVersion: tenantplane.io/v1alpha1\nkind: IsolationProfile\nspec: { level: baseline, controls: { podSecurity: privileged } }\n---\n';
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

  test("previews the pods of an application's workloads, and says what stays in the tenant", async () => {
    const template = { spec: { containers: [{ name: 'app', image: 'app' }] } };
    const named = (apiVersion, kind, spec?) => JSON.stringify({ apiVersion, kind, metadata: { name: 'shop' }, spec });
    const application = [
      named('v1', 'Namespace'),
      named('v1', 'ServiceAccount'),
      named('rbac.authorization.k8s.io/v1', 'Role'),
      named('v1', 'Service', { selector: { app: 'shop' } }),
      named('apps/v1', 'Deployment', { template }),
      named('batch/v1', 'CronJob', { jobTemplate: { spec: { template } } }),
      named('apps/v1', 'StatefulSet', { template, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: {} }] }),
    ].join('\n---\n');
    const [lax, strict] = await Promise.all(
      ['baseline', 'restricted'].map((level) => explain(['-f', '-', '--level', level], application)),
    );

    expect(parseAllDocuments(lax.stdout).map((document) => document.toJS())).toMatchObject([
      { kind: 'Service' },
      { kind: 'Pod', metadata: { name: 'shop-xxxxx-x-default-x-dev' } },
      { kind: 'Pod' },
      { kind: 'Pod', spec: { volumes: [{ persistentVolumeClaim: { claimName: 'data-shop-0-x-default-x-dev' } }] } },
      { kind: 'PersistentVolumeClaim', metadata: { name: 'data-shop-0-x-default-x-dev' } },
    ]);
    expect([lax.code, lax.stderr.match(/\w+(?= shop stays in the tenant)/g)]).toEqual([
      0,
      ['Namespace', 'ServiceAccount', 'Role'],
    ]);
    expect(strict).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/of Deployment shop is refused: it violates Pod Security "restricted".*drop ALL/),
    });
  });

  test.for([
    [[], undefined, 'Name the object with --name'],
    [['-f', '-'], 'apiVersion: v1\nkind: Pod\nmetadata: {}\n', 'stdin:3: metadata.name: is missing'],
    [['-f', '-'], 'apiVersion: v1\nkind: Pod\nmetadata: { name: a }\n', 'spec.containers is missing'],
    [['-f', '-'], 'apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: a }\n', 'spec.containers is missing'],
    [['-f', '-', '--kind', 'Secret'], SETTINGS, 'The files hold no Secret'],
  ] as const)('%j with %j fails, and names the cause', async ([args, input, cause]) => {
    expect(await explain([...args], input)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  });
});
