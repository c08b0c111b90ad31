import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readLines } from '../../shared/read-lines.ts';

async function linesOf(chunks: Iterable<Buffer>, mostBytes = 1000) {
  const lines = [];
  for await (const some of readLines(Readable.from(chunks), mostBytes)) lines.push(...some);
  return lines;
}

test('the lines are the same however the file was saved, and wherever its chunks end', async () => {
  const texts = fc.array(fc.constantFrom('', '{"a":1}', '"é😀"', '7'), { maxLength: 8 });
  const saved = fc.record({
    ending: fc.constantFrom('\n', '\r\n', '\r'),
    encoding: fc.constantFrom('utf8', 'utf8 with a mark', 'utf16le'),
    hasLastEnding: fc.boolean(),
    size: fc.integer({ min: 2, max: 9 }),
  });
  const property = fc.asyncProperty(texts, saved, async (lines, { ending, encoding, hasLastEnding, size }) => {
    const text = (encoding === 'utf8' ? '' : '\ufeff') + lines.join(ending) + (hasLastEnding ? ending : '');
    const bytes = Buffer.from(text, encoding === 'utf16le' ? encoding : 'utf8');
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
      bytes.subarray(n * size, (n + 1) * size),
    );
    expect(await linesOf(chunks)).toEqual(
      lines.flatMap((line, index) => (line ? { number: index + 1, text: line } : [])),
    );
  });
  await fc.assert(property, { seed: 34, numRuns: 300 });
});

test('a line that is too long is told of before its end has come', async () => {
  function* endless() {
    yield Buffer.from('first\n');
    for (;;) yield Buffer.alloc(100, 'x');
  }
  for await (const lines of readLines(Readable.from(endless()), 1000)) {
    const long = lines.find(({ problem }) => problem);
    if (long) return expect(long).toMatchObject({ number: 2, problem: 'is longer than 1000 bytes.' });
  }
});

test('a line in another encoding is named, and is not misread', async () => {
  expect(await linesOf([Buffer.from('caf\xe9\nok', 'latin1')])).toEqual([
    { number: 1, text: '', problem: expect.stringContaining('UTF-8') },
    { number: 2, text: 'ok' },
  ]);
});
