// Masks what differs between failures of one cause.
import { causeOf, rootLines } from '../../../clients/typescript/src/tasks/failure-cause.ts';

const LONGEST_LINE = 500;
const WORD = /[\p{L}\p{N}_-]+/gu;
/** These numbers tell causes apart: an HTTP status where one is usually written, and a command's exit code. */
const STATUS = /(?:^|: |'|\b(?:status|code|HTTP) )[45]\d\d$|\bexited with \d{1,3}$/;
const MASK = '#';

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
  const lines = [causeOf(error), rootLines(error).at(-1)];
  return errorGroup(error, id) === wanted || lines.some((line) => line?.includes(wanted));
}
