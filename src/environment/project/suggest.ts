import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { asText, isObject, parseObject } from '../../platform/json.ts';
import type { Settings } from '../../state/settings/settings.ts';
import { nodeToolsOf } from './toolchain.ts';

export type Suggestion = Pick<Settings, 'image' | 'setup' | 'check'>;

/** Settings for a project, from the files at its top. The Claude dev image already serves Node. */
export function suggestSettings(top: string): Suggestion {
  const has = (name: string) => existsSync(join(top, name));
  const read = (name: string) =>
    has(name) && statSync(join(top, name)).isFile() ? readFileSync(join(top, name), 'utf8') : '';
  const version = (text: string, pattern: RegExp, usual: string) => pattern.exec(text)?.[1] ?? usual;
  const found: Suggestion[] = [];
  if (has('package.json')) found.push(forNode(top, read('package.json'), has));
  if (has('go.mod')) {
    const image = `golang:${version(read('go.mod'), /^go (\d+\.\d+)/m, '1')}`;
    found.push({ image, setup: 'go mod download', check: 'go test ./...' });
  }
  if (has('Cargo.toml')) found.push({ image: 'rust:1', setup: 'cargo fetch', check: 'cargo test' });
  if (has('pyproject.toml') || has('requirements.txt')) {
    const image = `python:${version(read('.python-version'), /^(3\.\d+)/, '3')}`;
    const install = has('requirements.txt') ? '-r requirements.txt' : '-e .';
    // The folder ignores itself, whatever the project's .gitignore says.
    const venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install";
    const setup = has('uv.lock') ? `${venv} uv && .venv/bin/uv sync --frozen --inexact` : `${venv} ${install}`;
    const hasPytest = /pytest/.test(read('pyproject.toml') + read('requirements.txt'));
    found.push({ image, setup, check: hasPytest ? '.venv/bin/pytest' : undefined });
  }
  const joined = (key: 'setup' | 'check') => found.flatMap((one) => one[key] ?? []).join(' && ') || undefined;
  const check = joined('check') ?? (/^test:/m.test(read('Makefile')) ? 'make test' : undefined);
  return { image: found.find(({ image }) => image)?.image, setup: joined('setup'), check };
}

function forNode(top: string, manifest: string, has: (name: string) => boolean): Suggestion {
  const { pinned, usesPnpm, usesModernYarn } = nodeToolsOf(top);
  const manager = pinned ?? (usesPnpm ? 'pnpm' : has('yarn.lock') ? 'yarn' : 'npm');
  const setups = {
    npm: has('package-lock.json') || has('npm-shrinkwrap.json') ? 'npm ci' : 'npm install --no-package-lock',
    pnpm: `pnpm install ${has('pnpm-lock.yaml') ? '--frozen-lockfile' : '--no-lockfile'}`,
    yarn: `yarn install ${usesModernYarn ? '--immutable' : '--frozen-lockfile'}`,
  };
  const scripts = parseObject(manifest)?.scripts;
  const test = isObject(scripts) ? asText(scripts.test) : undefined;
  return { setup: setups[manager], check: test && !test.includes('no test specified') ? `${manager} test` : undefined };
}
