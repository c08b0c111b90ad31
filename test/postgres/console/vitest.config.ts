import { defineProject } from 'vitest/config';

export default defineProject({
  test: {
    name: 'console',
    globalSetup: ['../../support/postgres-setup.ts'],
    // Each file has its own database and gateway, and they share a browser, the loaded code and the console's bundle.
    isolate: false,
    testTimeout: 480_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
