/**
 * The text of a file in UTF-8 or UTF-16, with no byte order marks and with `\n` line ends. Bytes that are not of that
 * encoding become U+FFFD and set `damaged`: in a comment they do no harm.
 */
export function decodeText(bytes: Uint8Array): { text: string; damaged: boolean } {
  const { text, damaged } = decodeBytes(bytes);
  return { text: tidy(text), damaged };
}

/** The same, with the line ends that the file has. */
export function decodeBytes(bytes: Uint8Array): { text: string; damaged: boolean } {
  const encoding = encodingOf(bytes);
  try {
    return { text: new TextDecoder(encoding, { fatal: true }).decode(bytes), damaged: false };
  } catch {
    return { text: new TextDecoder(encoding).decode(bytes), damaged: true };
  }
}

export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return 'utf-8';
}

function tidy(text: string): string {
  // Files joined with `cat` keep each one's mark, at the start of a line.
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
}
