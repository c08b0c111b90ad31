import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { endedOn, TAGS } from '../../../controller/tenants/control-plane/versions.ts';
import { runCli } from '../../support/built-cli.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { admin, cluster, clusterScoped, objectsIn, provided, resourceOf, unique } from './host.ts';

const refs = { isolationProfileRef: { name: 'any' }, syncPolicyRef: { name: 'any' } };
const tenants = objectsIn('default');
const tryCreate = (kind: string, spec: object, name = 'dry') =>
  admin.create(resourceOf(kind), { metadata: { name, namespace: 'default' }, spec }, { dryRun: true });
const tryTenant = (spec: object, name?: string) => tryCreate('TenantCluster', { ...refs, ...spec }, name);

async function tryChange(from: object, to: object) {
  const name = unique('schema');
  await tenants.create('TenantCluster', name, { spec: { ...refs, ...from } });
  return tenants.patch('TenantCluster', name, { spec: to }).finally(() => tenants.delete('TenantCluster', name));
}

const upstream = { distribution: 'kubernetes', datastore: { type: 'etcd' } };

describe.skipIf(!provided).concurrent('the schemas', () => {
  test('two references are a whole tenant', async () => {
    expect((await tryTenant({})).spec).toEqual({
      ...refs,
      mode: 'shared',
      migration: { allowModeChange: false },
      kubernetesVersion: 'v1.37',
      controlPlane: {
        distribution: 'k3s',
        replicas: 1,
        audit: 'Metadata',
        datastore: { type: 'sqlite' },
        storage: { size: '1Gi' },
      },
      networking: {},
    });
  });

  test.each([
    [{ kubernetesVersion: 'v1.27' }, 'must be v1.28 to v1.38'],
    [{ kubernetesVersion: 'v1.39', controlPlane: upstream }, 'must be v1.28 to v1.38'],
    [{ kubernetesVersion: 'v1.38.0' }, 'to v1.37 for k3s'],
    [{ controlPlane: { distribution: 'kubernetes' } }, 'kubernetes needs datastore.type etcd'],
    [{ kubernetesVersion: '1.33' }, 'must be v1.28 to v1.38'],
    [{ controlPlane: { replicas: 2 } }, 'more than one replica needs datastore.type etcd'],
    [{ controlPlane: { replicas: 6, datastore: { type: 'etcd' } } }, 'less than or equal to 5'],
    [{ controlPlane: { datastore: { type: 'postgres' } } }, 'not yet served'],
    [{ controlPlane: { audit: 'RequestResponse' } }, 'supported values: "None", "Metadata", "Request"'],
    [{ controlPlane: { storage: { size: 'big' } } }, 'positive quantity'],
    [{ controlPlane: { extraTLSSANs: ['a,b'] } }, 'extraTLSSANs'],
    [{ controlPlane: { extraTLSSANs: ['$(K3S_TOKEN)'] } }, 'extraTLSSANs'],
    [{ networking: { serviceCIDR: '10.0.0.0' } }, 'serviceCIDR'],
    [{ expiresAfter: '3d' }, 'from 10s to 87600h'],
    [{ isolationProfileRef: undefined }, 'required, unless a templateRef'],
    [{ sleep: { afterIdle: '9s' } }, 'at least 10s'],
    [{ sleep: { afterIdle: '2d' } }, 'at least 10s'],
    [{ sleep: { wakeOn: [{ class: 'incidents' }] } }, 'task: Required'],
    [{ mode: 'private', controlPlane: upstream, sleep: { asleep: true } }, 'a private tenant cannot sleep'],
    [{ mode: 'private', controlPlane: upstream, sleep: { afterIdle: '1h' } }, 'a private tenant cannot sleep'],
    [{ resources: { memory: '4GB' } }, 'memory'],
    [{ resources: { cpu: 0 } }, 'cpu'],
    [{ controlPlane: { resources: { memory: '256Mi' } } }, 'at least 512Mi'],
    [{ controlPlane: { resources: { cpu: 0 } } }, 'at least 250m'],
  ])('%j is refused', async (spec, cause) => {
    await expect(tryTenant(spec)).rejects.toThrow(cause);
  });

  test.each(['a.b', 'a'.repeat(64)])('the name %s is refused', async (name) => {
    await expect(tryTenant({}, name)).rejects.toThrow('at most 63');
  });

  test.each([
    [{}, { mode: 'private' }, 'allowModeChange'],
    [{}, { kubernetesVersion: 'v1.32' }, 'cannot be downgraded'],
    [{ kubernetesVersion: 'v1.30' }, { kubernetesVersion: 'v1.32.1' }, 'one minor'],
    [{}, { controlPlane: { datastore: { type: 'etcd' } } }, 'immutable'],
    [{ controlPlane: { datastore: { type: 'etcd' } } }, { controlPlane: null }, 'immutable'],
    [{ controlPlane: upstream }, { controlPlane: { distribution: 'k3s' } }, 'immutable'],
    [{ controlPlane: upstream }, { controlPlane: { distribution: null } }, 'immutable'],
    [{}, { controlPlane: { storage: { size: '900Mi' } } }, 'cannot shrink'],
    [{}, { networking: { podCIDR: '10.1.0.0/16' } }, 'immutable'],
    [{ networking: { serviceCIDR: '10.1.0.0/16' } }, { networking: null }, 'immutable'],
  ])('from %j the change %j is refused', async (from, to, cause) => {
    await expect(tryChange(from, to)).rejects.toThrow(cause);
  });

  test.each([
    [{}, { mode: 'private', migration: { allowModeChange: true } }],
    [{ kubernetesVersion: 'v1.28.9' }, { kubernetesVersion: 'v1.29' }],
    [{ kubernetesVersion: 'v1.33.9' }, { kubernetesVersion: 'v1.33.1' }],
    [{}, { controlPlane: { storage: { size: '1100Mi' } } }],
  ])('from %j the change %j is accepted', async (from, to) => {
    expect((await tryChange(from, to)).spec).toMatchObject(to);
  });

  test('a sync policy gets its defaults, and refuses an interval that is no duration', async () => {
    const resources = [{ apiVersion: 'v1', kind: 'Pod', direction: 'toHost' }];
    const { spec } = await tryCreate('SyncPolicy', { resources });
    expect(spec).toMatchObject({ conflictPolicy: 'manual', explain: { retain: 100 } });
    await expect(tryCreate('SyncPolicy', { resources, driftDetection: { interval: '5 minutes' } })).rejects.toThrow(
      'interval',
    );
  });

  test('a sync policy cannot list a kind that it removes, where a later typo would delete its mirrors', async () => {
    const resources = [
      { apiVersion: 'v1', kind: 'Service', direction: 'toHost' },
      { apiVersion: 'example.com/v1', kind: 'Widget', direction: 'toHost' },
    ];
    const removing = (apiVersion, kind) =>
      tryCreate('SyncPolicy', { resources, removeMirrors: [{ apiVersion, kind }] });
    await expect(removing('v1', 'Service')).rejects.toThrow('cannot name a kind that resources lists');
    await expect(removing('example.com/v2', 'Widget')).rejects.toThrow('cannot name a kind that resources lists');
    await removing('serving.knative.dev/v1', 'Service');
  });

  test.each(Object.entries(TAGS))('every version that has a tag for %s is accepted', async (distribution, tags) => {
    for (const kubernetesVersion of Object.keys(tags)) {
      const { spec } = await tryTenant({ kubernetesVersion, controlPlane: { ...upstream, distribution } });
      expect(spec.kubernetesVersion).toBe(kubernetesVersion);
    }
  });

  test('the default version, and that of each example, has fixes until the middle of 2027 at least', async () => {
    const examples = ['infra/examples/tenant.yaml', 'examples/sleeping-team/host.yaml'].map(
      (file) => /kubernetesVersion: (\S+)/.exec(readFileSync(join(projectRoot, file), 'utf8'))[1],
    );
    for (const version of [(await tryTenant({})).spec.kubernetesVersion, ...examples]) {
      expect(endedOn(version, new Date('2027-06-30')), version).toBeUndefined();
    }
  });

  test('kubectl is refused a rule with an unknown key, or without peers unless it says anywhere', async () => {
    const name = unique('profile');
    await clusterScoped.create('IsolationProfile', name, { spec: { level: 'restricted' } });
    const allow = (rule) => {
      const patch = JSON.stringify({ spec: { controls: { allow: { egress: [rule] } } } });
      return cluster.kubectl('patch', 'isolationprofile', name, '--type=merge', '-p', patch);
    };
    const [to, ports] = [[{ ipBlock: { cidr: '203.0.113.0/24' } }], [{ port: 8080 }]];
    await expect(allow({ toFQDNs: ['example.com'], ports })).rejects.toThrow('anywhere: true');
    await expect(allow({ to, port: ports })).rejects.toThrow('unknown field spec.controls.allow.egress.port');
    await allow({ anywhere: true, ports });
    await expect(allow({ to })).rejects.toThrow('dropping ports would allow more');
    await allow({ to, ports: [] });
  });

  test('`access grant` gives edit in the whole tenant only when told so', async () => {
    const grant = (...flags) =>
      runCli(['tenant', 'access', 'grant', 'dev', 'bo', '--role=edit', '--kubeconfig', cluster.kubeconfig, ...flags]);
    expect(await grant()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('needs --namespace, or --all-namespaces'),
    });
    expect((await grant('--all-namespaces', '--namespace=a')).stderr).toContain('cannot be used with');
    expect((await grant('--all-namespaces')).stderr).toContain('There is no TenantCluster "dev"');
  });

  test('`render` leads with the newest upstream Kubernetes', async () => {
    const { spec } = parse((await runCli(['render', 'tenantcluster', 'dev'])).stdout);
    expect(spec).toMatchObject({ kubernetesVersion: 'v1.38', controlPlane: upstream });
  });

  test('`render` sets the audit log, sleep and expiry', async () => {
    const flags = ['--audit=None', '--after-idle=90m', '--expires-after=72h'];
    expect(parse((await runCli(['render', 'tenantcluster', 'dev', ...flags])).stdout).spec).toMatchObject({
      controlPlane: { audit: 'None' },
      sleep: { afterIdle: '1h30m', wakeOnRequest: true },
      expiresAfter: '72h',
    });
  });

  test('`render` refuses what the server would', async () => {
    for (const args of [
      ['Dev'],
      ['dev', '--kubernetes-version=v1.39'],
      ['dev', '--distribution=k3s', '--kubernetes-version=v1.38'],
      ['dev', '--replicas=6'],
    ]) {
      expect(await runCli(['render', 'tenantcluster', ...args])).toMatchObject({
        code: 1,
        stdout: '',
        stderr: expect.stringContaining('is invalid'),
      });
    }
  });

  test.each([
    ['tenantcluster', 'no', '--replicas=3', '-n', 'default'],
    ['tenantcluster', 'brief', '--audit=Request', '--after-idle=1h', '--expires-after=72h', '-n', 'default'],
    ['tenantcluster', 'light', '--distribution=k3s', '-n', 'default'],
    ['isolationprofile', '1e3', '--level=sandboxed'],
    ['syncpolicy', 'a.b'],
    ['tenanttemplate', 'review', '--expires-after=90m'],
    ['tenantcluster', 'pr-1', '--template=review', '-n', 'default'],
  ])('what `render %s %s` prints is accepted as it is', async (kind, name, ...flags) => {
    const { stdout: input } = await runCli(['render', kind, name, ...flags]);
    expect(await cluster.apply(input, '--dry-run=server', '--validate=strict', '-o', 'name')).toBe(
      `${kind}.tenantplane.io/${name}`,
    );
  });
});
