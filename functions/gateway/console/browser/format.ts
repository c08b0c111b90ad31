const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** At most `units` units, from the largest that applies: "4m 59s". */
export function spanText(seconds: number, units = 2): string {
  const largest = UNITS.findIndex(([, size]) => seconds >= size);
  if (largest < 0) return '0s';
  let rest = seconds;
  const parts = UNITS.slice(largest, largest + units).flatMap(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count > 0 ? `${count}${unit}` : [];
  });
  return parts.join(' ');
}

/** Of milliseconds, with a fraction while it is short. */
export function lengthText(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))}ms`;
  return milliseconds < 10_000 ? `${(milliseconds / 1000).toFixed(1)}s` : spanText(milliseconds / 1000);
}

/** In the person's own zone, which it names. */
export function timeText(time: string): string {
  const day = { year: 'numeric', month: 'short', day: 'numeric' } as const;
  const clock = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const;
  return new Date(time).toLocaleString(undefined, { ...day, ...clock, timeZoneName: 'short' });
}

export function clockText(time: string): string {
  return new Date(time).toLocaleTimeString(undefined, { hourCycle: 'h23' });
}

export function dayText(time: string): string {
  return new Date(time).toLocaleDateString(undefined, { year: 'numeric', month: 'short', day: 'numeric' });
}

/** Names with commas between them. Each right-to-left name is isolated, or two in a row would swap places. */
export function listed(names: string[]): string {
  return names.map(inOwnDirection).join(', ');
}

export function isRightToLeft(text: string): boolean {
  return /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u202b\u202e\u2067]/.test(text);
}

/** What `<bdi>` does, for a user's text inside a sentence that is one string. */
export function inOwnDirection(text: string): string {
  return isRightToLeft(text) ? `\u2068${text}\u2069` : text;
}

export function numberText(number: number): string {
  return number.toLocaleString('en');
}

export function sizeText(bytes: number): string {
  if (bytes < 1024) return counted(bytes, 'byte');
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${numberText(count)} ${count === 1 ? one : many}`;
}

// Unescaped, these could make one key or item appear in the place of another.
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;
const escapeInJson = (character: string): string => `\\u${character.charCodeAt(0).toString(16)}`;

/** A string as it is, and anything else as JSON: on one line if that is short. */
export function valueText(value: unknown): string {
  if (typeof value === 'string') return value;
  const indented = JSON.stringify(value, null, 2).replace(DIRECTION_CONTROLS, escapeInJson);
  // A line break inside a JSON string is escaped, so these are all the layout's.
  const oneLine = indented.replace(/,\n */g, ', ').replace(/\n */g, '');
  return oneLine.length <= 72 ? oneLine : indented;
}
