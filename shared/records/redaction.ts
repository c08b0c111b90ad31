import type { EventBody } from './slots.ts';

export const REDACTED = '[redacted]';

const LETTER = '[\\p{L}\\p{M}\\p{N}_]';
/** These scripts put particles or the next word right against a name. */
const UNSPACED = '[\\p{sc=Hangul}\\p{sc=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}]';
const WORD = `(?:(?!${UNSPACED})${LETTER})`;
/** A terminal's colour, or an escape such as \n or %20, ends in a letter or digit that is no part of the next word. */
const ESCAPE = '\\[[0-9;]*m|\\\\[nrt]|\\\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}';

export interface Matching {
  ignoreCase?: boolean;
  wholeWord?: boolean;
}

/** Finds every occurrence of `text` that is to be redacted. */
export function patternOf(text: string, { ignoreCase, wholeWord }: Matching = {}): RegExp {
  const literal = text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
  // Inside an email address these signs do not end the word: jo.ann@example.com is not ann@example.com.
  const joint = text.includes('@') ? '[.+-]?' : '';
  const source = wholeWord ? `(?:(?<!${WORD}${joint})|(?<=${ESCAPE}))${literal}(?!${joint}${WORD})` : literal;
  return new RegExp(source, ignoreCase ? 'giu' : 'gu');
}

/** The value without a match in any string, key or number. */
export function redactValue(value: unknown, pattern: RegExp): unknown {
  if (typeof value === 'string') return value.replace(pattern, REDACTED);
  if (typeof value === 'number') return String(value).search(pattern) < 0 ? value : redactValue(String(value), pattern);
  if (Array.isArray(value)) return value.map((item) => redactValue(item, pattern));
  if (typeof value !== 'object' || value === null) return value;
  const taken = new Set(Object.keys(value));
  const entries = Object.entries(value).map(([key, child]) => {
    let name = key.replace(pattern, REDACTED);
    // Two keys that become one would lose a value.
    while (name !== key && taken.has(name)) name += '*';
    taken.add(name);
    return [name, redactValue(child, pattern)];
  });
  return Object.fromEntries(entries);
}

/** Only what callers wrote: who did what, and when, stays. */
export function redactEvent(event: EventBody, pattern: RegExp): EventBody {
  const evidence = event.evidence?.replace(pattern, REDACTED);
  const path = event.path?.replace(pattern, REDACTED);
  // A counter's sum and a file's size are nobody's text. Changing them would change a budget, or cut the file.
  return { ...event, value: event.add || event.file ? event.value : redactValue(event.value, pattern), evidence, path };
}

/** In a stored answer, what callers wrote lies in events and in ids. A retry needs the ids of live records. */
export function redactAnswer(answer: unknown, pattern: RegExp, liveIds: ReadonlySet<string>): unknown {
  if (Array.isArray(answer)) return answer.map((item) => redactAnswer(item, pattern, liveIds));
  if (typeof answer !== 'object' || answer === null) return answer;
  if ('action' in answer && 'by' in answer) return redactEvent(answer as EventBody, pattern);
  const entries = Object.entries(answer).map(([key, child]) => {
    const isFormerId = key === 'id' && typeof child === 'string' && !liveIds.has(child);
    return [key, isFormerId ? redactValue(child, pattern) : redactAnswer(child, pattern, liveIds)];
  });
  return Object.fromEntries(entries);
}
