import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'interfaces',
    globalSetup: '../../support/postgres-setup.ts',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    isolate: false,
    // The client reads these, and a developer's shell may have them set.
    env: { SLATEPLANE_WORKER: '', SLATEPLANE_TOKEN_FILE: '' },
  },
});
