import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'clients',
    globalSetup: ['../../support/postgres-setup.ts', './install.ts'],
    testTimeout: 300_000,
    hookTimeout: 600_000,
    isolate: false,
    env: { SLATEPLANE_WORKER: '', SLATEPLANE_TOKEN_FILE: '' },
  },
});
