import { defineProject } from 'vitest/config';

export default defineProject({
  test: { name: 'sync-installed', globalSetup: ['../../support/cluster/installed-setup.ts'], testTimeout: 600_000 },
});
