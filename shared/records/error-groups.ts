/** Finds the cause in a failure's text, and masks what differs between failures of one cause. */

const LONGEST_LINE = 500;
const NO_ERROR = 'No cause was given.';
/** As in "httpx.HTTPStatusError: ...", "Error [ERR_X]: ..." or "panic: ...". Its message may go on for many lines. */
const EXCEPTION = /^(?:[\w.$]{0,200}(?:Error|Exception)(?: \[\w{1,100}\])?|panic|fatal error):/;
const WORD = /[\p{L}\p{N}_-]+/gu;
/** These numbers tell causes apart: an HTTP status where one is usually written, and a command's exit code. */
const STATUS = /(?:^|: |'|\b(?:status|code|HTTP) )[45]\d\d$|\bexited with \d{1,3}$/;
const MASK = '#';

function linesOf(error = ''): string[] {
  const lines = error.split(/[\r\n]/).flatMap((line) => line.trim() || []);
  return lines.slice(lines.lastIndexOf('Caused by:') + 1);
}

function causeIn(lines: string[]): string {
  return lines.findLast((line) => EXCEPTION.test(line)) ?? lines.at(-1) ?? NO_ERROR;
}

/** The last exception's first line, or else the last line. */
export function causeOf(error: string | undefined): string {
  return causeIn(linesOf(error));
}

/** The cause, in which the record's id and words with a digit are masked. */
export function errorGroup(error: string | undefined, id: string): string {
  const cause = causeOf(error);
  const masked = cause.replace(WORD, (word, at: number) => {
    if (word !== id && !/\d/.test(word)) return word;
    return STATUS.test(cause.slice(Math.max(0, at - 20), at + word.length)) ? word : MASK;
  });
  // A decimal, a time of day or an address is one number.
  return masked
    .replace(/#(?:[.,:]#)+/g, MASK)
    .slice(0, LONGEST_LINE)
    .toWellFormed();
}

/** `wanted` is a group's text, or any part of that line or of the last one. A stack would match far too much. */
export function hasError(error: string | undefined, id: string, wanted: string): boolean {
  const lines = linesOf(error);
  return errorGroup(error, id) === wanted || [causeIn(lines), lines.at(-1)].some((line) => line?.includes(wanted));
}
