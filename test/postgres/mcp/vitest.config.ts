import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'mcp',
    globalSetup: '../../support/postgres-setup.ts',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    isolate: false,
    env: { SLATEPLANE_WORKER: '', SLATEPLANE_TOKEN_FILE: '' },
  },
});
