import { defineProject } from 'vitest/config';

// The tests of tenant-pods and recovery, with real k3s as the host and as each tenant. It needs Docker and the internet.
export default defineProject({
  test: {
    name: 'k3s',
    dir: `${import.meta.dirname}/../../cluster`,
    include: ['{tenant-pods,recovery}/*.test.ts'],
    globalSetup: ['./setup.ts'],
    fileParallelism: false,
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
