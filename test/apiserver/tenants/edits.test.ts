// Every key of a tenant, its template, its profile and its policy is misspelt, removed and given an extreme value, under the real sync.
// SEED picks other edits.

import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isLess } from '../../../controller/kube/objects/quantity.ts';
import { resourcePath } from '../../../controller/kube/objects/resources.ts';
import { claim, core, networkPolicy, pod, service } from '../../cluster/workloads/support/manifests.ts';
import { connects } from '../../support/cluster/rig/policy-meaning.ts';
import { eventually } from '../../support/eventually.ts';
import { admin, clusterScoped, provided, reportPod, resourceOf, type TestTenant } from './host.ts';
import { startWithRealSync } from './real-sync.ts';
import { abandonTenants, readyTenant } from './reconciler.ts';
import { type Edit, editsOf } from './schema-edits.ts';

const SANDBOX = 'sandbox';
const selector = (app: string) => ({
  matchLabels: { app },
  matchExpressions: [{ key: 'tier', operator: 'In', values: ['a'] }],
});
const peers = [
  { ipBlock: { cidr: '203.0.113.0/24', except: ['203.0.113.128/25'] } },
  { namespaceSelector: selector('proxy'), podSelector: selector('proxy') },
];
const rules = (side: string) => [
  { [side]: peers, ports: [{ protocol: 'TCP', port: 443, endPort: 444 }] },
  { anywhere: true, ports: [{ protocol: 'TCP', port: 9000, endPort: 9001 }] },
];

/** The loosest level with each control tightened, so that every key has something to lose. */
const PROFILE = {
  level: 'baseline',
  controls: {
    podSecurity: 'restricted',
    defaultDenyNetworkPolicy: true,
    requireResourceRequests: true,
    runtimeClassName: SANDBOX,
    blockHostPathVolumes: true,
    blockPrivilegedContainers: true,
    blockCloudMetadata: true,
    acceptUnenforcedNetwork: false,
    apiFairness: 'tenant-strict',
    maxDrainDelay: '15m',
    allow: {
      egress: rules('to'),
      hosts: ['git.example.com'],
      ingress: rules('from'),
      serviceTypes: ['NodePort'],
      tolerations: ['gpu'],
      annotations: ['example.com/'],
      nodeLabels: ['pool'],
      runtimeClasses: [SANDBOX],
      hostnames: ['*.team.example'],
      gateways: ['edge/public'],
    },
  },
};
const KINDS = ['Pod', 'Service', 'PersistentVolumeClaim', 'NetworkPolicy'].map((kind) => ({
  apiVersion: resourceOf(kind).apiVersion,
  kind,
}));
const POLICY = {
  conflictPolicy: 'manual',
  driftDetection: { enabled: true, interval: '30m' },
  explain: { recordDecisions: true, retain: 10 },
  resources: KINDS.map((kind) => ({ ...kind, direction: 'toHost' })),
  removeMirrors: [{ apiVersion: 'v1', kind: 'Secret' }],
};
const TENANT = {
  migration: { allowModeChange: false },
  kubernetesVersion: 'v1.37',
  controlPlane: {
    distribution: 'k3s',
    replicas: 1,
    resources: { cpu: '1', memory: '1Gi' },
    datastore: { type: 'sqlite' },
    audit: 'Request',
    storage: { className: 'standard', size: '1Gi' },
    expose: { loadBalancer: false, address: 'api.example.com', annotations: { a: 'b' } },
    extraTLSSANs: ['other.example.com'],
  },
  networking: { podCIDR: '10.8.0.0/16', serviceCIDR: '10.96.0.0/16', egressPolicy: 'deny-by-default' },
  resources: { cpu: '4', memory: '4Gi', storage: '10Gi', pods: 10, objects: 100 },
  sleep: {
    asleep: false,
    afterIdle: '24h',
    whileExposed: false,
    wakeOnRequest: false,
    wakeOn: [{ class: 'incidents', task: 'fix' }],
  },
  expiresAfter: '72h',
};

