import { defineProject } from 'vitest/config';

// These files also run on real k3s: see test/docker/k3s.
export default defineProject({
  test: {
    name: 'recovery',
    globalSetup: ['../../support/cluster/installed-setup.ts'],
    fileParallelism: false,
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
