import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'modes',
    globalSetup: ['../../support/cluster/installed-setup.ts'],
    // It kills the controller, and adds nodes, so it runs alone.
    sequence: { groupOrder: 94 },
    testTimeout: 400_000,
    hookTimeout: 400_000,
  },
});
