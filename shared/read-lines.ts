import { isUtf8 } from 'node:buffer';
import { encodingOf } from './manifests/decode-text.ts';

export interface Line {
  /** From 1. */
  number: number;
  /** Without its line end, its byte order mark and the spaces around it. */
  text: string;
  /** Why it could not be read, as the rest of a sentence about the line. Its text is then empty. */
  problem?: string;
}

const [LINE_FEED, CARRIAGE_RETURN] = [0x0a, 0x0d];

/**
 * The lines of a file of any length that are not blank, some at a time. One that is too long is told of as soon as that is
 * known, and is never held in memory.
 */
export async function* readLines(source: AsyncIterable<Buffer>, mostBytes: number): AsyncGenerator<Line[], void> {
  let number = 1;
  let parts: Buffer[] = [];
  let length = 0;
  let lines: Line[] = [];

  function add(part: Buffer): void {
    const wasTooLong = length > mostBytes;
    length += part.length;
    if (length <= mostBytes) parts.push(part);
    else if (!wasTooLong) lines.push({ number, text: '', problem: `is longer than ${mostBytes} bytes.` });
  }

  function endLine(): void {
    const bytes = length > mostBytes ? Buffer.of() : parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    // This also takes off a byte order mark.
    const text = bytes.toString().trim();
    if (!isUtf8(bytes)) lines.push({ number, text: '', problem: 'is not UTF-8. Save the file in that encoding.' });
    else if (text) lines.push({ number, text });
    [number, parts, length] = [number + 1, [], 0];
  }

  let endedInReturn = false;
  for await (const chunk of asUtf8(source)) {
    let start = endedInReturn && chunk[0] === LINE_FEED ? 1 : 0;
    for (const { 0: ending, index } of chunk.toString('latin1').matchAll(/\r\n?|\n/g)) {
      if (index < start) continue;
      add(chunk.subarray(start, index));
      endLine();
      start = index + ending.length;
    }
    add(chunk.subarray(start));
    if (chunk.length > 0) endedInReturn = chunk.at(-1) === CARRIAGE_RETURN;
    yield lines;
    lines = [];
  }
  endLine();
  yield lines;
}

/** Windows PowerShell's ">" writes UTF-16. */
async function* asUtf8(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of source) {
    decoder ??= new TextDecoder(encodingOf(chunk), { fatal: true });
    yield decoder.encoding === 'utf-8' ? chunk : Buffer.from(decoder.decode(chunk, { stream: true }));
  }
}
