import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadConnection } from '../../../controller/kube/client/connection.ts';
import { createKubeClient } from '../../../controller/kube/client/kube-client.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { eventually } from '../../support/eventually.ts';
import { admin, applyTenant, cluster, clusterScoped, objectsIn, provided, resourceOf, unique } from './host.ts';
import { abandonTenants, readyTenant, startReconciler } from './reconciler.ts';

const SCOPE = 'slateplane-controller-scope';
const HARDENING = 'slateplane-tenant-hardening';
const dryRun = { dryRun: true };
const container = (name: string, privileged = false) => ({ name, image: 'none', securityContext: { privileged } });
const rbac = { apiGroup: 'rbac.authorization.k8s.io' };
const account = { kind: 'ServiceAccount', name: 'slateplane-controller', namespace: 'slateplane-system' };

describe.skipIf(!provided)('admission', () => {
  let reconciler: Awaited<ReturnType<typeof startReconciler>>;
  let tenant: Awaited<ReturnType<typeof applyTenant>>;
  const runtimeClassName = unique('kata');

  beforeAll(async () => {
    reconciler = await startReconciler();
    await clusterScoped.create('RuntimeClass', runtimeClassName, { handler: 'kata' });
    // Pod Security is out of the way, so that it is the policy that refuses.
    tenant = await applyTenant({
      profile: { level: 'sandboxed', controls: { podSecurity: 'privileged', runtimeClassName } },
    });
    for (const type of ['AdmissionHardening', 'ControllerRBACScoped']) await tenant.reaches({ status: 'True' }, type);
    await tenant.own.find('ServiceAccount', 'default');
    return () => reconciler.stop();
  });
  afterAll(abandonTenants);

  describe("in a tenant's namespace", () => {
    const pod = (spec: object, namespace = tenant.namespace) => ({
      metadata: { name: 'probe', namespace },
      spec: { runtimeClassName, containers: [container('main')], ...spec },
    });
    const tryPod = (spec: object, namespace?: string) => admin.create(resourceOf('Pod'), pod(spec, namespace), dryRun);

    test.each([
      [{ containers: [container('main'), container('side', true)] }, 'blocks privileged containers'],
      [{ initContainers: [container('init', true)] }, 'blocks privileged containers'],
      [{ volumes: [{ name: 'root', hostPath: { path: '/' } }] }, 'blocks hostPath volumes'],
      [{ runtimeClassName: undefined }, 'requires runtimeClassName kata-'],
    ])('refuses the pod %j, which it allows elsewhere', async (spec, cause) => {
      await expect(tryPod(spec)).rejects.toThrow(new RegExp(`${HARDENING}.*${cause}`));
      await expect(tryPod(spec, 'default')).resolves.toBeDefined();
    });

    test('admits a pod that keeps to the profile, and no privileged ephemeral container in it', async () => {
      await eventually(() => admin.create(resourceOf('Pod'), pod({})));
      const debug = (privileged: boolean) =>
        tenant.own.patch(
          'Pod',
          'probe',
          { spec: { ephemeralContainers: [container('debug', privileged)] } },
          { subresource: 'ephemeralcontainers' },
        );
      await expect(debug(true)).rejects.toThrow('blocks privileged containers');
      await expect(debug(false)).resolves.toBeDefined();
    });
  });

  describe("of the controller's account", () => {
    let controller: ReturnType<typeof createKubeClient>;
    const create = (kind: string, metadata: object, rest = {}) =>
      controller.create(resourceOf(kind), { metadata, ...rest }, dryRun);
    const label = (name: string, labels: object) =>
      controller.patch(resourceOf('Namespace'), { name }, { metadata: { labels } }, dryRun);
    const bind = (namespace: string, name: string, role: string, subject = account) =>
      create(
        'RoleBinding',
        { name, namespace },
        { roleRef: { ...rbac, kind: 'ClusterRole', name: role }, subjects: [subject] },
      );
    beforeAll(async () => {
      controller = createKubeClient(await loadConnection(provided.controllerKubeconfig));
      return controller.close;
    });

    test('RBAC gives it no Secret, and no write, in a namespace that it does not manage', async () => {
      await expect(controller.list(resourceOf('Secret'))).rejects.toThrow('forbidden');
      await expect(controller.list(resourceOf('Secret'), { namespace: 'default' })).rejects.toThrow('forbidden');
      await expect(create('ConfigMap', { name: 'a', namespace: 'default' })).rejects.toThrow('cannot create');
      await expect(create('ConfigMap', { name: 'a', namespace: tenant.namespace })).resolves.toBeDefined();
    });

    test('the policy confines its cluster-wide rights, and a role that gives it more is reported', async () => {
      await cluster.kubectl(
        'create',
        'clusterrolebinding',
        'too-much',
        '--clusterrole=cluster-admin',
        '--serviceaccount=slateplane-system:slateplane-controller',
      );
      onTestFinished(async () => {
        await cluster.kubectl('delete', 'clusterrolebinding', 'too-much');
      });
      await eventually(() => controller.list(resourceOf('Secret')));
      const other = unique('other');
      await clusterScoped.create('Namespace', other);
      await objectsIn(other).create('Role', 'theirs');
      const role = 'slateplane-tenant-namespace';
      const refused = {
        'deleting a foreign Role': () => controller.delete(resourceOf('Role'), { name: 'theirs', namespace: other }),
        'a namespace of any name': () => create('Namespace', { name: 'mine' }),
        'deleting a foreign namespace': () => controller.delete(resourceOf('Namespace'), { name: other }),
        "deleting a tenant's namespace": () => controller.delete(resourceOf('Namespace'), { name: tenant.namespace }),
        'claiming kube-system': () => label('kube-system', { 'tenantplane.io/workloads': 'true' }),
        'making a namespace a control plane': () => label(other, { 'tenantplane.io/component': 'control-plane' }),
        'moving the pin': () => label(tenant.namespace, { 'tenantplane.io/isolation-profile': 'loose' }),
        'loosening a control plane': () =>
          label(tenant.plane.name, { 'pod-security.kubernetes.io/enforce': 'privileged' }),
        'binding its role elsewhere': () => bind(other, role, role),
        'binding another role': () => bind(tenant.namespace, 'kslate-a', 'admin'),
        'a Role over Secrets': () =>
          create(
            'Role',
            { name: 'kslate-a', namespace: other },
            { rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }] },
          ),
        "editing a tenant's spec": () =>
          controller.patch(resourceOf('TenantCluster'), tenant, { spec: { resources: { cpu: '400' } } }, dryRun),
      };
      for (const [what, attempt] of Object.entries(refused))
        await expect(attempt(), what).rejects.toThrow(new RegExp(`${SCOPE}.*: the (controller|namespace)`));

      await reconciler.stop();
      reconciler = await startReconciler();
      await tenant.reaches({ status: 'False', reason: 'RBACTooWide' }, 'ControllerRBACScoped');
    });
  });

  test('the conditions are False while a policy is missing or only warns', async () => {
    await clusterScoped.delete('ValidatingAdmissionPolicy', HARDENING);
    await clusterScoped.patch('ValidatingAdmissionPolicyBinding', SCOPE, { spec: { validationActions: ['Warn'] } });
    try {
      await tenant.reaches({ status: 'False', reason: 'PolicyNotInstalled' }, 'AdmissionHardening');
      await tenant.reaches({ status: 'False', reason: 'PolicyNotEnforced' }, 'ControllerRBACScoped');
    } finally {
      await cluster.kubectl('apply', '-f', join(projectRoot, 'infra/manifests/admission.yaml'));
    }
    for (const type of ['AdmissionHardening', 'ControllerRBACScoped']) await tenant.reaches({ status: 'True' }, type);
  });

  test('where nothing refuses the deletion of a protected tenant, it serves on until the protection is lifted', async () => {
    const doomed = await readyTenant();
    await doomed.patch({ metadata: { annotations: { 'tenantplane.io/deletion-protection': 'true' } } });
    await clusterScoped.delete('ValidatingAdmissionPolicyBinding', 'slateplane-deletion-protection');
    try {
      await doomed.reaches({ status: 'False', reason: 'PolicyNotInstalled' }, 'AdmissionHardening');
      await eventually(doomed.delete);
    } finally {
      await cluster.kubectl('apply', '-f', join(projectRoot, 'infra/manifests/admission.yaml'));
    }
    await doomed.reaches({ phase: 'Ready', reason: 'DeletionProtected' });
    expect((await clusterScoped.get('Namespace', doomed.plane.name)).metadata.deletionTimestamp).toBeUndefined();
    await doomed.patch({ metadata: { annotations: null } });
    await doomed.gone();
  });

  test('ControllerRBACScoped is False for a controller that runs as someone else', async () => {
    await reconciler.stop();
    reconciler = await startReconciler({ kubeconfig: cluster.kubeconfig });
    await tenant.reaches({ status: 'False', reason: 'WritesNotConfined' }, 'ControllerRBACScoped');
  });
});
