import { formatPath, type InputPath } from '../../../../../shared/records/input-path.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them in a string
const STRING = /"(?:[^"\\\u0000-\u001f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"/y;
const OTHER_SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;

export interface Span {
  start: number;
  end: number;
}

/** Where the value is that the gateway names by `path`, when the whole text is at `root` of a request. */
export function spanAt(text: string, root: InputPath, path: string): Span | undefined {
  let found: Span | undefined;
  scan(text, (keys, span) => {
    // The gateway writes any key of digits as an index.
    const steps = keys.map((key) => (/^\d+$/.test(String(key)) ? Number(key) : key));
    if (formatPath([...root, ...steps]) === path) found ??= span;
  });
  return found;
}

/** Where text stops being JSON, and why, in words for a person. Browsers each have their own, and Safari's give no place. */
export function jsonFault(text: string): string | undefined {
  return scan(text, () => {});
}

/** Tells of each value once it has ended, and gives the first fault. */
function scan(text: string, onValue: (keys: InputPath, span: Span) => void): string | undefined {
  let at = 0;
  /** The lists and objects that are open, each with the key of the value that is being read. */
  const open: { closer: string; start: number; key: string | number }[] = [];

  function skipSpace(): void {
    while (/[ \t\r\n]/.test(text.charAt(at))) at++;
  }
  function take(token: RegExp | string): boolean {
    skipSpace();
    if (typeof token !== 'string') token.lastIndex = at;
    const found = typeof token === 'string' ? text.startsWith(token, at) && token : token.exec(text)?.[0];
    if (found) at += found.length;
    return Boolean(found);
  }
  function fault(words: string): string {
    const lines = text.slice(0, at).split('\n');
    return `At line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}, ${words}.`;
  }

  function ended(start: number): void {
    const keys = open.map(({ key }) => key);
    onValue(keys, { start, end: at });
  }

  for (;;) {
    const around = open.at(-1);
    skipSpace();
    if (around?.closer === '}') {
      const nameStart = at;
      if (!take(STRING)) return fault('a name in double quotes must come');
      around.key = JSON.parse(text.slice(nameStart, at));
      if (!take(':')) return fault('a colon must come');
      skipSpace();
    } else if (around) {
      around.key = Number(around.key) + 1;
    }
    const start = at;
    const opened = take('[') ? ']' : take('{') ? '}' : undefined;
    if (opened && !take(opened)) {
      open.push({ closer: opened, start, key: -1 });
      continue;
    }
    if (!opened && !take(STRING) && !take(OTHER_SCALAR)) {
      return fault(text[at] === '"' ? 'the text is not closed, or has a wrong backslash' : 'a value must come');
    }
    ended(start);
    for (let last = open.at(-1); last && take(last.closer); last = open.at(-1)) {
      open.pop();
      ended(last.start);
    }
    const closer = open.at(-1)?.closer;
    if (!closer) {
      skipSpace();
      return at < text.length ? fault('there is more after the end') : undefined;
    }
    if (!take(',')) return fault(`a comma or ${closer} must come`);
    const comma = at - 1;
    if (take(closer)) {
      at = comma;
      return fault('the comma has nothing after it');
    }
  }
}
