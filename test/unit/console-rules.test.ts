import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { causeOf } from '../../clients/typescript/src/tasks/failure-cause.ts';
import { differingParts } from '../../functions/gateway/console/browser/acts/difference.ts';
import { instantOf, localTextOf } from '../../functions/gateway/console/browser/acts/local-time.ts';
import { jsonFault, spanAt } from '../../functions/gateway/console/browser/acts/scan-json.ts';
import { textOf, typedValue } from '../../functions/gateway/console/browser/acts/typed-text.ts';
import { placeNodes } from '../../functions/gateway/console/browser/board/load-graph.ts';
import { gatewayNow, setClockBy } from '../../functions/gateway/console/browser/clock.ts';
import { spanText, valueText } from '../../functions/gateway/console/browser/format.ts';
import { tokenIn } from '../../functions/gateway/console/browser/pasted-token.ts';
import { hrefOf, OPERATORS, parseRoute } from '../../functions/gateway/console/browser/route.ts';
import { periodsOf } from '../../functions/gateway/console/browser/story/periods.ts';
import { formatPath } from '../../shared/records/input-path.ts';

const text = fc.oneof(fc.string({ minLength: 1 }), fc.string({ unit: 'grapheme', minLength: 1 }));
const archived = fc.constantFrom(true, undefined);
const optional = fc.option(text, { nil: undefined });

test("any of the console's routes survives the address bar", () => {
  const field = fc.oneof(text, fc.constantFrom('a:b', '%3A', '%25:'));
  const where = fc.array(fc.record({ field, op: fc.constantFrom(...OPERATORS), text }));
  const skipped = fc.constantFrom(25, undefined);
  const texts = { prefix: optional, search: optional, order_by: optional, cursor: optional };
  const query = fc.record({ ...texts, where, archived, skipped });
  const route = fc.oneof(
    fc.record({ page: fc.constant('list' as const), name: text, query }),
    fc.record({ page: fc.constantFrom('board' as const, 'queue' as const), name: text, task: text }),
    fc.record({
      page: fc.constant('activity' as const),
      name: text,
      query: fc.record({ prefix: optional, field: optional }),
    }),
    fc.record({ page: fc.constantFrom('inbox' as const, 'classes' as const) }),
    fc.record({ page: fc.constant('record' as const), name: text, id: text, archived }),
  );
  fc.assert(
    fc.property(route, (given) => {
      expect(parseRoute(new URL(hrefOf(given), 'http://localhost/console').hash)).toEqual(given);
    }),
    { seed: 1 },
  );
});

test.each(['', '#', '#/nowhere', '#/classes/a/records/%E0'])('%j leads to the first page', (hash) => {
  expect(parseRoute(hash)).toEqual({ page: 'inbox' });
});

test('a value that is no string is shown as JSON that means the same', () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.jsonValue(), fc.constantFrom('a,\n  b', 'a\u202eb'))), (value) => {
      expect(JSON.stringify(JSON.parse(valueText(value)))).toBe(JSON.stringify(value));
    }),
    { seed: 1 },
  );
});

test.each([
  [0.4, '0s'],
  [59.9, '59s'],
  [300, '5m'],
  [3661, '1h 1m'],
  [86_460, '1d'],
])('%d seconds read as %s', (seconds, expected) => {
  expect(spanText(seconds)).toBe(expected);
});

test.each(['k_1=', ' k_1= ', 'Bearer k_1=', 'Authorization: bearer k_1=', '  export FIXER=k_1=', "TOKEN='k_1='"])(
  'the token in %j is found',
  (pasted) => {
    expect(tokenIn(pasted)).toBe('k_1=');
  },
);

test("the gateway's clock is taken from its answers, and a slow answer does not set it back", () => {
  const noon = Date.UTC(2030, 0, 1, 12);
  vi.setSystemTime(noon);
  onTestFinished(() => void vi.useRealTimers());
  const answerAt = (gatewayMs: number, tookMs: number) =>
    setClockBy(new Date(noon + gatewayMs).toUTCString(), noon - tookMs, noon);
  answerAt(-20_000, 20_000);
  expect(gatewayNow() - noon).toBe(0);
  answerAt(60_000, 10);
  expect(gatewayNow() - noon).toBe(60_000);
  answerAt(-60_000, 10);
  expect(gatewayNow() - noon).toBe(-58_990);
});

test('a form that is saved untouched writes the value that it showed', () => {
  const typed = fc.oneof(
    fc.tuple(fc.constant('string'), fc.oneof(fc.string(), fc.json())),
    fc.tuple(fc.constant('integer'), fc.maxSafeInteger()),
    fc.tuple(fc.constant('boolean'), fc.boolean()),
    fc.tuple(fc.constant('array'), fc.array(fc.oneof(fc.string(), fc.integer()))),
  );
  fc.assert(
    fc.property(typed, ([type, value]) => {
      expect(typedValue('field', type, textOf(type, value))).toEqual(value);
    }),
    { seed: 1 },
  );
});

test('a task is drawn to the right of all that it waits for, in a place of its own', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(9), fc.nat(9))), (pairs) => {
      const nodes = Array.from({ length: 10 }, (_, id) => ({ id: String(id), task: 't', state: '', undrawn: 0 }));
      const edges = pairs.filter(([from, to]) => from > to).map(([from, to]) => ({ from: nodes[from], to: nodes[to] }));
      const places = placeNodes({ nodes, edges });
      for (const { from, to } of edges) expect(places.get(to).column).toBeGreaterThan(places.get(from).column);
      expect(new Set([...places.values()].map((place) => JSON.stringify(place))).size).toBe(10);
    }),
    { seed: 1 },
  );
});

