import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { copiedSpec } from '../../../controller/tenants/snapshots/clone.ts';
import { registry } from '../../../shared/metrics.ts';
import { core, networkPolicy, pod } from '../../cluster/workloads/support/manifests.ts';
import { runCli } from '../../support/built-cli.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf, tenantManifests } from '../../support/tenants.ts';
import {
  admin,
  apply,
  cluster,
  clusterScoped,
  objectsIn,
  provided,
  reportPod,
  resourceOf,
  tenantAt,
  unique,
} from './host.ts';
import { abandonTenants, startReconciler } from './reconciler.ts';

const PROTECTION = 'tenantplane.io/deletion-protection';
const TENANTS = resourceOf('TenantCluster');
const RBAC = 'rbac.authorization.k8s.io';

/** A namespace, a profile, a policy and a template of one name. */
async function newTemplate(tenant = {}, rest = {}, { isLabelled = true } = {}) {
  const name = unique('fleet');
  for (const object of tenantManifests({ namespace: name }).slice(0, 3)) await apply(object);
  const references = { isolationProfileRef: { name }, syncPolicyRef: { name } };
  const spec = { tenant: { ...references, kubernetesVersion: 'v1.33', ...tenant }, ...rest };
  await clusterScoped.create('TenantTemplate', name, { spec });
  if (isLabelled)
    await clusterScoped.patch('Namespace', name, { metadata: { labels: { 'tenantplane.io/template': name } } });
  const manifest = (tenantName: string, spec = {}, metadata = {}) => ({
    metadata: { name: tenantName, namespace: name, ...metadata },
    spec: { templateRef: { name }, ...spec },
  });
  const status = async () => (await clusterScoped.get('TenantTemplate', name)).status;
  return {
    name,
    manifest,
    status,
    async add(tenantName: string, spec = {}) {
      // The policy that reads templates refuses all until the API server has discovered their kind.
      await eventually(() => admin.create(TENANTS, manifest(tenantName, spec)), { timeout: 120_000 });
      return tenantAt({ name: tenantName, namespace: name });
    },
    edit: (tenant: object) => clusterScoped.patch('TenantTemplate', name, { spec: { tenant } }),
    reaches: (reason: string) =>
      eventually(
        async () => {
          const template = await clusterScoped.get('TenantTemplate', name);
          const found = conditionOf(template, 'RolledOut');
          expect(found).toMatchObject({ reason, observedGeneration: template.metadata.generation });
          return { ...template.status, ...found };
        },
        { timeout: 180_000 },
      ),
  };
}

async function started(tenant) {
  await reportPod(tenant, 'k3s-0');
  await tenant.reaches({ phase: 'Ready' });
  return tenant;
}

