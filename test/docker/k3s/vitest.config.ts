import { defineProject } from 'vitest/config';

// The tests of test/cluster/tenant-pods, with real k3s as the host and as each tenant. It needs Docker and the internet.
export default defineProject({
  test: {
    name: 'k3s',
    dir: `${import.meta.dirname}/../../cluster/tenant-pods`,
    globalSetup: ['./setup.ts'],
    fileParallelism: false,
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
