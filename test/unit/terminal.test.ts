import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { escapeLine, escapeLines, toYaml } from '../../cli/terminal.ts';

const CONTROLS = [...'\u001b\u007f\u0085\u009b\u061c\u200f\u2028\u202e\u2066\r\t'];

test('JSON and YAML hold no control raw, and still mean the same', async () => {
  const text = fc.string({ unit: fc.constantFrom(...CONTROLS, ...'a é😀\n\\"\':#') });
  for (const value of fc.sample(fc.dictionary(text, fc.array(text)), { seed: 3, numRuns: 300 })) {
    const [json, yaml] = [escapeLines(JSON.stringify(value, null, 2)), await toYaml(value)];
    expect(JSON.parse(json)).toEqual(value);
    expect(parse(yaml)).toEqual(value);
    expect(CONTROLS.filter((control) => (json + yaml).includes(control))).toEqual([]);
  }
});

test('a line for people stays one line', () => {
  expect(escapeLine('a\nb\u009b2J\u202ec')).toBe('a\\nb\\u009b2J\\u202ec');
});
