import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'gateway',
    globalSetup: ['../../support/postgres-setup.ts'],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    isolate: false,
  },
});
