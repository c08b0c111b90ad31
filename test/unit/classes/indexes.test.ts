import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatFinding } from '../../../shared/classes/findings.ts';
import { validateClass } from '../../../shared/classes/validate-class.ts';

const judge = (yaml: string) =>
  validateClass({
    apiVersion: 'kslate.dev/v1alpha1',
    kind: 'SharedContext',
    metadata: { name: 'c' },
    spec: parse(`{${yaml}}`),
  });
const many = Array.from({ length: 33 }, (_, n) => `f${n}: {type: append, search: true}`).join(', ');

test.each([
  ['fields: {f: {type: object, mode: soft, index: true}}', 'spec.fields.f.index: only a string, number'],
  ['fields: {f: {type: append, index: true}}', 'spec.fields.f.index: only a string, number'],
  ['fields: {f: {type: task, search: true}}', 'spec.fields.f.search: only a string or append field'],
  ['fields: {f: {type: array, mode: soft, search: true}}', 'spec.fields.f.search: only a string or append field'],
  ['fields: {f: {type: string, mode: soft, index: "yes"}}', 'spec.fields.f.index: must be'],
  ['fields: {f: {type: append, search: true}}, searchLanguage: klingon', 'spec.searchLanguage: "klingon"'],
  [`fields: {${many}}`, 'spec.fields.f32.search: at most 32 fields'],
])('%s is refused', (yaml, error) => {
  expect(judge(yaml).errors.map(formatFinding)).toEqual([expect.stringContaining(error)]);
});

test('false is the same as leaving the key out, and a language without a searchable field is pointed out', () => {
  const verdict = judge('fields: {f: {type: task, index: false, search: false}}, searchLanguage: german');
  expect(verdict.contextClass.fields).toEqual(judge('fields: {f: {type: task}}').contextClass.fields);
  expect(verdict.warnings.map(formatFinding)).toEqual([expect.stringContaining('has no effect')]);
});