describe.skipIf(!provided).concurrent('a template', () => {
  let reconciler: Awaited<ReturnType<typeof startReconciler>>;
  beforeAll(async () => {
    reconciler = await startReconciler();
    return reconciler.stop;
  });
  afterAll(abandonTenants);

  test('gives a team with every right in its namespace a tenant, and no way around it', async () => {
    const template = await newTemplate(
      { resources: { cpu: '4' }, networking: { egressPolicy: 'deny-by-default' }, expiresAfter: '72h' },
      { open: ['kubernetesVersion', 'sleep'] },
    );
    const { name: namespace, manifest } = template;
    const own = objectsIn(namespace);
    await own.create('ServiceAccount', 'team');
    await own.create('Role', 'all', { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] });
    await own.create('RoleBinding', 'all', {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: 'all' },
      subjects: [{ kind: 'ServiceAccount', name: 'team', namespace }],
    });
    const team = createKubeClient(await loadConnection(await cluster.kubeconfigFor(namespace, 'team')));
    const tryToCreate = (spec, metadata?) => team.create(TENANTS, manifest('more', spec, metadata), { dryRun: true });
    await eventually(
      () => expect(tryToCreate({ expiresAfter: '99h' })).rejects.toThrow('the template sets expiresAfter'),
      {
        timeout: 120_000,
      },
    );
    await team.create(TENANTS, manifest('dev', { sleep: { afterIdle: '1h' } }));
    const tenant = await started(tenantAt({ name: 'dev', namespace }));
    const filled = await tenant.object();
    expect(filled.spec).toMatchObject({
      kubernetesVersion: 'v1.33',
      resources: { cpu: '4' },
      sleep: { afterIdle: '1h' },
    });
    expect(Date.parse(filled.status.expiresAt) - Date.parse(filled.metadata.creationTimestamp)).toBe(72 * 3_600_000);
    expect(await cluster.kubectl('get', 'tc', '-n', namespace)).toContain(filled.status.expiresAt);

    const tryToPatch = (patch, options = {}) => team.patch(TENANTS, tenant, patch, { dryRun: true, ...options });
    const loose = { name: 'loose' };
    for (const spec of [
      { isolationProfileRef: loose, syncPolicyRef: loose },
      { syncPolicyRef: loose },
      { resources: { cpu: '400' } },
      { resources: { pods: 9000 } },
      { networking: { egressPolicy: 'unrestricted' } },
      { controlPlane: { expose: { loadBalancer: true } } },
      { expiresAfter: '9000h' },
    ]) {
      await expect(tryToCreate(spec), JSON.stringify(spec)).rejects.toThrow('the template sets');
      await expect(tryToPatch({ spec }), JSON.stringify(spec)).rejects.toThrow('the template sets');
    }
    await expect(tryToPatch({ spec: { expiresAfter: null } })).rejects.toThrow(
      'It leaves open: kubernetesVersion,sleep',
    );
    await expect(tryToPatch({ spec: { isolationProfileRef: null } })).rejects.toThrow('cannot be removed');
    for (const templateRef of [loose, null])
      await expect(tryToPatch({ spec: { templateRef } })).rejects.toThrow('admits only');
    await expect(tryToCreate({ templateRef: loose })).rejects.toThrow('admits only');
    await expect(tryToCreate({ ...filled.spec, templateRef: undefined })).rejects.toThrow('admits only');

    const annotate = (key: string, value: string | null) => tryToPatch({ metadata: { annotations: { [key]: value } } });
    const { annotations } = filled.metadata;
    const ways = {
      'opening a field': () => annotate('tenantplane.io/template-open', 'resources'),
      "dropping the controller's note": () => annotate('tenantplane.io/template-state', null),
      'outliving the expiry': () => annotate(PROTECTION, 'true'),
      "escaping the template's edits": () => annotate('tenantplane.io/paused', 'true'),
      'a copy of a whole tenant': () => tryToCreate(filled.spec, { annotations }),
      'lifting the default caps': () => tryToPatch({ status: { defaults: null } }, { subresource: 'status' }),
      'skipping the teardown': () => tryToPatch({ metadata: { finalizers: null } }),
      'an open policy': () =>
        team.create(resourceOf('NetworkPolicy'), {
          ...networkPolicy('all', { podSelector: {} }),
          metadata: { name: 'all', namespace },
        }),
      'deleting a policy': () => team.delete(resourceOf('NetworkPolicy'), { name: 'dev-default-deny', namespace }),
      'deleting the quota': () => team.delete(resourceOf('ResourceQuota'), { name: 'tenantplane', namespace }),
      'a pod that no policy selects': () =>
        team.create(resourceOf('Pod'), { ...pod('free'), metadata: { name: 'free', namespace } }),
      'taking the label off': () =>
        team.patch(
          resourceOf('Namespace'),
          { name: namespace },
          { metadata: { labels: { 'tenantplane.io/template': null } } },
        ),
    };
    for (const [way, attempt] of Object.entries(ways))
      await expect(attempt(), way).rejects.toThrow('takes the right to update TenantTemplates');

    await tryToPatch({ spec: { kubernetesVersion: 'v1.34', sleep: null } });
    await team.create(TENANTS, manifest('clone', copiedSpec(filled)));
    await started(tenantAt({ name: 'clone', namespace }));
    expect((await own.get('ResourceQuota', 'tenantplane')).spec.hard['limits.cpu']).toBe('4');
    team.close();

    const listed = await runCli(['tenant', 'list', '--kubeconfig', await cluster.kubeconfigFor(namespace, 'team')]);
    expect(listed.stdout).toMatch(new RegExp(` dev +Ready +v1.33 .* ${filled.status.expiresAt}$`, 'm'));
    expect(listed.stderr).toContain('leave out the control planes');
    const series = (name: string) => `slateplane_tenant_${name}{tenant_namespace="${namespace}",tenant="dev"} `;
    await eventually(
      async () => {
        const metrics = await registry.metrics();
        expect(metrics).toContain(`${series('requested_memory_bytes')}${256 * 2 ** 20}\n`);
        expect(metrics).toContain(`${series('requested_storage_bytes')}${2 ** 30}\n`);
        expect(metrics).toContain(series('awake_seconds_total'));
      },
      { timeout: 150_000 },
    );

    // Its tenants outlast it, under the same rules.
    await clusterScoped.delete('TenantTemplate', namespace);
    await (await template.add('late')).reaches({ phase: 'Pending', reason: 'TemplateNotFound' });
    await expect(tenant.patch({ spec: { resources: { cpu: '400' } } })).rejects.toThrow('the template sets');
    expect(await tenant.object()).toMatchObject({ spec: filled.spec, status: { phase: 'Ready' } });
  });

  test('stops a bad edit at the first of ten tenants, and brings a good one to all', async () => {
    const template = await newTemplate({ expiresAfter: '72h' });
    const tenants = await Promise.all([...'0123456789'].map((digit) => template.add(`t${digit}`).then(started)));
    const specs = () => Promise.all(tenants.map(async (tenant) => (await tenant.object()).spec));

    await template.edit({ isolationProfileRef: { name: 'misspelt' }, expiresAfter: '96h' });
    expect(await template.reaches('Halted')).toMatchObject({
      tenants: 10,
      updated: 1,
      message: expect.stringMatching(/t0 is unwell.*no IsolationProfile "misspelt"/),
    });
    await reconciler.reconcile(tenants[0]);
    const halted = await specs();
    expect(halted.filter(({ isolationProfileRef }) => isolationProfileRef.name === 'misspelt')).toHaveLength(1);
    expect(halted.map(({ expiresAfter }) => expiresAfter)).toEqual(Array(10).fill('96h'));

    // Neighbours can change their profile only together.
    const profile = { name: unique('next') };
    await clusterScoped.create('IsolationProfile', profile.name, { spec: { level: 'restricted' } });
    await template.edit({ isolationProfileRef: profile });
    expect(await template.reaches('Complete')).toMatchObject({ updated: 10 });
    expect(await specs()).toMatchObject(Array(10).fill({ isolationProfileRef: profile }));
  });

  test('sets what cannot change only in new tenants, and leaves them what they chose', async () => {
    const controlPlane = { distribution: 'kubernetes', datastore: { type: 'etcd' }, storage: { size: '500Mi' } };
    const open = ['kubernetesVersion', 'resources.cpu'];
    const template = await newTemplate({ controlPlane, resources: { cpu: '1' } }, { open }, { isLabelled: false });
    const [follower, greedy] = [
      await template.add('follower'),
      await template.add('greedy', { resources: { pods: 9 } }),
    ];
    // Both values look as if nobody had chosen them.
    const chosen = { kubernetesVersion: 'v1.37', resources: { cpu: '1' } };
    const kind = { apiVersion: TENANTS.apiVersion, kind: TENANTS.kind };
    await cluster.apply({ ...kind, ...template.manifest('applied', chosen) });
    await admin.apply(TENANTS, template.manifest('server-side', chosen), { fieldManager: 'flux' });
    await greedy.reaches({ reason: 'FieldNotOpen', message: expect.stringContaining('sets resources.pods') });
    await eventually(async () => expect(await template.status()).toMatchObject({ updated: 3 }));

    await template.edit({ kubernetesVersion: 'v1.34', controlPlane: null, resources: { cpu: '2' } });
    await greedy.patch({ spec: { resources: null } });
    await template.reaches('Complete');
    expect((await follower.object()).spec).toMatchObject({
      kubernetesVersion: 'v1.34',
      controlPlane: { ...controlPlane, storage: { size: '1Gi' } },
      resources: { cpu: '2' },
    });
    expect((await greedy.object()).spec.controlPlane.distribution).toBe('k3s');
    for (const name of ['applied', 'server-side'])
      expect((await follower.own.get('TenantCluster', name)).spec).toMatchObject(chosen);
  });

  test('stays halted when the tenant that failed has gone, until an admin says to go on', async () => {
    const template = await newTemplate();
    const [first, second] = await Promise.all(['a', 'b'].map((name) => template.add(name).then(started)));
    await template.edit({ syncPolicyRef: { name: 'misspelt' } });
    await template.reaches('Halted');
    await admin.delete(TENANTS, first);
    await eventually(async () => expect((await template.reaches('Halted')).message).toContain('and has gone'));
    expect((await second.object()).spec.syncPolicyRef.name).toBe(template.name);

    const annotations = { 'tenantplane.io/go-on-without': `${template.name}/a` };
    await clusterScoped.patch('TenantTemplate', template.name, { metadata: { annotations } });
    await eventually(async () => expect((await second.object()).spec.syncPolicyRef.name).toBe('misspelt'));
  });

  test('closes a field at once, and then takes back what a team had given itself', async () => {
    const template = await newTemplate({ expiresAfter: '72h' }, { open: ['resources', 'networking'] });
    const own = { resources: { pods: 9000, cpu: '2' }, networking: { egressPolicy: 'deny-by-default' } };
    const [, waiting] = await Promise.all(['a', 'b'].map((name) => template.add(name, own).then(started)));
    await expect(template.edit({ expiresAfter: null })).rejects.toThrow('permanent');
    const spec = { open: ['resources.cpu'], tenant: { syncPolicyRef: { name: 'misspelt' } } };
    await clusterScoped.patch('TenantTemplate', template.name, { spec });
    await template.reaches('Halted');
    await expect(waiting.patch({ spec: { resources: { pods: 9001 } } })).rejects.toThrow(
      'It leaves open: resources.cpu',
    );

    // Its tenants are on sqlite, so they cannot follow in this.
    const controlPlane = { datastore: { type: 'etcd' }, replicas: 3 };
    await template.edit({ syncPolicyRef: { name: template.name }, controlPlane });
    await template.reaches('Complete');
    const kept = { ...own, resources: { pods: 500, cpu: '2' }, controlPlane: { replicas: 1 } };
    expect((await waiting.object()).spec).toMatchObject(kept);
  });

  test("keeps a Secret out of the status when the tenant's own keys are refused", async () => {
    const template = await newTemplate();
    const name = `${template.name}-talkative`;
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['secrets'] };
    const spec = {
      matchConstraints: { resourceRules: [rule] },
      matchConditions: [{ name: 'own', expression: `request.namespace.endsWith('${template.name}')` }],
      validations: [{ expression: 'false', messageExpression: "'holds ' + object.data.map(key, key).join()" }],
    };
    const apiVersion = 'admissionregistration.k8s.io/v1';
    await cluster.apply({ apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec });
    const binding = { policyName: name, validationActions: ['Deny'] };
    await cluster.apply({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name }, spec: binding });
    const probe = ['create', 'secret', 'generic', 'probe', '--from-literal=a=b', '--dry-run=server'];
    await eventually(() => expect(cluster.kubectl(...probe, '-n', template.name)).rejects.toThrow('holds a'));

    const tenant = await template.add('dev');
    await tenant.reaches({ reason: 'HostRefused', message: expect.stringContaining('by admission control') });
    expect(JSON.stringify((await tenant.object()).status)).not.toContain('holds');
  });

  test('is refused what a tenant would be, an unknown open field, and a manifest without a name', async () => {
    await expect(newTemplate({ controlPlane: { replicas: 3 } })).rejects.toThrow('needs datastore.type etcd');
    await expect(newTemplate({ expireAfter: '1h' })).rejects.toThrow('unknown field spec.tenant.expireAfter');
    for (const field of ['slep', 'isolationProfileRef'])
      await expect(newTemplate({}, { open: [field] })).rejects.toThrow(`Unsupported value: "${field}"`);
    await expect(newTemplate({}, { manifests: [core('ConfigMap', undefined)] })).rejects.toThrow('needs metadata.name');
  });

  test('expires its tenants, all but a protected one, and no edit does so at once', async () => {
    const template = await newTemplate({ expiresAfter: '72h' }, { open: ['expiresAfter'] });
    const lasting = await started(await template.add('lasting'));
    await expect(lasting.patch({ spec: { expiresAfter: '10s' } })).rejects.toThrow('at once');
    await eventually(async () => expect((await template.status()).oldestCreation).toBeDefined());
    await expect(template.edit({ expiresAfter: '10s' })).rejects.toThrow('at once');
    await lasting.patch({ spec: { expiresAfter: '2h' } });

    await lasting.patch({ metadata: { annotations: { [PROTECTION]: 'true' } }, spec: { expiresAfter: '10s' } });
    const brief = await template.add('brief', { expiresAfter: '10s' });
    await lasting.reaches({ status: 'True', reason: 'DeletionProtected' }, 'Expired');
    const protect = (value) => lasting.patch({ metadata: { annotations: { [PROTECTION]: value } } });
    await expect(protect(null)).rejects.toThrow('the tenant has expired');
    await protect('false');
    await Promise.all([brief.gone(), lasting.gone()]);

    for (const { plane } of [brief, lasting]) expect(await clusterScoped.get('Namespace', plane.name)).toBeUndefined();
    for (const kind of ['Secret', 'NetworkPolicy', 'ResourceQuota', 'LimitRange', 'RoleBinding'])
      expect(await lasting.own.names(kind), kind).toEqual([]);
  });
});
