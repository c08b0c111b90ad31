// What may stand before a token: the start of a header, or of a shell's assignment.
const LEAD_IN = /^(?:(?:[Aa]uthorization:\s*)?[Bb]earer\s+|(?:export\s+\w+|[A-Z_][A-Z\d_]*)=(?=[^=]))/;

/** The token in what a person pasted. Throws, in words for that person, if there is none. */
export function tokenIn(pasted: string): string {
  const token = pasted
    .trim()
    .replace(LEAD_IN, '')
    .replace(/^(["'])(.*)\1$/, '$2');
  if (token === '') throw new Error('Paste an API key or a token first.');
  if (!/^[!-~]+$/.test(token)) throw new Error('That is not one key or token. Copy just one, with no spaces in it.');
  return token;
}
