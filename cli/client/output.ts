import { escapeLine as plain, printError, printOut, toYaml } from '../terminal.ts';

export { plain, toYaml };

export type Format = 'table' | 'json' | 'yaml';

const GAP = 3;

/** Prints the gateway's reply as it is, or as the lines that `forPeople` gives. */
export async function print(format: Format, reply: unknown, forPeople: () => string[]): Promise<void> {
  const lines =
    format === 'table' ? forPeople() : [format === 'json' ? JSON.stringify(reply, null, 2) : await toYaml(reply)];
  for (const line of lines) printOut(line);
}

/** Aligned columns. `widths` are least widths, for rows that are printed as they come. */
export function table(rows: string[][], widths: number[] = []): string[] {
  const cells = rows.map((row) => row.map(plain));
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell) + GAP);
  return cells.map((row) => row.map(pad).join('').trimEnd());
}

export function showValue(value: unknown, longest: number = Infinity): string {
  if (value === undefined) return '<none>';
  const characters = [...(typeof value === 'string' && value.trim() !== '' ? value : JSON.stringify(value))];
  return characters.length > longest ? `${characters.slice(0, longest - 1).join('')}…` : characters.join('');
}

export function showList(names: string[]): string {
  return names.join(',') || '<none>';
}

/** The time between now and `moment`, in its largest unit that gives at least 2, as kubectl shows ages. */
export function span(moment: string): string {
  const seconds = Math.abs(Date.now() - Date.parse(moment)) / 1000;
  const units = [
    ['d', 86_400],
    ['h', 3600],
    ['m', 60],
  ] as const;
  const [unit, size] = units.find(([, each]) => seconds >= 2 * each) ?? ['s', 1];
  return `${Math.round(seconds / size)}${unit}`;
}

export function notice(text: string): void {
  printError(plain(text));
}

function widthOf(text: string): number {
  const wide = text.match(/[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu) ?? [];
  return [...text.replace(/\p{M}/gu, '')].length + wide.length;
}
