import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'release',
    globalSetup: ['../../support/postgres-setup.ts', '../../support/releases-setup.ts'],
    testTimeout: 300_000,
    hookTimeout: 300_000,
    isolate: false,
  },
});
