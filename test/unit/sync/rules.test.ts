import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { KubeError } from '../../../controller/kube/client/kube-error.ts';
import { withholdData } from '../../../controller/kube/client/withhold-data.ts';
import type { SyncDirection } from '../../../controller/model/crds.ts';
import { fitted } from '../../../controller/sync/decisions/decision-log.ts';
import { describeRefusal } from '../../../controller/sync/decisions/describe-refusal.ts';
import { afterWrite, delayOf, type LastWrite } from '../../../controller/sync/engine/repeated-writes.ts';
import { EXTENSIONS } from '../../../controller/sync/kinds/index.ts';
import { describeDifference, hashOf, isSameJson } from '../../../controller/sync/plan/content.ts';
import { findKindRules, refusalOf } from '../../../controller/sync/plan/refused-kinds.ts';

describe('content', () => {
  test('the hash that mirrors store stays what it is, whatever the order of keys', () => {
    expect(hashOf({ data: { b: '2', a: '1' }, immutable: undefined })).toBe('99dd3611a4d8c2b6a7e616aed180eab1');
  });

  test('two values have one hash exactly when they are the same', () => {
    const value = fc.letrec((tie) => ({
      any: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(1, '1', null),
        fc.array(tie('any'), { maxLength: 1 }),
        fc.dictionary(fc.constantFrom('a', 'constructor', '__proto__'), tie('any')),
      ),
    })).any;
    const property = fc.property(value, value, (a, b) => isSameJson(a, b) === (hashOf(a) === hashOf(b)));
    fc.assert(property, { seed: 5, numRuns: 5000 });
  });

  test('a difference is told by its first five keys', () => {
    const data = Object.fromEntries([...'gfedcba'].map((key) => [key, 'value']));
    expect(describeDifference({ data }, { type: 'x' })).toBe('data.a, data.b, data.c, data.d, data.e and 3 more');
  });
});

describe('kinds', () => {
  const refusal = (type: string, direction: SyncDirection = 'toHost') => {
    const [apiVersion = '', kind = ''] = type.split(' ');
    return refusalOf({ apiVersion, kind, direction }, findKindRules(EXTENSIONS.kinds, { apiVersion, kind }));
  };

  test.for([
    ...['ServiceAccount', 'ResourceQuota', 'LimitRange', 'Endpoints', 'ReplicationController', 'Event'].map(
      (kind) => `v1 ${kind}`,
    ),
    ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind) => `apps/v1 ${kind}`),
    'batch/v1 Job',
    'policy/v1beta1 PodDisruptionBudget',
    'autoscaling/v2 HorizontalPodAutoscaler',
    'batch/v1 CronJob',
    'rbac.authorization.k8s.io/v1 Role',
    'discovery.k8s.io/v1 EndpointSlice',
    'networking.k8s.io/v1beta1 NetworkPolicy',
    'crd.projectcalico.org/v1 NetworkPolicy',
    'cilium.io/v2 CiliumNetworkPolicy',
    'tenantplane.io/v1alpha1 TenantCluster',
    'kslate.dev/v1alpha1 SharedContext',
    'networking.k8s.io/v1beta1 Ingress',
  ])('%s is refused', (type) => expect(refusal(type)).toBeDefined());

  test.for(['v1 ConfigMap', 'v1 Secret', 'v1 Service', 'example.com/v1 Job', 'apps.example.com/v1 Event'])(
    '%s may cross both ways',
    (type) => expect(refusal(type, 'bidirectional')).toBeUndefined(),
  );

  test('a Pod goes to the host only', () => {
    const refusals = [refusal('v1 Pod'), refusal('v1 Pod', 'fromHost'), refusal('v1 Pod', 'bidirectional')];
    expect(refusals).toEqual([
      undefined,
      expect.stringContaining('toHost only'),
      expect.stringContaining('toHost only'),
    ]);
  });
});

describe("an API server's refusal", () => {
  const quota = 'exceeded quota: q, requested: secrets=1, used: secrets=9, limited: secrets=9';
  test.for([
    ['Pod', 'spec.x: Invalid value: "a \\"b\\"": too odd', 'spec.x: Invalid value: too odd'],
    ['Pod', 'spec.x: Invalid value: core.Env{Value:"a"}: immutable', 'spec.x: Invalid value: immutable'],
    ['Pod', 'spec: Forbidden: may not change\n-  "value": "a"', 'spec: Forbidden: may not change'],
    ['Secret', 'data[k]: Invalid value: "a"', 'Invalid (data[k])'],
    ['Secret', `secrets "s" is forbidden: ${quota}`, `Invalid (${quota})`],
    ['Secret', 'failed to create typed patch object: .data.k: expected string, got "a"', 'Invalid (data[k])'],
    [
      'Secret',
      's is forbidden: User "u" cannot patch resource "secrets"',
      'Invalid (User "u" cannot patch resource "secrets")',
    ],
    ['ConfigMap', 'admission webhook "w" denied the request: exceeded quota: a', 'Invalid (by admission control)'],
  ] as const)('about a %s loses the value in %j', ([kind, message, expected]) => {
    const request = { path: `/api/v1/namespaces/n/${kind.toLowerCase()}s/s`, body: {} };
    const body = { message, reason: 'Invalid', details: { causes: [{ field: 'data[k]' }] } };
    expect(describeRefusal(new KubeError(422, withholdData(request, 422, body)))).toBe(expected);
  });

  test.for([401, 404, 409, 413, 429, 503])('by admission loses the value under the status %i too', (status) => {
    const request = { path: '/api/v1/namespaces/n/secrets', body: {} };
    const { message } = withholdData(request, status, { message: 'admission webhook "w" denied the request: hunter2' });
    expect(message).toBe(`status ${status} (by admission control)`);
  });
});

test('a SyncDecision that is too large loses its oldest entries, and lastConverged only after all of them', () => {
  const entries = [...'abcdef'].map((reason) => ({ time: '', action: 'Skip' as const, kind: 'Pod', reason }));
  const lastConverged = { one: { hostResourceVersion: '1' }, two: { hostResourceVersion: '2' } };
  for (let limit = 40; limit < 600; limit += 1) {
    const status = fitted({ entries, lastConverged }, limit);
    expect(JSON.stringify(status).length).toBeLessThanOrEqual(limit);
    expect(status.entries).toEqual(entries.slice(entries.length - status.entries.length));
    if (status.entries.length > 0) expect(status.lastConverged).toEqual(lastConverged);
  }
  expect(fitted({ entries, lastConverged }, 600)).toEqual({ entries, lastConverged });
});

test('one write made over and over slows to once a minute, and a new one never waits', () => {
  let last: LastWrite | undefined;
  let now = 0;
  const waits = Array.from({ length: 16 }, () => {
    const wait = delayOf('same', last, now);
    now += wait;
    last = afterWrite('same', last, now);
    return wait;
  });
  expect(waits.slice(0, 7)).toEqual([0, 0, 0, 0, 0, 250, 500]);
  expect(waits.slice(-2)).toEqual([60_000, 60_000]);
  expect(delayOf('other', last, now)).toBe(0);
  expect(afterWrite('same', last, now + 70_000).repeats).toBe(0);
});
