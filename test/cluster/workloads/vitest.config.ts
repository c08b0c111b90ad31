import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'workloads',
    globalSetup: ['../../support/cluster/installed-setup.ts', './support/tenants-setup.ts'],
    maxConcurrency: 8,
    testTimeout: 400_000,
    hookTimeout: 400_000,
  },
});
