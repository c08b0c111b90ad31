import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allIds, ok, onEveryDeployment, ROLES } from './support/deployments.ts';

const SEED = 20261225;
const WORDS = ['disk', 'full', 'net', 'slow'];
const VALUES = {
  text: ['', 'a', 'a\x01', 'a\x01\x01', 'a\x02', 'a b', 'a"', 'B', 'é', '\uffff', '😀', '10', '9', 'x'.repeat(400)],
  number: [-1e300, -10, -9, -0.5, -5e-324, 0, 5e-324, 0.5, 9, 10, 2 ** 53 - 1, 1e300],
  flag: [false, true],
  plain: ['x', 'y', 'z'],
  tags: [[], ['a'], ['a', 'b', 'a'], ['b', 5], ['5'], [{ x: 1, y: [2] }, null], [['a']]],
  note: ['disk full', 'full disk', 'net slow disk', 'slow', ''],
};
const ELEMENTS = ['a', 'b', '5', '{"y":[2],"x":1}', 'null', '["a"]', 'absent'];
const indexed = (type: string) => ({ type, mode: 'soft', index: true });
const FIELDS = {
  text: indexed('string'),
  number: indexed('number'),
  flag: indexed('boolean'),
  tags: indexed('array'),
  plain: { type: 'string', mode: 'soft' },
  note: { type: 'string', mode: 'soft', search: true },
  job: { type: 'task' },
};

const oneOf = <Item>(items: Item[]) => fc.constantFrom(...items);
const asText = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));
const compare = (a, b) => (typeof a === 'string' ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : Math.sign(a - b));

// Each term is [key, text, what the model asks of a record].
const rangeTerm = oneOf(['text', 'number', 'flag']).chain((field) =>
  fc
    .tuple(oneOf(Object.entries({ gt: [1], gte: [0, 1], lt: [-1], lte: [-1, 0] })), oneOf(VALUES[field]))
    .map(([[op, signs], bound]) => [
      `where.${op}`,
      `${field}:${asText(bound)}`,
      (record) => field in record && signs.includes(compare(record[field], bound)),
    ]),
);
const anyOfTerm = (field: string, values: unknown[]) =>
  fc
    .subarray(values)
    .map((some) => ['where.in', `${field}:${JSON.stringify(some)}`, (record) => some.includes(record[field])]);
const containsTerm = oneOf(ELEMENTS).map((text) => [
  'where.contains',
  `tags:${text}`,
  ({ tags = [] }) =>
    tags.some((tag) => tag === text || (!/^[ab]/.test(text) && isDeepStrictEqual(tag, JSON.parse(text)))),
]);
const setTerm = fc
  .tuple(oneOf(Object.keys(VALUES)), fc.boolean())
  .map(([field, isSet]) => ['where.set', `${field}:${isSet}`, (record) => field in record === isSet]);
const prefixTerm = oneOf(['a', 'a1', 'é']).map((prefix) => ['prefix', prefix, ({ id }) => id.startsWith(prefix)]);
const searchTerm = fc
  .tuple(fc.subarray([...WORDS, 'disk full'], { minLength: 1 }), fc.subarray(WORDS, { maxLength: 1 }))
  .map(([wanted, unwanted]) => [
    'search',
    [...wanted.map((words) => `"${words}"`), ...unwanted.map((word) => `-${word}`)].join(' '),
    ({ note = '' }) => wanted.some((words) => note.includes(words)) && !unwanted.some((word) => note.includes(word)),
  ]);

const sometimes = (term) =>
  fc.oneof(
    { weight: 3, arbitrary: fc.constant([]) },
    term.map((one) => [one]),
  );
const queries = fc.record({
  terms: fc
    .tuple(
      ...[rangeTerm, rangeTerm, containsTerm, setTerm, prefixTerm, searchTerm].map(sometimes),
      ...[
        anyOfTerm('plain', VALUES.plain),
        anyOfTerm('number', VALUES.number),
        anyOfTerm('job', ['ready', 'held', 'done']),
      ].map(sometimes),
    )
    .map((terms) => terms.flat()),
  by: oneOf(['', 'text', 'number', 'flag', '@created', '@updated']),
  descending: fc.boolean(),
  limit: oneOf([2, 5, 11, 100]),
});
const someValues = fc.record(
  Object.fromEntries(Object.entries(VALUES).map(([field, values]) => [field, oneOf(values)])),
  { requiredKeys: [] },
);

function inOrder(records, by: string, descending: boolean) {
  const direction = descending && by ? -1 : 1;
  const unsetLast = (a, b) => Number(!(by in a)) - Number(!(by in b));
  return records.toSorted(
    (a, b) => unsetLast(a, b) || direction * ((by in a && compare(a[by], b[by])) || compare(a.id, b.id)),
  );
}

onEveryDeployment(({ newClass }) => {
  test('filters, order and paging agree with a plain model', async () => {
    const unindexed = Object.entries(FIELDS).map(([name, { index, search, ...field }]) => [name, field]);
    const { lead, create, edit, expire } = await newClass({
      fields: Object.fromEntries(unindexed),
      roles: { lead: ROLES.lead },
    });
    const model = new Map();
    const ids = ['a', 'b', 'é'].flatMap((letter) => Array.from({ length: 14 }, (_, index) => `${letter}${index}`));
    const steps = fc.sample(fc.tuple(fc.noBias(oneOf(ids)), someValues, fc.noBias(fc.nat(9))), {
      seed: SEED,
      numRuns: 110,
    });
    for (const [time, [id, values, luck]] of steps.entries()) {
      // Half of the records are indexed as they are written, and the others afterwards.
      if (time === 30) await edit({ fields: FIELDS });
      const [record, path] = [model.get(id), `/records/${id}`];
      const writes = Object.entries(values).map(([field, value]) => ({ field, value }));
      if (!record) {
        await create(id, values);
        model.set(id, { id, ...values, job: 'ready', '@created': time, '@updated': time });
      } else if (luck === 0) {
        await expire(id);
        model.delete(id);
      } else if (luck < 5 && record.job === 'ready') {
        const { version } = ok(await lead.post(`${path}/tasks/job/claim`));
        if (luck < 3) ok(await lead.post(`${path}/tasks/job/release`, { version, done: true }));
        Object.assign(record, { job: luck < 3 ? 'done' : 'held', '@updated': time });
      } else if (writes.length > 0) {
        ok(await lead.patch(path, { writes }));
        Object.assign(record, values, { '@updated': time });
      }
    }

    let found = 0;
    const agrees = fc.asyncProperty(queries, async ({ terms, by, descending, limit }) => {
      const query = new URLSearchParams([...terms.map(([key, text]) => [key, text]), ['limit', limit], ['fields', '']]);
      if (by) query.set('order_by', descending ? `-${by}` : by);
      const passing = [...model.values()].filter((record) => terms.every(([, , holds]) => holds(record)));
      const listed = await allIds(lead, query);
      // The model does not rank.
      if (!by && query.has('search')) listed.sort(compare);
      expect(listed, String(query)).toEqual(inOrder(passing, by, descending).map(({ id }) => id));
      found += listed.length;
    });
    await fc.assert(agrees, { seed: SEED, numRuns: Number(process.env.LIST_RUNS ?? 100), endOnFailure: true });
    expect(found).toBeGreaterThan(300);
  });
});
