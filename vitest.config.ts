import { defineConfig } from 'vitest/config';

// test/NEED/SUBJECT: each subject starts the real parts that it needs in its own config.
export default defineConfig({ test: { projects: ['test/unit/vitest.config.ts', 'test/*/*/vitest.config.ts'] } });
