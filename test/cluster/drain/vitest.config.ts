import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'drain',
    globalSetup: ['../../support/cluster/installed-setup.ts'],
    // It cordons every node for a moment, so it runs alone.
    sequence: { groupOrder: 95 },
    testTimeout: 400_000,
    hookTimeout: 400_000,
  },
});
