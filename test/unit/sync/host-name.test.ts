import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hostName } from '../../../controller/model/host-name.ts';
import { reverseMapping } from '../../../controller/model/reverse-mapping.ts';
import { originOf } from '../../../controller/sync/plan/mirror.ts';

const RUNS = { seed: 5, numRuns: 2000 };
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;

/** Few letters, and the separator's own among them, so that names meet. */
const pieces = (...joints: string[]) =>
  fc
    .array(fc.tuple(fc.constantFrom(...joints), fc.constantFrom('a', 'x', '1', 'a'.repeat(30))), {
      minLength: 1,
      maxLength: 4,
    })
    .map((parts) => parts.flat().slice(1).join(''));
const label = pieces('-', '-x-').filter((text) => text.length <= 63);
const objectName = fc.record({ tenant: label, namespace: label, name: pieces('-', '-x-', '.', ':') });

test.for([
  [{ name: 'web', namespace: 'default', tenant: 'dev' }, 'Pod', 'web-x-default-x-dev'],
  [{ name: '1st', namespace: 'default', tenant: 'dev' }, 'Pod', '1st-x-default-x-dev'],
  [{ name: '1st', namespace: 'default', tenant: 'dev' }, 'Service', /^x1st-x-default-x-dev-[0-9a-f]{16}$/],
  [{ name: 'a.b', namespace: 'c', tenant: 'dev' }, 'Secret', /^a-b-x-c-x-dev-[0-9a-f]{16}$/],
] as const)('%o as a %s is named %s', ([object, kind, expected]) => {
  expect(hostName(object, kind)).toMatch(expected);
});

test('no two tenant objects have one host name', () => {
  const owners = new Map<string, object>();
  const property = fc.property(objectName, fc.constantFrom('Service', 'Secret'), (object, kind) => {
    const key = `${kind} ${hostName(object, kind)}`;
    expect(owners.get(key) ?? object).toEqual(object);
    owners.set(key, object);
  });
  fc.assert(property, { ...RUNS, numRuns: 30_000 });
});

test('every way of cutting one joined name in three gives another host name', () => {
  const property = fc.property(fc.array(fc.constantFrom('a', 'x'), { minLength: 5, maxLength: 12 }), (words) => {
    const joined = words.join('-');
    const cuts = [...joined.matchAll(/(?=-x-)/g)].map(({ index }) => index);
    const names = cuts.flatMap((first) =>
      cuts
        .filter((second) => second > first + 3)
        .map((second) => ({
          name: joined.slice(0, first),
          namespace: joined.slice(first + 3, second),
          tenant: joined.slice(second + 3),
        }))
        .map((object) => hostName(object)),
    );
    expect(new Set(names).size).toBe(names.length);
  });
  fc.assert(property, RUNS);
});

test("a tenant cannot be named so that its plain name equals another's hashed one", () => {
  const victim = hostName({ name: 'a.b', namespace: 'c', tenant: 'dev' });
  expect(hostName({ name: 'a-b', namespace: 'c', tenant: victim.split('-x-')[2] ?? '' })).not.toBe(victim);
});

test('a host name is valid for its kind, and its labels are valid and lead back', () => {
  const anyName = fc.record({
    tenant: label,
    namespace: label,
    name: fc.string({ minLength: 1, maxLength: 253, unit: 'grapheme' }),
  });
  const property = fc.property(fc.oneof(objectName, anyName), fc.constantFrom('Service', 'Pod'), (object, kind) => {
    const name = hostName(object, kind);
    expect(name).toMatch(
      kind === 'Service' ? /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/ : /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
    );
    const mapping = reverseMapping(object, kind);
    for (const value of Object.values(mapping.labels)) expect(value).toMatch(LABEL_VALUE);
    expect(originOf({ name, ...mapping }, object.tenant, kind)).toEqual({
      name: object.name,
      namespace: object.namespace,
    });
    expect(originOf({ name: `${name}-copy`, ...mapping }, object.tenant, kind)).toBeUndefined();
  });
  fc.assert(property, RUNS);
});
