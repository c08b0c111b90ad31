import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runCli, spawnCli } from '../../support/built-cli.ts';
import { kubectlFor } from '../../support/cluster/kubectl.ts';
import { eventually } from '../../support/eventually.ts';
import { createTenant, openTenant, type Tenant } from '../../support/tenants.ts';
import { host, PATIENTLY } from './host.ts';

const namespace = 'access';
const access = (...args: string[]) =>
  runCli(['tenant', 'access', ...args, '-n', namespace, '--kubeconfig', host.kubeconfig]);

describe.skipIf(!host)('access to a tenant', () => {
  let tenant: Tenant;
  beforeAll(async () => {
    tenant = await createTenant(host, { namespace });
    await tenant.kubectl('create', 'namespace', 'agents');
  });
  afterAll(() => tenant.remove());

  /** Saved as PowerShell's `>` would save it. */
  async function grant(user: string, ...flags: string[]) {
    const { stdout, stderr, code } = await access('grant', 'dev', user, ...flags);
    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining('It works until') });
    const file = join(host.dir, `cluster/granted-${Math.random()}`);
    await writeFile(file, `\ufeff${stdout}`, 'utf16le');
    return { file, token: /token: (\S+)/.exec(stdout)[1] };
  }

  /** `tenant connect`, by someone who may only forward ports on the host. */
  async function connectAs(file: string) {
    const plane = ['-n', tenant.controlPlaneNamespace];
    await host.kubectl('create', 'serviceaccount', 'ann', ...plane);
    await host.kubectl(
      'create',
      'role',
      'tunnel',
      '--verb=get,list,create',
      '--resource=pods,pods/portforward',
      ...plane,
    );
    const subject = `--serviceaccount=${tenant.controlPlaneNamespace}:ann`;
    await host.kubectl('create', 'rolebinding', 'tunnel', '--role=tunnel', subject, ...plane);
    const config = JSON.parse(await host.kubectl('config', 'view', '--flatten', '-o', 'json'));
    config.users[0].user = { token: (await host.kubectl('create', 'token', 'ann', ...plane)).trim() };
    const [limited, output] = ['limited', 'tunnelled'].map((name) => join(host.dir, `cluster/${name}.conf`));
    await writeFile(limited, JSON.stringify(config));

    const args = ['tenant', 'connect', 'dev', '-n', namespace, '--kubeconfig', limited];
    expect((await runCli(args)).stderr).toMatch(/secrets.*forbidden/);
    const connect = spawnCli([...args, '--as', file, '-o', output]);
    onTestFinished(() => void connect.child.kill());
    await eventually(
      () => expect(connect.output).toMatchObject({ stdout: `export KUBECONFIG=${output}\n` }),
      PATIENTLY,
    );
    return kubectlFor(output);
  }

  test("a teammate gets a role in one namespace without the admin's Secret, until a new grant or a revocation", async () => {
    const user = 'Ann <ann@example.com>';
    const { file, token } = await grant(user, '--role=edit', '--namespace=agents', '--ttl=1h');
    const { iat, exp } = JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString());
    expect(exp - iat).toBe(3600);
    expect((await access('list', 'dev')).stdout).toMatch(/Ann <ann@example.com> +edit +agents +20/);

    const ann = await connectAs(file);
    await eventually(() => ann.kubectl('create', 'configmap', 'mine'));
    expect((await tenant.get('configmap', 'mine', '-n', 'agents')).metadata.name).toBe('mine');
    await expect(ann.get('configmaps', '-n', 'default')).rejects.toThrow('Forbidden');

    const viewer = `--token=${(await grant(user, '--role=view')).token}`;
    await expect(ann.get('configmaps')).rejects.toThrow(/Forbidden|logged in/);
    await eventually(() => ann.get('configmaps', '-n', 'default', viewer));
    await expect(ann.kubectl('delete', 'configmap', 'mine', viewer)).rejects.toThrow('Forbidden');

    expect(await access('revoke', 'dev', user)).toMatchObject({ code: 0 });
    await eventually(() => expect(ann.get('configmaps', viewer)).rejects.toThrow('logged in'), PATIENTLY);
    expect((await access('list', 'dev')).stdout).not.toContain('ann');
  });

  test.each([
    [['grant', 'dev', 'bo', '--role=edit', '--namespace=nowhere'], 'has no namespace "nowhere"'],
    [['grant', 'dev', 'bo', '--role=edit', '--ttl=1m'], 'Expected 10m to'],
    [['revoke', 'dev', 'nobody'], 'has no access to revoke'],
    [['revoke', 'dev'], 'Name a user, or give --admin'],
  ])('%j is refused', async (args, cause) => {
    expect(await access(...args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  });

  test('the admin cannot be locked out, and a revoked admin kubeconfig has no rights', async () => {
    await tenant.kubectl('delete', 'clusterrolebinding', 'slateplane:admin', '--wait=false');
    await eventually(() => tenant.get('clusterrolebinding', 'slateplane:admin'), PATIENTLY);

    expect(await access('revoke', 'dev', '--admin')).toMatchObject({ code: 0 });
    await expect(tenant.get('namespaces')).rejects.toThrow('Forbidden');
    tenant = await openTenant(host, { namespace });
    expect((await tenant.get('namespaces')).items).not.toEqual([]);
  });
});
