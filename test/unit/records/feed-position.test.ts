import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodePosition, encodePosition } from '../../../shared/records/feed-position.ts';

const number = fc.integer({ min: 0, max: 2 ** 48 });

test('a position comes back from its cursor, which needs no escaping', () => {
  const positions = fc.record({
    epoch: fc.stringMatching(/^[0-9a-f]{8}$/),
    hour: number,
    version: number,
    running: fc
      .uniqueArray(fc.integer({ min: 0, max: 2 ** 40 }))
      .map((starts) =>
        starts.sort((a, b) => a - b).map((start): [number, number] => [start * 4, start * 4 + (start % 4)]),
      ),
    delivered: fc.array(fc.tuple(number, number)).map(Object.fromEntries),
    behind: fc.boolean(),
  });
  const comesBack = fc.property(positions, (position) => {
    const cursor = encodePosition(position);
    expect(encodeURIComponent(cursor)).toBe(cursor);
    expect(decodePosition(cursor)).toEqual(position);
  });
  fc.assert(comesBack, { seed: 1 });
});

test.each(['', '17', '5be0a1c4H1', '5be0a1c4H1V1R', '5be0a1c4H1V1 ', `5be0a1c4H1V1${'Rzzzzzzzzzz'.repeat(9)}`])(
  '"%s" is no cursor',
  (text) => expect(decodePosition(text)).toBeUndefined(),
);
