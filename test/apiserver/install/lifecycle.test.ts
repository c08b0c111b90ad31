import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { helmPath } from '../../../infra/helm.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { spawnCli } from '../../support/built-cli.ts';
import { systemNamespace } from '../../support/cluster/installed-cluster.ts';
import { canRunCluster, type StartedCluster, startCluster } from '../../support/cluster/start-cluster.ts';
import { toolsDir } from '../../support/cluster/tools.ts';
import { openTerminal, type Terminal } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { createDatabase, findPostgres } from '../../support/postgres.ts';

// Uninstalling would break the suites that share the one-node cluster, so this one has a control plane of its own.
describe.skipIf(!canRunCluster('api'))('following docs/operating/install.md', () => {
  let cluster: StartedCluster;
  let terminal: Terminal;
  let clusterAsFound: string[];
  const follow = (heading: string) => terminal.follow('operating/install.md', heading);

  async function inventory() {
    const kinds = 'namespaces,crds,clusterroles,clusterrolebindings,roles,rolebindings,secrets,persistentvolumeclaims';
    const policies = 'validatingadmissionpolicies,validatingadmissionpolicybindings,networkpolicies,resourcequotas';
    const { items } = await cluster.get(`${kinds},${policies},limitranges,services,pods`, '--all-namespaces');
    return items.map(({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}/${metadata.name}`);
  }

  async function expectPodsAdmitted() {
    const { metadata } = await cluster.get('namespace', systemNamespace);
    expect(metadata.labels['pod-security.kubernetes.io/enforce']).toBe('restricted');
    await eventually(async () => {
      const { items } = await cluster.get('pods', '-n', systemNamespace);
      expect(items.map(({ spec }) => `${spec.containers[0].name} ${spec.containers[0].image}`)).toEqual(
        [
          'controller',
          'controller',
          'egress-proxy',
          'egress-proxy',
          'gateway',
          'gateway',
          'network-probe',
          'worker',
        ].map((name) => `${name} example.com/sp:${manifest.version}`),
      );
    });
  }

  /** No pod runs here, so the controller is a local process with the installed account's token. */
  async function runController() {
    const postgres = await findPostgres();
    onTestFinished(async () => void (await postgres.stop()));
    const database = await createDatabase(postgres.url);
    const kubeconfig = await cluster.kubeconfigFor(systemNamespace, 'slateplane-controller');
    const env = { DATABASE_URL: database.url };
    const { child, exited } = spawnCli(['controller', '--kubeconfig', kubeconfig, '--port=0'], { env });
    const stop = async () => void (child.kill('SIGKILL') && (await exited));
    onTestFinished(stop);
    return stop;
  }

  beforeAll(async () => {
    cluster = await startCluster('api', 'install');
    terminal = openTerminal({
      programs: { kubectl: join(toolsDir, 'bin/kubectl'), helm: helmPath() },
      variables: {
        KUBECONFIG: cluster.kubeconfig,
        IMAGE: 'example.com/sp',
        DATABASE_URL: 'postgres://u:p%40$s@db/x?a=b&c=d',
      },
    });
    clusterAsFound = await inventory();
  });

  afterAll(async () => {
    terminal?.close();
    await cluster?.stop();
  });

  test('kubectl installs under restricted Pod Security, and the uninstall leaves nothing of ours', async () => {
    await follow('Create the namespace and the database Secret');
    await follow('Install with kubectl');
    await expectPodsAdmitted();
    const { data } = await cluster.get('secret', 'slateplane-database', '-n', systemNamespace);
    expect(atob(data.url)).toBe('postgres://u:p%40$s@db/x?a=b&c=d');

    const stopController = await runController();
    await cluster.apply({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
      provisioner: 'example.com/none',
    });
    await terminal.type('kubectl apply -f infra/examples/tenant.yaml -f infra/examples/contexts.yaml');
    await eventually(async () => {
      const objects = (await inventory()).join('\n');
      expect(objects).toContain('Pod cp-x-dev-x-team-dev/etcd-0');
      expect(objects).toContain('Role default/kslate-incidents-fixer');
    });

    await follow('Delete tenants and classes');
    await stopController();
    await follow('Remove a kubectl installation');
    await eventually(
      async () => {
        expect((await inventory()).sort()).toEqual([...clusterAsFound, 'Namespace /team-dev'].sort());
      },
      { timeout: 120_000, interval: 500 },
    );
    const { metadata } = await cluster.get('namespace', 'team-dev');
    expect(metadata.labels).toEqual({ 'kubernetes.io/metadata.name': 'team-dev' });
  });

  test('Helm installs and upgrades under restricted Pod Security, and the uninstall leaves nothing of ours', async () => {
    const before = await inventory();
    await follow('Create the namespace and the database Secret');
    await follow('Install with Helm');
    await expectPodsAdmitted();

    const crd = ['crd', 'tenantclusters.tenantplane.io'];
    await cluster.kubectl('patch', ...crd, '--type=json', '-p', '[{"op":"remove","path":"/spec/names/shortNames"}]');
    await follow('Install with Helm');
    expect((await cluster.get(...crd)).spec.names.shortNames).toEqual(['tc']);

    await follow('Delete tenants and classes');
    await follow('Remove a Helm installation');
    expect(await inventory()).toEqual(before);
  });
});
