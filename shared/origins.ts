import { quote } from './records/refusal.ts';

/** Reads a setting such as `https://claude.ai, http://localhost:6274`. */
export function parseOrigins(text: string): string[] {
  const entries = text.split(/[\s,]+/).filter(Boolean);
  return entries.map((entry) => {
    const url = URL.canParse(entry) ? new URL(entry) : undefined;
    // Not `url.origin`, which is "null" for a desktop app's own scheme.
    const origin = url?.host && !url.host.includes('*') && `${url.protocol}//${url.host}`;
    if (origin && [origin, `${origin}/`].includes(url.href)) return origin;
    throw new Error(`${quote(entry)} is not an origin, such as https://claude.ai: it has no path and no wildcard.`);
  });
}
