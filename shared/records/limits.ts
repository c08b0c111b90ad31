export const LIMITS = {
  bodyBytes: 1024 * 1024,
  valueBytes: 256 * 1024,
  fileBytes: 64 * 1024 * 1024,
  /** Of a file, in one request or reply on Lambda, which takes 6 MB as base64. */
  bufferedFileBytes: 4 * 1024 * 1024,
  nesting: 64,
  idBytes: 256,
  writes: 128,
  premises: 128,
  filters: 128,
  batchCalls: 256,
  claims: 100,
  dependencies: 1000,
  children: 1000,
  stepNameCharacters: 200,
  page: 500,
  /** As much of a string as `sort_key` keeps. */
  sortedCharacters: 500,
  searchCharacters: 2000,
  searchTerms: 64,
  replyBytes: 5_000_000,
  leaseSeconds: 24 * 3600,
  retryAfterSeconds: 365 * 24 * 3600,
  waitSeconds: 25,
  waitsPerIdentity: 1024,
  waitsPerLeaseToken: 4,
} as const;

export const DEFAULT_PAGE = 100;
