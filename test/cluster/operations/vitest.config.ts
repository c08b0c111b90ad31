import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'operations',
    globalSetup: ['../../support/cluster/installed-setup.ts'],
    // These tests stop the controller and the gateway, so they wait until the cluster's other suites are done.
    sequence: { groupOrder: 100 },
    // A tenant's restore is mostly waiting, and must survive what the other file does to the controller.
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
