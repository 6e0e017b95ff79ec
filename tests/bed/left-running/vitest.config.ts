import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['tests/bed/left-running/everything.ts'], testTimeout: 600_000 } });
