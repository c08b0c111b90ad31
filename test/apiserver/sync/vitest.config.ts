import { defineProject } from 'vitest/config';

export default defineProject({
  test: { name: 'sync', globalSetup: ['./support/setup.ts'], testTimeout: 120_000, hookTimeout: 120_000 },
});
