import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KubeError } from '../../../controller/kube/client/kube-error.ts';
import { effectiveControls } from '../../../controller/model/effective-controls.ts';
import { workloadMarks } from '../../../controller/tenants/boundary/namespaces.ts';
import { podHoldOf } from '../../../controller/tenants/boundary/network-check.ts';
import { objectQuota, resourceQuota } from '../../../controller/tenants/boundary/quota.ts';
import { lossIn } from '../../../controller/tenants/control-plane/etcd/lost-member.ts';
import { etcdQuotaBytes, etcdStatefulSet } from '../../../controller/tenants/control-plane/etcd/manifests.ts';
import {
  DEFAULT_IMAGES,
  imageFor,
  mayKeepImage,
  parseImages,
} from '../../../controller/tenants/control-plane/images.ts';
import { k3sArguments } from '../../../controller/tenants/control-plane/k3s/manifests.ts';
import { limitsFor } from '../../../controller/tenants/control-plane/limits.ts';
import { serviceRangeFinder } from '../../../controller/tenants/control-plane/service-ranges.ts';
import { endedOn, TAGS } from '../../../controller/tenants/control-plane/versions.ts';
import { faultOf } from '../../../controller/tenants/status/diagnose.ts';
import { nextStatus } from '../../../controller/tenants/status/status.ts';
import { parseFlags } from '../../support/stand-ins/k3s/flags.ts';
import { tenantWith } from './fixtures.ts';

const ENFORCE = 'pod-security.kubernetes.io/enforce';
const LEVELS = ['privileged', 'baseline', 'restricted'];

test("Pod Security is the stricter of the profile's and what others last set, which a teardown puts back", () => {
  const step = fc.oneof(
    fc.record({ profile: fc.constantFrom(...LEVELS) }),
    fc.record({ theirs: fc.constantFrom(undefined, ...LEVELS) }),
  );
  fc.assert(
    fc.property(fc.constantFrom(undefined, ...LEVELS), fc.array(step), (found, steps) => {
      let [theirs, podSecurity] = [found, 'baseline'];
      let namespace = { labels: { [ENFORCE]: found }, annotations: {} };
      for (const step of [{ profile: 'baseline' }, ...steps]) {
        if ('profile' in step) podSecurity = step.profile;
        else if (step.theirs !== namespace.labels[ENFORCE]) {
          theirs = step.theirs;
          namespace.labels[ENFORCE] = theirs;
        }
        const profile = { name: 'p', controls: effectiveControls({ level: 'baseline', controls: { podSecurity } }) };
        namespace = workloadMarks(namespace, profile);
        expect(namespace.labels[ENFORCE]).toBe(LEVELS[Math.max(LEVELS.indexOf(theirs), LEVELS.indexOf(podSecurity))]);
        expect(workloadMarks(namespace, profile)).toEqual(namespace);
      }
      expect(workloadMarks(namespace)).toEqual({ labels: { [ENFORCE]: theirs }, annotations: {} });
    }),
    { seed: 1 },
  );
});

test('each level has its controls, and a key overrides one', () => {
  function row(level: string) {
    const { allow, blockCloudMetadata, ...controls } = effectiveControls({ level });
    expect(blockCloudMetadata).toBe(true);
    return Object.values(controls);
  }
  expect(row('baseline')).toEqual(['baseline', false, true, '', false, false, 'tenant']);
  expect(row('restricted')).toEqual(['restricted', true, true, '', true, true, 'tenant']);
  expect(row('sandboxed')).toEqual(['restricted', true, true, 'kata-qemu', true, true, 'tenant-strict']);
  expect(effectiveControls({ level: 'sandboxed', controls: { runtimeClassName: '' } }).runtimeClassName).toBe('');
});

test.each([
  ['v1.30.2', DEFAULT_IMAGES.k3s, 'docker.io/rancher/k3s:v1.30.14-k3s2'],
  ['v1.32', 'mirror:5000/k3s', 'mirror:5000/k3s:v1.32.13-k3s1'],
  ['v1.33', 'mirror/k3s,v1.33=mine/k3s@sha256:ab', 'mine/k3s@sha256:ab'],
  ['v1.28', 'v1.33=mine/k3s:1', 'docker.io/rancher/k3s:v1.28.15-k3s1'],
])('version %s with the flag %s runs %s', (version, setting, image) => {
  expect(imageFor(version, { setting, repository: DEFAULT_IMAGES.k3s, tags: TAGS.k3s })).toBe(image);
});

test('an image flag for an unknown version is refused', () => {
  expect(() => parseImages('1.33=mine', TAGS.k3s)).toThrow('v1.28, v1.29');
});

