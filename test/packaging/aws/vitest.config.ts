import { defineProject } from 'vitest/config';

export default defineProject({
  test: { name: 'aws', globalSetup: ['../../support/postgres-setup.ts'], testTimeout: 180_000, hookTimeout: 600_000 },
});
