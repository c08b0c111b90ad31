/**
 * Controls that move the cursor, recolour the terminal or reorder a line. Agents write the text
 * that commands show, so all output goes through this file.
 */
const CONTROLS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** One line, with each control written as JSON would escape it. */
export function escapeLine(text: string): string {
  return text.replace(CONTROLS, escapeOne);
}

/** The same, but line ends are kept. JSON, and YAML from `toYaml`, mean the same afterwards. */
export function escapeLines(text: string): string {
  return text.replace(CONTROLS, (control) => (control === '\n' ? control : escapeOne(control)));
}

function escapeOne(control: string): string {
  if (control === '\n' || control === '\t') return JSON.stringify(control).slice(1, -1);
  return `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export function printOut(text: string): void {
  process.stdout.write(`${escapeLines(text)}\n`);
}

export function printError(text: string): void {
  process.stderr.write(`${escapeLines(text)}\n`);
}

/** Without a last line end. */
export async function toYaml(value: unknown): Promise<string> {
  const { default: yaml } = await import('yaml');
  // Quotes "yes" and dates, which older parsers would not read as text.
  const document = new yaml.Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  yaml.visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== 'string') return;
      // Only between double quotes does an escape stand for its character, or a blank text keep its spaces.
      if (escapeLines(node.value) !== node.value || node.value.trim() === '') node.type = 'QUOTE_DOUBLE';
    },
  });
  return escapeLines(document.toString({ lineWidth: 0 }).replace(/\n$/, ''));
}

const BAR_WIDTH = 30;

/** A line on standard error that each call replaces, if that is a terminal. An empty one clears it. */
export function showProgress(line: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${line}`);
}

/** The work may end before `most`. */
export function progressBar(most: number): { show(done: number): void; clear(): void } {
  return {
    show(done) {
      const filled = Math.round((BAR_WIDTH * done) / Math.max(most, done, 1));
      showProgress(`[${'#'.repeat(filled).padEnd(BAR_WIDTH)}] ${done} of at most ${Math.max(most, done)}`);
    },
    clear: () => showProgress(''),
  };
}

export function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}
