import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Variables } from '../../claude/variables.ts';
import { readObjectIfPresent } from '../../platform/files/private-file.ts';
import { shellWord } from '../../platform/files/shell.ts';
import { asText } from '../../platform/json.ts';
import type { Step } from './steps.ts';

export interface NodeTools {
  isNode: boolean;
  /** The package manager that package.json pins. */
  pinned?: 'npm' | 'pnpm' | 'yarn';
  usesPnpm: boolean;
  /** Yarn 2 or later, whose cache may be part of the repository. */
  usesModernYarn: boolean;
}

const CACHES = {
  npm_config_cache: 'npm',
  COREPACK_HOME: 'corepack',
  YARN_GLOBAL_FOLDER: 'yarn-global',
  BUN_INSTALL_CACHE_DIR: 'bun',
  PIP_CACHE_DIR: 'pip',
  UV_CACHE_DIR: 'uv',
  POETRY_CACHE_DIR: 'poetry',
  GOMODCACHE: 'go-mod',
  GOCACHE: 'go-build',
  COMPOSER_CACHE_DIR: 'composer',
  NUGET_PACKAGES: 'nuget',
};

export function nodeToolsOf(project: string): NodeTools {
  const has = (name: string) => existsSync(join(project, name));
  const file = join(project, 'package.json');
  const manifest = has('package.json') && statSync(file).isFile() ? readObjectIfPresent(file) : undefined;
  const pinned = (['npm', 'pnpm', 'yarn'] as const).find((name) =>
    asText(manifest?.packageManager)?.startsWith(`${name}@`),
  );
  const usesPnpm = pinned === 'pnpm' || has('pnpm-lock.yaml') || has('pnpm-workspace.yaml');
  return { isNode: manifest !== undefined || usesPnpm, pinned, usesPnpm, usesModernYarn: has('.yarnrc.yml') };
}

/** Points the usual package managers at folders below `cache`. */
export function cacheVariables(cache: string, { usesPnpm, usesModernYarn }: NodeTools): Variables {
  const folders = {
    ...CACHES,
    // npm warns of this one at every call, so only where it is needed.
    ...(usesPnpm && { npm_config_store_dir: 'pnpm', pnpm_config_store_dir: 'pnpm' }),
    ...(!usesModernYarn && { YARN_CACHE_FOLDER: 'yarn' }),
    TMUX_CLAUDE_CACHE: '.',
  };
  return Object.fromEntries(Object.entries(folders).map(([name, folder]) => [name, join(cache, folder)]));
}

/** Puts corepack's commands in `bin`: for the pinned package manager, and for those that the machine lacks. */
export function corepackStep(bin: string, { pinned }: NodeTools): Step {
  const command = `set -e; bin=${shellWord(bin)}; pinned=${pinned ?? ''}; wanted=$pinned; corepack=corepack
    for name in pnpm yarn; do [ $name = "$pinned" ] || command -v $name >/dev/null || wanted="$wanted $name"; done
    mkdir -p "$bin"
    if ! command -v corepack >/dev/null; then
      # Node 25 and some packagings of Node come without it.
      [ -n "$pinned" ] && ! command -v "$pinned" >/dev/null || exit 0
      npm install --prefix "$bin/../corepack" --no-audit --no-fund --prefer-offline corepack
      corepack=$bin/../corepack/node_modules/.bin/corepack
    fi
    [ -z "$wanted" ] || "$corepack" enable --install-directory "$bin" $wanted`;
  return { name: 'corepack', command };
}
