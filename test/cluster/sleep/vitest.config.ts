import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'sleep',
    globalSetup: ['../../support/cluster/installed-setup.ts', './setup.ts'],
    // One file kills the controller again and again, so the suite runs alone. The other must survive that.
    sequence: { groupOrder: 85 },
    maxWorkers: 2,
    testTimeout: 900_000,
    hookTimeout: 600_000,
  },
});
