export function zoneName(): string {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** An instant as a `datetime-local` control holds it: to the second, in the person's zone. */
export function localTextOf(time: unknown): string {
  const date = new Date(typeof time === 'string' ? time : Number.NaN);
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * The instant that such a control means. `former` is kept if the control still shows it, since it may have a fraction,
 * or be the second of two instants that the clocks give one name. Throws, in words for a person, if there is none.
 */
export function instantOf(text: string, former?: unknown): string {
  const local = text.length === 16 ? `${text}:00` : text;
  const date = new Date(local);
  if (Number.isNaN(date.getTime())) throw new Error('Give a whole date, and a time of day.');
  if (local === localTextOf(former)) return former as string;
  if (localTextOf(date.toISOString()) !== local.slice(0, 19)) {
    throw new Error(`That time does not exist in ${zoneName()}, where the clocks skip it.`);
  }
  return date.toISOString();
}
