import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'network',
    globalSetup: ['../../support/cluster/installed-setup.ts'],
    // These tests switch the enforcement of policies off, so no other suite may run beside them.
    sequence: { groupOrder: 90 },
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
