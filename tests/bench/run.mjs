// Node 20 cannot run TypeScript, so the benchmark is bundled first.
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

// Inside the package, from where the bundle finds the package root and its dependencies.
const outfile = 'node_modules/.cache/tmux-claude-bench.mjs';
await build({
  entryPoints: ['tests/bench/figures.ts'],
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
  alias: { vitest: './tests/bench/stage.ts' },
});
await import(pathToFileURL(outfile).href);
