import fc from 'fast-check';
import { RE2JS } from 're2js';
import { expect, test } from 'vitest';
import { idPatternProblem, instructionsOf } from '../../../shared/classes/id-pattern.ts';
import { formatKeyPath } from '../../../shared/manifests/key-path.ts';
import { readManifests } from '../../../shared/manifests/read-manifests.ts';
import { classOf } from '../../support/gateway.ts';

test.each([
  ['many repeats', '\\pL{1000}'.repeat(450), '10000 instructions'],
  ['many optional repeats', 'a{0,1000}'.repeat(450), '10000 instructions'],
  ['a repeat of a long group', `(?:${'ab'.repeat(2000)}){1000}`, '10000 instructions'],
  ['brackets that hide a parenthesis', `(${'a'.repeat(100)}[]([:alpha:](]\\(\\Q(\\E){1000}`, '10000 instructions'],
  ['a repeat after a change of flags', `(${'a'.repeat(100)})(?i){1000}`, '10000 instructions'],
  ['wide ranges in either case', `(?i)${'[B-\\x{1e900}]'.repeat(300)}`, '50 ranges'],
])('an idPattern with %s is refused uncompiled', (_, pattern, problem) => {
  expect(idPatternProblem(pattern)).toContain(problem);
});

test.each([
  '([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\\.){1,10}',
  '(?i)^[\\pL\\pN]{1,256}(/[а-я一-龥]{1,256}){0,2}$',
  '\\x{1000}{1000}',
])('the idPattern %s is within the limits', (pattern) => expect(idPatternProblem(pattern)).toBeUndefined());

test('no pattern compiles to much more than its estimate', () => {
  const atoms = [
    'a',
    '.',
    '\\pL',
    '\\p{Greek}',
    '\\x{41}',
    '[)(]',
    '[]a]',
    '\\(',
    '\\Qa(b\\E',
    '\\Q\\E',
    '^',
    '|',
    '(?i)',
  ];
  const repeat = fc.constantFrom('', '', '*', '+?', '?', '{3}', '{0,4}', '{2,}', '{0}');
  const { sequence } = fc.letrec((tie) => ({
    sequence: fc.array(fc.tuple(tie('atom'), repeat), { maxLength: 4 }).map((parts) => parts.flat().join('')),
    atom: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...atoms),
      tie('sequence').map((inner) => `(${inner})`),
    ),
  }));
  const valid = fc.sample(sequence, { seed: 3, numRuns: 1000 }).filter((pattern) => !idPatternProblem(pattern));
  expect(valid.length).toBeGreaterThan(300);
  for (const pattern of valid) {
    expect(RE2JS.compile(pattern).programSize(), pattern).toBeLessThanOrEqual(2 * instructionsOf(pattern) + 3);
  }
});

const wide = `a: &a [${'1,'.repeat(300)}]\nb: [${'*a,'.repeat(600)}]\n---\n`;
test.each([
  ['one flat list', `a: [${'1,'.repeat(2_000_000)}]`, 'document holds more than 200000 values'],
  ['a list of empty items', `a:\n${'-\n'.repeat(300_000)}`, 'document holds more than 200000 values'],
  ['stray brackets', ']'.repeat(1_400_000), 'document holds more than 200000 values'],
  ['aliases of a long string', `a: &a ${'x'.repeat(200_000)}\nb: [${'*a,'.repeat(18_000)}]`, '16 MiB of text'],
  ['aliases of a long key', `a: &a {"${'x'.repeat(200_000)}": 1}\nb: [${'*a,'.repeat(18_000)}]`, '16 MiB of text'],
  ['many documents that each expand', wide.repeat(10), 'file holds more than 500000 values'],
  ['very many documents', '---\n'.repeat(500_000), '10000 documents'],
  ['nothing but line ends', '\n'.repeat(4_000_000), 'line ends'],
])('a file with %s gets one error', (_, text, message) => {
  const { manifests, errors } = readManifests(Buffer.from(text));
  expect(manifests).toEqual([]);
  expect(errors).toMatchObject([{ message: expect.stringContaining(message) }]);
});

test('a long key is cut in the path of an error', () => {
  expect(formatKeyPath(['spec', 'x'.repeat(1_000_000), 0]).length).toBeLessThan(300);
});

test('a class has at most 5,000 fields, and 250,000 fields times roles', () => {
  const many = (count: number, value: object) =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => [`n${index}`, value]));
  const build = (fields: number, roles: number) => () =>
    classOf('wide', { fields: many(fields, { type: 'append' }), roles: many(roles, { read: ['*'] }) });
  expect(build(5000, 2)).not.toThrow();
  expect(build(5001, 2)).toThrow('more than 5000 fields');
  expect(build(5000, 51)).toThrow('more than 250000');
});
