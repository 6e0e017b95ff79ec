import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['tests/bed/left-running/start-things.ts'], testTimeout: 600_000 } });
