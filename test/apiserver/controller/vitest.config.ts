import { defineProject } from 'vitest/config';

// The files share one API server, which some restart, and a cluster has one leader: so they take turns.
export default defineProject({
  test: {
    name: 'controller',
    globalSetup: ['../../support/postgres-setup.ts', './setup.ts'],
    fileParallelism: false,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
