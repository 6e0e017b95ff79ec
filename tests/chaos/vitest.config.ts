import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['tests/chaos/*.chaos.ts'], maxWorkers: 1, testTimeout: 2 * 3600_000, hookTimeout: 300_000 },
});
