/** Plain text from the code, made safe for Markdown. What it has in backticks stays as it is. */
export function prose(text = ''): string {
  const parts = text
    .replace(/\s+/g, ' ')
    .trim()
    .split(/(`[^`]*`)/);
  return parts.map((part) => (part.startsWith('`') ? part : part.replace(/[*<]/g, '\\$&'))).join('');
}

export const code = (text: string): string => `\`${text}\``;

export const codeList = (names: string[]): string => names.map(code).join(', ');

export function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

/** Paragraphs, of which the empty ones are left out. */
export const blocks = (...parts: (string | string[])[]): string => parts.flat().filter(Boolean).join('\n\n');