test.each([
  ['.5', 0.5],
  ['-.5', -0.5],
  [' +5 ', 5],
  ['5.', 5],
  ['007', 7],
  ['0', 0],
  ['1E3', 1000],
])('a person who types %j means %d', (typed, number) => {
  expect(typedValue('amount', 'number', typed)).toBe(number);
});

test.each(['', '.', '-', '1,5', '0x10', 'e5', 'Infinity'])('%j is no number', (typed) => {
  expect(() => typedValue('amount', 'number', typed)).toThrow('amount takes a number');
});

test.each([
  ['{\n  "a": 1,\n}', 'At line 2, column 9, the comma has nothing after it.'],
  ["{'a': 1}", 'At line 1, column 2, a name in double quotes must come.'],
  ['{"a": [1 2]}', 'At line 1, column 10, a comma or ] must come.'],
  ['{"a": "b}', 'At line 1, column 7, the text is not closed, or has a wrong backslash.'],
  ['{} x', 'At line 1, column 4, there is more after the end.'],
])('the fault in %j is placed', (typed, words) => {
  expect(() => typedValue('spec', 'object', typed)).toThrow(`spec takes JSON. ${words}`);
});

test('a fault is found in just the texts that are not JSON', () => {
  const piece = fc.constantFrom('', ...',:[]{}"\\ \n\t-+.0e\u00a0', 'null');
  fc.assert(
    fc.property(fc.json({ maxDepth: 3 }), fc.nat(), fc.nat(1), piece, (json, place, dropped, added) => {
      const at = place % (json.length + 1);
      const changed = json.slice(0, at) + added + json.slice(at + dropped);
      if (jsonFault(changed)) expect(() => JSON.parse(changed)).toThrow();
      else expect(() => JSON.parse(changed)).not.toThrow();
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('the excerpts of two long texts differ within their first lines', () => {
  const long = fc.string({ unit: fc.constantFrom('a', 'b', '\n', 'a'.repeat(50)), maxLength: 60, size: 'max' });
  const start = (excerpt: string) => excerpt.split('\n').slice(0, 3).join('\n').slice(0, 100);
  fc.assert(
    fc.property(long, long, (head, tail) => {
      const [before, now] = differingParts(`${head}X${tail}`, `${head}Y${tail}`);
      expect(start(before)).toContain('X');
      expect(start(now)).toContain('Y');
    }),
    { seed: 1 },
  );
});

test.each([
  ['Traceback (most recent call last):\n  File "a.py", line 1\n    raise KeyError(1)\nKeyError: 1\n', 'KeyError: 1'],
  ['TypeError: x is null\n    at run (a.js:1:1)\n\nNode.js v24.1.0', 'TypeError: x is null'],
  ['panic: index out of range\n\ngoroutine 1 [running]:\nmain.main()\n\ta.go:5', 'panic: index out of range'],
  ['fetching\nthe disk is full', 'the disk is full'],
])('the cause in %j is %j', (error, cause) => {
  expect(causeOf(error)).toBe(cause);
});

test("the gateway's path of any part of a value leads to that part's text, however it is laid out", () => {
  const partsOf = (value, path = []) => [
    { path, value },
    ...Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, part]) =>
      partsOf(part, [...path, /^\d+$/.test(key) ? Number(key) : key]),
    ),
  ];
  const property = fc.property(fc.jsonValue({ maxDepth: 3 }), fc.constantFrom(0, 2, '\t'), (whole, indent) => {
    const json = JSON.stringify(whole, null, indent);
    for (const { path, value } of partsOf(JSON.parse(json))) {
      const { start, end } = spanAt(json, ['writes', 0, 'value'], formatPath(['writes', 0, 'value', ...path]));
      expect(JSON.parse(json.slice(start, end))).toEqual(value);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a time is entered in the person's zone, also on the days when its clocks change", () => {
  vi.stubEnv('TZ', 'Europe/Berlin');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(instantOf('2030-07-01T09:00')).toBe('2030-07-01T07:00:00.000Z');
  expect(() => instantOf('2030-03-31T02:30')).toThrow('does not exist in Europe/Berlin');
  expect(() => instantOf('')).toThrow('Give a whole date');
  const secondHalfPastTwo = '2030-10-27T01:30:00.250Z';
  expect(localTextOf(secondHalfPastTwo)).toBe('2030-10-27T02:30:00');
  expect(instantOf('2030-10-27T02:30', secondHalfPastTwo)).toBe(secondHalfPastTwo);
});

test("a task's events and steps give its runs and waits their true lengths", () => {
  const at = (seconds: number) => new Date(seconds * 1000).toISOString();
  const events = [
    { action: 'claim', at: at(10), lease_seconds: 30 },
    { action: 'claim', at: at(100), former_owner: 'apikey:first' },
    { action: 'call', at: at(101) },
    { action: 'release', at: at(120), waiting: true },
    { action: 'claim', at: at(3000) },
  ].map((event, index) => ({ ...event, version: index + 1 }));
  const steps = [110, 105, 2990].map((seconds) => ({ name: `${seconds}`, value: null, at: at(seconds) }));
  const periods = periodsOf(events, steps, { state: 'held', version: 5, owner: 'apikey:last' }, 3_005_000);
  expect(periods.map(({ kind, ending, from, to }) => [ending ?? kind, from / 1000, to / 1000])).toEqual([
    ['lapsed', 10, 40],
    ['waiting', 100, 120],
    ['step', 100, 105],
    ['step', 105, 110],
    ['wait', 120, 3000],
    ['step', 2990, 2990],
    ['held', 3000, 3005],
  ]);
});
