/** Mapping keys and list indexes, from the top of a document. */
export type KeyPath = readonly (string | number)[];

/** A path is repeated in each error below it, so a longer key is cut. */
const LONGEST_KEY = 256;

/** Such as `spec.roles.fixer.read[0]` or `spec.fields["a.b"]`. */
export function formatKeyPath(path: KeyPath): string {
  return path
    .map((whole, index) => {
      const key = typeof whole === 'string' && whole.length > LONGEST_KEY ? `${whole.slice(0, LONGEST_KEY)}...` : whole;
      if (typeof key === 'number' || !/^[\p{L}\p{N}_-]+$/u.test(key)) return `[${JSON.stringify(key)}]`;
      return index === 0 ? key : `.${key}`;
    })
    .join('');
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
