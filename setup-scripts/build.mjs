// Bundles into dist/: the CLI, the hub, the relay that is copied into environments, the process that runs Pulumi,
// and the library. --types adds the library's declarations.
import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const EXPORTS = 'src/library/index.ts';
const common = { absWorkingDir: root, bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };
const stamp = (time) => ({ __BUILD__: JSON.stringify({ version, time }) });

rmSync(join(root, 'dist'), { recursive: true, force: true });
// With no build time in it, a relay is replaced only when its code differs.
await build({
  ...common,
  entryPoints: ['src/relay/main.ts'],
  outfile: 'dist/relay.cjs',
  format: 'cjs',
  define: stamp(0),
});
// The hub as a deputy. The machine has no packages for it, and it never loads the parts that need these.
await build({
  ...common,
  entryPoints: ['src/hub/deputy-main.ts'],
  outfile: 'dist/deputy.cjs',
  format: 'cjs',
  external: ['@devcontainers/cli', '@pulumi/*', '@redis/client', 'dockerode', 'libsql', 'ssh2'],
  mainFields: ['module', 'main'],
  banner: { js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
  define: { ...stamp(0), 'import.meta.url': 'ownUrl' },
});
await build({
  ...common,
  entryPoints: {
    cli: 'src/cli/main.ts',
    hub: 'src/hub/main.ts',
    'pulumi-job': 'src/environment/gcp/pulumi/main.ts',
    index: EXPORTS,
    client: 'src/library/client.ts',
  },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  format: 'esm',
  splitting: true,
  packages: 'external',
  define: stamp(Date.now()),
});
chmodSync(join(root, 'dist', 'cli.js'), 0o755);
if (process.argv.includes('--types')) {
  const options = ['--ignoreConfig', '--module', 'nodenext', '--types', 'node', '--skipLibCheck', '--strict'];
  const output = ['--declaration', '--emitDeclarationOnly', '--allowImportingTsExtensions', '--rootDir', 'src'];
  const tsc = join(root, 'node_modules', '.bin', 'tsc');
  execFileSync(tsc, [...options, ...output, '--outDir', 'dist/types', EXPORTS], { cwd: root, stdio: 'inherit' });
}
