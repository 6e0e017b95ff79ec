import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { mustRun } from './run-program.mjs';

export const isRoot = process.getuid?.() === 0;
export const isDebian = existsSync('/etc/debian_version');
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

/** Installs the program's package if need be, which is done only as root on Debian. */
export async function requireProgram(program, debianPackage, signal) {
  if (hasProgram(program)) return;
  if (!isRoot || !isDebian) {
    throw new Error(`${program} is not installed, and system packages are installed only as root on Debian.`);
  }
  console.error(`Installing ${debianPackage}`);
  const options = { signal, env: { ...process.env, PATH: systemPath, DEBIAN_FRONTEND: 'noninteractive' } };
  const apt = (...args) => mustRun('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=300', ...args], options);
  if (!listsAreFresh) await apt('update');
  listsAreFresh = true;
  await apt('install', '-y', '--no-install-recommends', debianPackage);
}
