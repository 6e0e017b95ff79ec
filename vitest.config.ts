import { defineConfig } from 'vitest/config';
import { quickFiles } from './tests/suite/quick.ts';
import { SlowestFirst } from './tests/suite/slowest-first.ts';

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'quick' ? quickFiles() : ['tests/**/*.test.ts'],
    // Tests spend much of their time waiting, so three keep the two cores of CI busy. More only slow each other.
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
}));
