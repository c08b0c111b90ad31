import { invalidRequest } from './encode.ts';

const OPTIONS = new Set([
  'atomic',
  'evidence',
  'field',
  'fields',
  'idempotency_key',
  'lease_seconds',
  'max_attempts',
  'onCursor',
  'onError',
  'order_by',
  'premises',
  'retry_after_seconds',
  'writes',
]);

const simplified = (name: string): string => name.toLowerCase().replaceAll('_', '').replace(/s$/, '');
const BY_SIMPLIFIED = new Map([...OPTIONS].map((name) => [simplified(name), name]));

/**
 * Without a compiler, `idempotencyKey` or `premise` would drop a guarantee in silence. Other unknown keys
 * pass, since programs hand on objects of their own.
 */
export function checkOptions(options: object): void {
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined || OPTIONS.has(key)) continue;
    const meant = BY_SIMPLIFIED.get(simplified(key));
    if (meant && !(meant in options)) throw invalidRequest(key, `is not an option. Did you mean "${meant}"?`);
  }
}