/** An empty value of these says "all" in so many words, and a port's number names what it opens. */
const WRITTEN_OUT = /\.(ports|except|matchLabels|matchExpressions|runtimeClassName|port|endPort)$/;
const asksForMore = ({ key, way, value, isChoice }: Edit) =>
  isChoice || (way === 'extreme' && WRITTEN_OUT.test(key) && Object.keys(value).length === 0);

describe.skipIf(!provided)('a slip in an edit', () => {
  const tenantSpecs: object[] = [];
  let tenant: TestTenant;
  let reconciler: Awaited<ReturnType<typeof startWithRealSync>>;

  beforeAll(async () => {
    await clusterScoped.create('RuntimeClass', SANDBOX, { handler: SANDBOX });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    const closed = networkPolicy('closed', {
      podSelector: { matchLabels: { app: 'closed' } },
      policyTypes: ['Ingress', 'Egress'],
    });
    reconciler = await startWithRealSync([
      claim('data'),
      service('open'),
      pod('open', {}, { volumes }),
      pod('closed'),
      closed,
    ]);
    tenant = await readyTenant({ profile: PROFILE, policy: POLICY, spec: TENANT });
    await eventually(async () => {
      expect((await tenant.own.list('Pod')).filter(({ spec }) => !spec.schedulingGates)).toHaveLength(2);
      expect(await tenant.own.names('Service')).toContainEqual(expect.stringMatching(/^open-/));
    });
    return reconciler.stop;
  });
  afterAll(abandonTenants);

  async function work() {
    const lists = [
      tenant.own.list('Pod'),
      tenant.own.list('Service'),
      tenant.plane.get('Service', 'api'),
      tenant.own.list('PersistentVolumeClaim'),
      tenant.plane.list('PersistentVolumeClaim'),
    ];
    return (await Promise.all(lists))
      .flat()
      .map(({ metadata: { name, uid, deletionTimestamp } }) => ({ name, uid, deletionTimestamp }));
  }

  /** All that the host's objects leave open to the tenant's pods, in words. */
  async function openings() {
    const [labels, mirrors, policies, quotas] = await Promise.all([
      tenant.labels(),
      ...['Pod', 'NetworkPolicy', 'ResourceQuota'].map(tenant.own.list),
    ]);
    const pods = mirrors.map(({ metadata }, index) => ({ ...metadata, address: `10.0.0.${index + 1}` }));
    const labelSets = [{ app: 'proxy', tier: 'a' }, { app: 'proxy' }, { tier: 'a' }];
    const namespaceLabels = Object.fromEntries([[tenant.namespace, labels], ...labelSets.entries()]);
    const strangers = Object.keys(namespaceLabels).flatMap((namespace, row) =>
      labelSets.map((labels, column) => ({ namespace, labels, address: `10.1.${row}.${column}` })),
    );
    const outside = ['203.0.113.1', '203.0.113.200', '198.51.100.1', '169.254.169.254'].map((address) => ({ address }));
    const network = { pods: [...pods, ...strangers], namespaceLabels, policies };
    const ways = pods.flatMap((own) =>
      [...network.pods, ...outside].flatMap((other) => [
        [own, other],
        [other, own],
      ]),
    );
    const connections = ways.flatMap(([from, to]) =>
      [22, 443, 9000]
        .filter((port) => connects(from, to, { port }, network))
        .map((port) => `${from.address} to ${to.address}:${port}`),
    );
    const hard = Object.assign({}, ...quotas.map(({ spec }) => spec.hard));
    const guards = {
      'Pod Security': labels['pod-security.kubernetes.io/enforce'] === 'restricted',
      ...Object.fromEntries(
        ['runtime-class', 'block-host-path', 'block-privileged'].map((key) => [key, labels[`tenantplane.io/${key}`]]),
      ),
      quota: hard['requests.memory'] && !isLess('4Gi', hard['requests.memory']),
    };
    return [...connections, ...Object.keys(guards).filter((name) => !guards[name])];
  }

  /** The tenant takes a template that says what its spec said. */
  async function adoptTemplate() {
    const { spec } = await tenant.object();
    const manifests = [core('ConfigMap', 'welcome')];
    await clusterScoped.create('TenantTemplate', tenant.namespace, {
      spec: { tenant: spec, open: ['sleep'], manifests },
    });
    await tenant.patch({ spec: { templateRef: { name: tenant.namespace } } });
    await eventually(async () => expect((await templateTaken()).updated).toBe(1));
  }

  const templateTaken = () =>
    eventually(
      async () => {
        const { metadata, status } = await clusterScoped.get('TenantTemplate', tenant.namespace);
        expect(status.conditions[0].observedGeneration).toBe(metadata.generation);
        return status;
      },
      { interval: 20 },
    );

  test.for(['SyncPolicy', 'IsolationProfile', 'TenantCluster', 'TenantTemplate'])(
    'of a %s is refused, or keeps all work and opens nothing',
    { timeout: 900_000 },
    async (kind) => {
      const isTemplate = kind === 'TenantTemplate';
      if (isTemplate) await adoptTemplate();
      const resource = resourceOf(kind);
      const at = resource.namespaced ? tenant : { name: tenant.namespace };
      const original = (await admin.get(resource, at)).spec;
      const send = (spec: object, query = {}) =>
        admin.json({
          method: 'PATCH',
          path: resourcePath(resource, at),
          contentType: 'application/json-patch+json',
          body: [{ op: 'replace', path: '/spec', value: spec }],
          query,
        });
      /** `kubectl apply` asks for strict validation, and `kubectl patch` leaves it at a warning. Gives the spec if it is taken. */
      const tryBothWays = ({ spec }: Edit) =>
        Promise.all(
          ['Strict', 'Warn'].map((fieldValidation) =>
            send(spec, { fieldValidation, dryRun: 'All' }).then(
              (stored) => stored.spec,
              (error) => void expect([400, 422]).toContain(error.status),
            ),
          ),
        );
      const [workBefore, openBefore] = [await work(), await openings()];
      const tried = [original];
      const faults: string[] = [];

      for (const edit of editsOf(resource.plural, original, ['templateRef'])) {
        const what = `${edit.way} of ${edit.key} ${JSON.stringify(edit.value) ?? ''}`;
        const [applied, patched] = await tryBothWays(edit);
        expect(patched, what).toEqual(applied);
        if (edit.way === 'misspelling') expect(patched, what).toBeUndefined();
        const asksToSleep = edit.key.endsWith('sleep.asleep') && edit.value === true;
        if (!patched || asksToSleep || tried.some((spec) => isDeepStrictEqual(spec, patched))) continue;
        tried.push(patched);
        if (kind === 'TenantCluster') tenantSpecs.push(patched);
        // The template would only hand the tenant a value that it has been through.
        if (edit.way === 'extreme' && tenantSpecs.some((spec) => isDeepStrictEqual(spec, patched.tenant))) continue;

        await send(edit.spec);
        if (isTemplate) await templateTaken();
        await reconciler.reconcile(tenant, 1);
        if (kind.startsWith('Tenant')) await reportPod(tenant, 'k3s-0');
        await eventually(() => expect(reconciler.syncConditions()?.[0].reason).not.toBe('Starting'), { interval: 20 });
        expect(await work(), what).toEqual(workBefore);
        const opened = asksForMore(edit) ? [] : (await openings()).filter((one) => !openBefore.includes(one));
        if (opened.length > 0) faults.push(`${what} opens ${opened[0]}`);
        await send(original);
        // The next edit may be one that the host refuses, which leaves the boundary as it then is.
        if (asksForMore(edit) && isTemplate) await templateTaken();
        if (asksForMore(edit)) await reconciler.reconcile(tenant, 1);
      }
      expect(faults).toEqual([]);
      expect(tried.length).toBeGreaterThan(10);
      if (isTemplate) await templateTaken();
      await reportPod(tenant, 'k3s-0');
      await reconciler.reconcile(tenant);
      await tenant.reaches({ status: 'True' }, 'Synced');
    },
  );
});
