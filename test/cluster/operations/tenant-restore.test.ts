import { describe, inject, test } from 'vitest';
import { openInstalledCluster } from '../../support/cluster/installed-cluster.ts';
import { openTerminal } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { createTenant, ON_K3S, openTenant } from '../../support/tenants.ts';

const dir = inject('installedClusterDir');

const CASES = [
  { distribution: 'k3s', spec: ON_K3S, variables: {} },
  { distribution: 'kubernetes', spec: {}, variables: { HELPER_IMAGE: 'localhost/busybox:rig' } },
];

describe.skipIf(!dir).concurrent.each(CASES)('a tenant on $distribution', ({ distribution, spec, variables }) => {
  test('is deleted, made again, and restored from its backup', async ({ expect, onTestFinished }) => {
    const cluster = openInstalledCluster(dir);
    const namespace = `restore-${distribution}`;
    const options = { namespace, spec };
    const terminal = openTerminal({
      exec: cluster.exec,
      variables: { NAMESPACE: namespace, TENANT: 'dev', ...variables },
    });
    onTestFinished(terminal.close);
    const mirrors = async () => {
      const { items } = await cluster.get('secrets', '-n', namespace, '-l', 'tenantplane.io/virtual-namespace=default');
      return items.map(({ metadata }) => metadata.name);
    };

    const original = await createTenant(cluster, options);
    onTestFinished(() => original.remove());
    await original.kubectl('create', 'secret', 'generic', 'kept', '--from-literal=plan=a');
    const { metadata, data } = await original.get('secret', 'kept');
    const authority = async () =>
      (await cluster.get('secret', 'pki', '-n', original.controlPlaneNamespace)).data['server-ca.crt'];
    const originalAuthority = await authority();
    await terminal.follow('operating/operations.md', 'Back up a tenant');
    await original.remove({ wait: true });

    const empty = await createTenant(cluster, options);
    expect(await authority()).not.toBe(originalAuthority);
    await empty.kubectl('create', 'secret', 'generic', 'later');
    await eventually(async () => expect(await mirrors()).toEqual(['later-x-default-x-dev']), { timeout: 180_000 });

    await terminal.type('cp -r backup-dev damaged && truncate -s 1000 damaged/*.tar.gz');
    await expect(terminal.type('infra/tenant-backup.sh restore $NAMESPACE dev damaged')).rejects.toThrow('is damaged');
    expect((await empty.object()).metadata.annotations).not.toHaveProperty(['tenantplane.io/paused']);

    await terminal.follow('operating/operations.md', 'Restore a tenant');
    const restored = await openTenant(cluster, options);
    expect(await authority()).toBe(originalAuthority);
    const secrets = await eventually(() => restored.get('secrets'));
    expect(secrets.items).toMatchObject([{ metadata: { uid: metadata.uid }, data }]);
    await eventually(async () => expect(await mirrors()).toEqual(['kept-x-default-x-dev']), { timeout: 180_000 });
  });
});
