import { defineProject } from 'vitest/config';

// Each file runs a reconciler of its own over the one API server, so they take turns.
export default defineProject({
  test: {
    name: 'tenants',
    globalSetup: ['../../support/postgres-setup.ts', './setup.ts'],
    fileParallelism: false,
    maxConcurrency: 8,
    testTimeout: 300_000,
    hookTimeout: 180_000,
  },
});
