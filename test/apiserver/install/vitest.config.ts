import { defineProject } from 'vitest/config';

export default defineProject({ test: { name: 'install', testTimeout: 300_000, hookTimeout: 600_000 } });
