import { mkdirSync, readFileSync } from 'node:fs';
import { isDebian, isRoot } from './system-packages.mjs';

/** sshd gives each terminal to the group tty, and quits if it cannot. Only root can, unless the kernel has done it. */
export const sshdHasTerminals =
  isRoot || process.platform !== 'linux' || /^\S+ \/dev\/pts .*\bgid=/m.test(readFileSync('/proc/mounts', 'utf8'));

/** Run by root, Debian's sshd needs this empty folder, which is otherwise made by its service. */
export function prepareForSshd() {
  if (isRoot && isDebian) mkdirSync('/run/sshd', { recursive: true, mode: 0o755 });
}