test.each(Object.values(DEFAULT_IMAGES))('%s names its registry', (image) => {
  expect(image).toMatch(/^(docker\.io|registry\.k8s\.io)\//);
});

test.each([
  ['rancher/k3s:1', 'docker.io/rancher/k3s:1', 'v1.33', true],
  ['rancher/k3s:1', 'docker.io/rancher/k3s:2', 'v1.33', false],
  ['registry.k8s.io/etcd:3.5.32-0', DEFAULT_IMAGES.etcd, 'v1.38', true],
  ['registry.k8s.io/etcd:3.5.21-0', DEFAULT_IMAGES.etcd, 'v1.33', true],
  ['registry.k8s.io/etcd:3.5.21-0', DEFAULT_IMAGES.etcd, 'v1.34', false],
  ['registry.k8s.io/etcd:3.5.21-0', 'mirror.example.com/etcd:3.5.32-0', 'v1.33', false],
])('may %s stay in place of %s, on %s: %s', (running, wanted, version, verdict) => {
  expect(mayKeepImage(running, wanted, version)).toBe(verdict);
});

test('every version on offer has an end, which counts from its day', () => {
  expect(endedOn('v1.34.2', new Date('2026-10-26T23:59:59Z'))).toBeUndefined();
  expect(endedOn('v1.34.2', new Date('2026-10-27'))).toBe('2026-10-27');
  for (const version of Object.values(TAGS).flatMap(Object.keys)) {
    expect(endedOn(version, new Date('2100-01-01')), version).toBeDefined();
  }
});

test('k3s is told of the cloud node controller only where it has always been', () => {
  const plan = { hosts: [], etcdEndpoints: [] };
  const argumentsOn = (version) => k3sArguments(tenantWith(), { ...plan, version }).join(' ');
  expect(argumentsOn('v1.33')).toContain('-persistentvolume-expander,-cloud-node-lifecycle,-ttl');
  expect(argumentsOn('v1.37')).not.toContain('cloud-node-lifecycle');
});

test.each([
  [
    '{"level":"fatal","msg":"discovery failed","error":"member 8e9e05c52164694d has already been bootstrapped"}',
    'empty',
  ],
  ['tocommit(41) is out of range [lastIndex(3)]. Was the raft log corrupted, truncated, or lost?', 'orphaned'],
  ['{"msg":"server error","error":"the member has been permanently removed from the cluster"}', 'orphaned'],
  ['{"level":"fatal","error":"open /tls/etcd-peer.key: permission denied"}', undefined],
  ['', undefined],
])("etcd's log %j shows the loss %s", (log, loss) => {
  expect(lossIn(log)).toBe(loss);
});

test("k3s gets the tenant's ranges, and the stand-in refuses a flag that k3s lacks", () => {
  const plan = {
    version: 'v1.33',
    serviceCIDR: '10.96.8.0/24',
    hosts: ['a.example'],
    etcdEndpoints: ['https://a:2379', 'https://b:2379'],
  };
  const [, ...args] = k3sArguments(tenantWith({ networking: { podCIDR: '10.8.0.0/16' } }), plan);
  expect(parseFlags(args)).toMatchObject({
    'service-cidr': '10.96.8.0/24',
    'cluster-cidr': '10.8.0.0/16',
    'datastore-endpoint': 'https://a:2379,https://b:2379',
  });
  expect(() => parseFlags([...args, '--disable-kubelet'])).toThrow('Unknown option');
});

test.each([
  [{ memory: '8Gi' }, { cpu: '4', memory: '4Gi' }, { cpu: '4', memory: '8Gi' }],
  [undefined, { cpu: '20m', memory: '256Mi' }, { cpu: '250m', memory: '512Mi' }],
  [undefined, {}, {}],
])('a control plane that asks for %j and has had %j gets the limits %j', (resources, present, limits) => {
  expect(limitsFor(tenantWith({ controlPlane: { resources }, resources: { memory: '1Mi' } }), present)).toEqual(limits);
});

test.each([
  ['256Mi', 64],
  ['1Gi', 512],
  ['4Gi', 3072],
  ['100Gi', 8192],
])("on a volume of %s etcd's quota is %d MiB", (size, mib) => {
  expect(etcdQuotaBytes(size)).toBe(mib * 2 ** 20);
});

test('a larger volume never lowers that quota', () => {
  const grows = (mib, more) => etcdQuotaBytes(`${mib + more}Mi`) >= etcdQuotaBytes(`${mib}Mi`);
  fc.assert(fc.property(fc.integer({ min: 1, max: 3000 }), fc.nat(500), grows), { seed: 1, numRuns: 2000 });
});

test.each([
  [DEFAULT_IMAGES.etcd, 'ETCD_EXPERIMENTAL_PEER'],
  ['mirror:5000/etcd:3.6.15-0', 'ETCD_EXPERIMENTAL_PEER'],
  ['quay.io/coreos/etcd:v3.7.0@sha256:ab', 'ETCD_PEER'],
])('%s gets the one name for skipping the check of peers that it knows', (etcdImage, prefix) => {
  const { spec } = etcdStatefulSet(tenantWith(), { keySets: ['unnamed'], size: 1 }, { etcdImage });
  const names = spec.template.spec.containers[0].env.map(({ name }) => name);
  expect(names.filter((name) => name.includes('SKIP'))).toEqual([`${prefix}_SKIP_CLIENT_SAN_VERIFICATION`]);
});

test('default caps hold for new tenants, and never for one that served without them', () => {
  const [young, old] = [tenantWith(), { ...tenantWith(), status: { endpoint: 'https://api' } }];
  const hardOf = (...tenants) => ({
    ...resourceQuota('team', tenants).spec.hard,
    ...objectQuota('team', tenants).spec.hard,
  });
  expect(hardOf(young)).toMatchObject({
    'limits.memory': '64Gi',
    pods: '500',
    'requests.storage': '500Gi',
    secrets: '5000',
  });
  expect([hardOf(old), hardOf(old, young)]).toEqual([{}, {}]);
  expect(hardOf({ ...old, spec: { resources: { pods: 20 } } }, young)).toEqual({ pods: '520' });
  expect(nextStatus(old, {}).defaults).toBeUndefined();
  expect(nextStatus(young, { endpoints: { endpoint: 'https://api' } }).defaults.maxDrainDelay).toBe('1h');
});

const [IGNORED, ENFORCED] = ['PoliciesIgnored', 'PoliciesEnforced'].map((reason) => [
  { type: 'NetworkEnforced', reason },
]);
test.each([
  ['restricted', {}, undefined, IGNORED, true],
  ['baseline', {}, 'deny-by-default', IGNORED, true],
  // A new leader has not measured yet.
  ['restricted', {}, undefined, [], true],
  ['restricted', {}, undefined, ENFORCED, false],
  ['restricted', { acceptUnenforcedNetwork: true }, undefined, IGNORED, false],
  ['baseline', {}, undefined, IGNORED, false],
])(
  'under %s with %j and the egress %s, the finding %j holds new pods: %s',
  (level, controls, egressPolicy, measured, holds) => {
    const tenant = { ...tenantWith({ networking: { egressPolicy } }), status: { conditions: IGNORED } };
    expect(podHoldOf(tenant, effectiveControls({ level, controls }), measured) !== undefined).toBe(holds);
  },
);

const unschedulable = (message: string) => ({
  conditions: [{ type: 'PodScheduled', reason: 'Unschedulable', message }],
});
const container = (state: object, lastState?: object) => ({
  containerStatuses: [{ name: 'k3s', image: 'k3s:1', state, lastState }],
});

test.each([
  [unschedulable('0/3 nodes: Insufficient memory'), /Insufficient memory/],
  [unschedulable('pod has unbound immediate PersistentVolumeClaims'), undefined],
  [
    { initContainerStatuses: [{ image: 'k3s:1', state: { waiting: { reason: 'ErrImagePull' } } }] },
    /cannot pull the image k3s:1/,
  ],
  [{ initContainerStatuses: [{ state: { terminated: { exitCode: 0 } } }] }, undefined],
  [container({ waiting: { reason: 'PodInitializing' } }), undefined],
  [container({ waiting: { reason: 'ImageInspectError', message: 'short name' } }), /ImageInspectError: short name/],
  [container({ waiting: { reason: 'SomethingNew', message: 'why' } }), /SomethingNew.*why/],
  [
    container(
      { waiting: { reason: 'CrashLoopBackOff' } },
      { terminated: { exitCode: 1, message: 'a\nfatal: b\n{"kind":"Event","auditID":"1"}\n' } },
    ),
    /code 1: fatal: b$/,
  ],
  [container({ running: {} }, { terminated: { exitCode: 1 } }), undefined],
])('the pod status %j has the fault %s', (status, fault) => {
  const message = faultOf({ metadata: { name: 'k3s-0', namespace: 'cp' }, status })?.message;
  expect(message).toEqual(fault && expect.stringMatching(fault));
});

test.each([
  ['the provided IP (192.0.2.1) is not in the valid range. The range of valid IPs is 172.20.0.0/16', ['172.20.0.0/16']],
  ['the provided network does not match the current range', ['10.0.0.0/24']],
])('a host without ServiceCIDRs that says "%s" has the ranges %j', async (message, ranges) => {
  const refuse = (status: number) => () => Promise.reject(new KubeError(status, { message }));
  expect(await serviceRangeFinder({ list: refuse(404), create: refuse(422) }, '10.0.0.0/24')('team')).toEqual(ranges);
});
