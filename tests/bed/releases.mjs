import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root } from '../../setup-scripts/ensure-built.mjs';
import { CACHE_FOLDER } from './private-engine.mjs';
import { mustRun } from './run-program.mjs';

/** The commits whose running hierarchies and stored state today's build must take over. Add each release here. */
export const RELEASES = ['25c9a326e6409af9150a5e4dc95b7beb043219a3'];

/** Large packages that neither a release's build nor the upgrade test loads. */
const UNUSED = /^(@anthropic-ai\/|@biomejs\/|@pulumi\/|(playwright-core|pnpm|typescript|vitest)$)/;

const folderOf = (commit) => join(CACHE_FOLDER, 'releases', commit);

/** False in a shallow clone or a tarball. */
export function isInHistory(commit) {
  return spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: root }).status === 0;
}

/** The package's folder. Undefined where the test bed could not build it. */
export function builtRelease(commit) {
  return isInHistory(commit) && existsSync(folderOf(commit)) ? folderOf(commit) : undefined;
}

/** Builds the commit once, with the dependencies of its own lockfile. */
export async function requireRelease(commit, signal) {
  if (builtRelease(commit)) return;
  console.error(`Building ${commit.slice(0, 7)} for the upgrade test`);
  await mkdir(folderOf(''), { recursive: true });
  const draft = await mkdtemp(`${folderOf(commit)}-`);
  try {
    const run = (program, ...args) => mustRun(program, args, { cwd: draft, signal });
    await mustRun('git', ['archive', '--output', join(draft, 'source.tar'), commit], { cwd: root, signal });
    await run('tar', '-xf', 'source.tar');
    await leaveOutUnused(join(draft, 'package.json'));
    await run('npm', 'install', '--silent', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit');
    // Of two builds of one version the later counts as the newer, so this one is dated as its commit is.
    const seconds = Number(execFileSync('git', ['log', '-1', '--format=%ct', commit], { cwd: root }));
    const backdate = `--import=data:text/javascript,Date.now=()=>${seconds * 1000}`;
    await run(process.execPath, backdate, 'setup-scripts/build.mjs');
    await rename(draft, folderOf(commit)).catch((error) => {
      // Another run may have been quicker.
      if (!builtRelease(commit)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function leaveOutUnused(file) {
  const { overrides: _, ...manifest } = JSON.parse(await readFile(file, 'utf8'));
  for (const list of [manifest.dependencies, manifest.devDependencies])
    for (const name of Object.keys(list)) if (UNUSED.test(name)) delete list[name];
  await writeFile(file, JSON.stringify(manifest));
}
