import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { judgeExpiry } from '../../../controller/tenants/expiry.ts';
import { withState } from '../../../controller/tenants/sleep/sleep-state.ts';
import { fieldsOf, isOpen, specOf } from '../../../controller/tenants/templates/fields.ts';
import { fillIn } from '../../../controller/tenants/templates/fill-in.ts';
import { hasRoom, inTurn, verdictOn } from '../../../controller/tenants/templates/rollout.ts';
import { podRequest, secondsAwake } from '../../../controller/tenants/usage/usage.ts';
import { tenantWith } from './fixtures.ts';

const BORN = '2027-01-01T00:00:00Z';
const hours = (count: number) => Date.parse(BORN) + count * 3_600_000;
const templateRef = { name: 'review' };
const noting = (state: object, more = {}) => ({
  'tenantplane.io/template-state': JSON.stringify({ template: 'review', revision: 'new', supplied: {}, ...state }),
  ...more,
});

describe('filling in', () => {
  const PATHS = ['resources.cpu', 'resources.pods', 'sleep.afterIdle', 'networking.egressPolicy', 'expiresAfter'];
  const someFields = fc.dictionary(fc.constantFrom(...PATHS), fc.constantFrom('a', 'b', 'c'));
  const specWith = (fields: object) => specOf({ ...fieldsOf(tenantWith().spec), ...fields });

  test("a closed field is always the template's, an open one the team's if it chose, and a second time changes nothing", () => {
    const open = fc.subarray([...PATHS, 'resources', 'sleep', 'resource']);
    const property = fc.property(someFields, someFields, someFields, open, (given, first, second, open) => {
      let tenant = { ...tenantWith(), spec: specWith({ ...given, 'templateRef.name': 'review' }) };
      for (const wanted of [first, second, second]) {
        const { fields, supplied } = fillIn(
          tenant,
          { spec: { tenant: specWith(wanted), open } },
          fieldsOf(tenantWith().spec),
        );
        // A cap is never dropped.
        const kept = (path) => (path.startsWith('resources.') ? fieldsOf(tenant.spec)[path] : undefined);
        for (const path of PATHS) {
          expect(fields[path]).toBe((isOpen(path, open) && given[path]) || wanted[path] || kept(path));
        }
        tenant = { ...tenantWith({}, { annotations: noting({ supplied }) }), spec: specOf(fields) };
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test.each([
    ['v1.31', 'v1.33'],
    ['v1.34.2', 'v1.34.2'],
    ['v1.37', 'v1.34'],
  ])('a template of %s takes a tenant from v1.33 to %s', (kubernetesVersion, reached) => {
    const tenant = tenantWith({ templateRef });
    const template = { spec: { tenant: tenantWith({ kubernetesVersion }).spec, open: [] } };
    expect(fillIn(tenant, template, {}).fields.kubernetesVersion).toBe(reached);
  });

  test('a tenant of k3s stays at its last version', () => {
    const tenant = tenantWith({ templateRef, kubernetesVersion: 'v1.37' });
    const template = { spec: { tenant: tenantWith({ kubernetesVersion: 'v1.38' }).spec, open: [] } };
    expect(fillIn(tenant, template, {}).fields.kubernetesVersion).toBe('v1.37');
  });
});

describe('a rollout', () => {
  function tenantIn(
    phase: string,
    reason: string,
    state = {},
    { name = 'dev', generation = 1, annotations = {} } = {},
  ) {
    const conditions = [{ type: 'Ready', reason, observedGeneration: 1, lastTransitionTime: BORN }];
    const tenant = tenantWith({ templateRef }, { name, generation, annotations: noting(state, annotations) });
    return { ...tenant, status: { phase, conditions, endpoint: 'https://api' } };
  }
  const TRYING = { trialSince: BORN };
  const running = tenantIn('Provisioning', 'Updating', TRYING);

  test.each([
    ['passed', tenantIn('Ready', 'Serving', TRYING)],
    ['passed', tenantIn('Sleeping', 'Idle', TRYING)],
    ['running', running],
    ['running', tenantIn('Ready', 'Serving', TRYING, { generation: 2 })],
    ['running', tenantIn('Ready', 'Serving', { trialSince: new Date(hours(1)).toISOString() })],
    ['failed', tenantIn('Degraded', 'OutOfMemory', TRYING)],
    ['failed', tenantIn('Sleeping', 'ProfileNotFound', TRYING)],
    ['skipped', tenantIn('Degraded', 'Paused', TRYING, { annotations: { 'tenantplane.io/paused': 'true' } })],
    [undefined, tenantIn('Degraded', 'OutOfMemory')],
  ])('the verdict is %s (%#)', (verdict, tenant) => {
    expect(verdictOn(tenant, hours(1))).toBe(verdict);
  });

  test('goes to one tenant, then to three at a time, and to none while one has failed', () => {
    const passed = tenantIn('Ready', 'Serving', { hasPassed: true });
    const room = (...tenants) => hasRoom(tenants, 'new', hours(1));
    expect([room(), room(running), room(passed, running, running), room(passed, running, running, running)]).toEqual([
      true,
      false,
      true,
      false,
    ]);
    expect(room(tenantIn('Ready', 'Serving', { hasPassed: true, revision: 'old' }), running)).toBe(false);
    expect(room(passed, tenantIn('Degraded', 'OutOfMemory', TRYING))).toBe(false);
  });

  test('begins with a tenant that can show a fault', () => {
    const tenants = [
      ['Degraded', 'a'],
      ['Sleeping', 'b'],
      ['Ready', 'c'],
    ].map(([phase, name]) => tenantIn(phase, 'Idle', {}, { name }));
    expect(inTurn(tenants).map(({ metadata }) => metadata.name)).toEqual(['c', 'b', 'a']);
  });
});

describe('expiry', () => {
  const judge = (expiresAfter, status = {}, at = 10) =>
    judgeExpiry({ ...tenantWith({ expiresAfter }, { creationTimestamp: BORN }), status }, hours(at));
  const SERVED = { endpoint: 'https://api', expiresAt: '2027-01-04T00:00:00Z' };

  test('comes at the time that the status showed', () => {
    expect(judge('72h')).toMatchObject({
      isDue: false,
      expiry: { expiresAt: SERVED.expiresAt },
      requeueAfterMs: 62 * 3_600_000,
    });
    expect(judge('72h', SERVED, 72).isDue).toBe(true);
    expect(judge(undefined, SERVED, 99)).toMatchObject({ isDue: false, expiry: { expiresAt: undefined } });
  });

  test('is not moved to the past, on a host whose admission lets that edit through', () => {
    const ignored = { isDue: false, conditions: [{ reason: 'EditIgnored' }] };
    expect(judge('72m', SERVED)).toMatchObject({ ...ignored, expiry: { expiresAt: SERVED.expiresAt } });
    expect(judge('72m', { endpoint: 'https://api' })).toMatchObject(ignored);
  });
});

describe('usage', () => {
  test('a tenant is awake for its age, less every sleep', () => {
    const since = new Date(hours(8)).toISOString();
    const awake = (sleep) =>
      secondsAwake({ ...tenantWith({}, { creationTimestamp: BORN }), status: { sleep } }, hours(10)) / 3600;
    expect(awake(undefined)).toBe(10);
    expect(awake({ state: 'Awake', since, secondsAsleep: 3600 })).toBe(9);
    expect(awake({ state: 'Asleep', since, secondsAsleep: 3600 })).toBe(7);
    const anHourAgo = new Date(Date.now() - 3_600_000).toISOString();
    expect(
      withState({ state: 'Asleep', since: anHourAgo, secondsAsleep: 7200 }, 'Waking').secondsAsleep,
    ).toBeGreaterThanOrEqual(10_800);
  });

  test('a pod requests what the scheduler reserves for it', () => {
    const asking = (cpu: string, restartPolicy?: string) => ({ resources: { requests: { cpu } }, restartPolicy });
    const request = (spec) => podRequest({ spec: { containers: [asking('1'), asking('500m'), {}], ...spec } }, 'cpu');
    expect(request({})).toBe(1.5);
    expect(request({ initContainers: [asking('1', 'Always'), asking('1')], overhead: { cpu: '250m' } })).toBe(2.75);
    expect(request({ initContainers: [asking('1', 'Always'), asking('4')] })).toBe(5);
    expect(request(asking('8'))).toBe(8);
  });
});
