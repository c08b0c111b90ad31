import { defineProject } from 'vitest/config';

export default defineProject({ test: { name: 'image', testTimeout: 300_000 } });
