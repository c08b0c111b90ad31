import { createHash } from 'node:crypto';
import { type Line, readLines } from '../../read-lines.ts';
import { FORMAT_VERSION, type Header, LONGEST_LINE_BYTES, ROW_KINDS } from './format.ts';

const BATCH_CHARACTERS = 1_000_000;

/** Rows of one kind that follow each other. The header comes first, as one of the kind `header`. */
export interface Rows {
  kind: string;
  /** The JSON of each. */
  rows: string[];
  firstLine: number;
  lastLine: number;
}

export function badFile(problem: string): Error {
  return new Error(`${problem} Nothing was imported.`);
}

/** It throws unless the file is whole, so what it has given counts only once it has ended. */
export async function* readExport(source: AsyncIterable<Buffer>): AsyncGenerator<Rows, void> {
  const checksum = createHash('sha256');
  let batch: Rows | undefined;
  let characters = 0;
  let hasEnded = false;
  for await (const lines of readLines(source, LONGEST_LINE_BYTES)) {
    for (const line of lines) {
      const { number, text, problem } = line;
      if (problem) throw badFile(`Line ${number} ${problem}`);
      if (hasEnded) throw badFile(`Line ${number} comes after the export's end. Import each export on its own.`);
      const [kind, row] = batch ? splitRow(line) : ['header', checkedHeader(line)];
      hasEnded = kind === 'end';
      if (hasEnded && !row.includes(`"${checksum.digest('hex')}"`)) {
        throw badFile('The file is not as it was exported: its checksum differs.');
      }
      if (hasEnded) continue;
      checksum.update(`${text}\n`);
      if (batch?.kind !== kind || characters > BATCH_CHARACTERS) {
        if (batch) yield batch;
        [batch, characters] = [{ kind, rows: [], firstLine: number, lastLine: number }, 0];
      }
      batch.rows.push(row);
      batch.lastLine = number;
      characters += row.length;
    }
  }
  if (!batch) throw badFile('The file is empty.');
  if (!hasEnded) throw badFile(`The file is cut off after line ${batch.lastLine}.`);
  yield batch;
}

function splitRow({ number, text }: Line): [kind: string, row: string] {
  const kind = /^\{"(\w+)":\{/.exec(text)?.[1] ?? '';
  const isKnown = kind === 'class' || kind === 'end' || Object.hasOwn(ROW_KINDS, kind);
  if (!isKnown || !text.endsWith('}}')) throw badFile(`Line ${number} is cut off or damaged.`);
  return [kind, text.slice(kind.length + '{"":'.length, -1)];
}

function checkedHeader({ number, text }: Line): string {
  let header: Partial<Header> | undefined;
  try {
    header = JSON.parse(text);
  } catch {
    // Refused below.
  }
  if (Number(header?.slateplane_export) > FORMAT_VERSION) {
    throw badFile(`The export has the format ${header?.slateplane_export}, which needs a later release.`);
  }
  const counts = [header?.slateplane_export, header?.last_record_key, header?.last_version];
  if (counts.every((count) => Number.isSafeInteger(count) && Number(count) >= 0)) return text;
  throw badFile(
    `Line ${number} is not the start of an export. For JSON lines of your own, use "slateplane record import".`,
  );
}
