import fc from 'fast-check';
import { expect, test } from 'vitest';
import { errorGroup, hasError } from '../../functions/gateway/operations/error-groups.ts';

test.each([
  ['  File "a.py", line 3\nTimeoutError: after 1.5 s\n\n', 'TimeoutError: after # s'],
  ['at x\r\n529 overloaded (req_01AbC)\r\n', '529 overloaded (#)'],
  ['Request failed with status code 401 after 450 ms', 'Request failed with status code 401 after # ms'],
  ['The command exited with 7.', 'The command exited with 7.'],
  [
    "  File a.py\nHTTPStatusError: Server error '503 Service Unavailable'\nFor more information check: /Status/503",
    "HTTPStatusError: Server error '503 Service Unavailable'",
  ],
  ['Error: overloaded\n    at main (a.js:1:7)\n\nNode.js v20.1.0', 'Error: overloaded'],
  ['TypeError: fetch failed\nCaused by:\n  at connect\nconnection refused', 'connection refused'],
  ['no route to 10.0.0.7:443 at 12:30:05', 'no route to # at #'],
  [
    'job 0b0e7c52-9a51-4c0e-8a3e-aaaaaaaaaaaa of tides is gone, unlike high-tides',
    'job # of # is gone, unlike high-tides',
  ],
  [' \n', 'No cause was given.'],
  [undefined, 'No cause was given.'],
])('%j is in the group %j', (error, group) => {
  expect(errorGroup(error, 'tides')).toBe(group);
});

test('a text before the cause chooses nothing', () => {
  expect(hasError('timeout\nout of memory', 'a', 'timeout')).toBe(false);
  expect(hasError('timeout\nout of memory', 'a', 'of mem')).toBe(true);
});

test("every error is chosen by its own group's text, which is one short line whatever its numbers", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom('\n', ' ', '.', '#', '-'), fc.string({ unit: 'grapheme' })),
  });
  const number = fc.integer({ min: 1000 });
  const property = fc.property(text, text, number, number, (before, after, one, other) => {
    const error = `${before} ${one} ${after}`;
    const group = errorGroup(error, 'id');
    expect(group).toMatch(/^[^\n\r]{1,500}$/);
    expect(hasError(error, 'id', group)).toBe(true);
    expect(errorGroup(`${before} ${other} ${after}`, 'id')).toBe(group);
  });
  fc.assert(property, { seed: 1 });
});
