import { defineProject } from 'vitest/config';

export default defineProject({ test: { name: 'snapshots', testTimeout: 300_000, hookTimeout: 600_000 } });
