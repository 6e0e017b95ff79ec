import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Installs dependencies and builds, where either is out of date. Stdout is left to the program that runs next. */
export function ensureBuilt() {
  ensureInstalled();
  const sources = readdirSync(join(root, 'src'), { recursive: true }).map((file) => join('src', file));
  const inputs = ['src', ...sources, 'package.json', 'package-lock.json', 'setup-scripts/build.mjs'];
  if (changedAt('dist/cli.js') <= Math.max(...inputs.map(changedAt))) {
    run(process.execPath, ['setup-scripts/build.mjs']);
  }
}

export function ensureInstalled() {
  if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
    run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund']);
  }
}

function changedAt(file) {
  return statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function run(program, args) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`\`${[program, ...args].join(' ')}\` failed${error ? `: ${error.message}` : '.'}`);
  process.exit(status ?? 1);
}
