import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { mustRun } from './run-program.mjs';

export const isRoot = process.getuid?.() === 0;
export const isDebian = existsSync('/etc/debian_version');
export const canInstall = isRoot && isDebian;
export const systemPath = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);

let listsAreFresh = false;

export function findProgram(program) {
  return systemPath
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

export function hasProgram(program) {
  return findProgram(program) !== undefined;
}

/** Installs the program's package if need be. */
export async function requireProgram(program, debianPackage, signal) {
  if (hasProgram(program)) return;
  if (!canInstall) {
    throw new Error(`${program} is not installed, and system packages are installed only as root on Debian.`);
  }
  await installPackages([debianPackage], signal);
}

export async function installPackages(debianPackages, signal) {
  console.error(`Installing ${debianPackages.join(', ')}`);
  const options = { signal, env: { ...process.env, PATH: systemPath, DEBIAN_FRONTEND: 'noninteractive' } };
  const apt = (...args) => mustRun('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=300', ...args], options);
  if (!listsAreFresh) await apt('update');
  listsAreFresh = true;
  await apt('install', '-y', '--no-install-recommends', ...debianPackages);
}
