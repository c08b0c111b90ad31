// Which line of a `last_error` names the cause. Python's client has the same rule in errors.py.

const NO_ERROR = 'No cause was given.';
/** As in "httpx.HTTPStatusError: ...", "Error [ERR_X]: ..." or "panic: ...". Its message may go on for many lines. */
const EXCEPTION = /^(?:[\w.$]{0,200}(?:Error|Exception)(?: \[\w{1,100}\])?|panic|fatal error):/;

/** The lines that tell of the root cause. */
export function rootLines(error = ''): string[] {
  const lines = error.split(/[\r\n]/).flatMap((line) => line.trim() || []);
  return lines.slice(lines.lastIndexOf('Caused by:') + 1);
}

/** The last exception's first line, or else the last line. */
export function causeOf(error: string | undefined): string {
  const lines = rootLines(error);
  return lines.findLast((line) => EXCEPTION.test(line)) ?? lines.at(-1) ?? NO_ERROR;
}
