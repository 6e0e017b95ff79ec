import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { host, runCommand } from '../../platform/commands.ts';

// Processes are found by what the kernel says of them now. A process id in a file could be another's by now.

export interface Process {
  pid: number;
  /** Its arguments, joined by spaces. */
  command: string;
}

const COMMAND_MS = 3000;
const hasProc = () => existsSync('/proc/self/fd');

export async function listProcesses(): Promise<Process[]> {
  if (hasProc()) {
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    return pids.map((pid) => ({
      pid: Number(pid),
      command: read(`/proc/${pid}/cmdline`).replaceAll('\0', ' ').trim(),
    }));
  }
  const lines = (await output('ps', '-xww', '-o', 'pid=,command=')).matchAll(/^ *(\d+) (.*)$/gm);
  return [...lines].map(([, pid, command = '']) => ({ pid: Number(pid), command: command.trim() }));
}

/** Those of `pids` that have a lock on the file. Without /proc, as on macOS, those that have it open. */
export async function lockHolders(file: string, pids: number[]): Promise<number[]> {
  if (pids.length === 0 || !existsSync(file)) return [];
  const path = realpathSync(file);
  if (!hasProc()) {
    const lsof = existsSync('/usr/sbin/lsof') ? '/usr/sbin/lsof' : 'lsof';
    return (await output(lsof, '-t', '-a', '-p', pids.join(), '--', path)).match(/\d+/g)?.map(Number) ?? [];
  }
  // A sandbox's kernel may list no locks.
  const listsLocks = read('/proc/locks') !== '';
  const holds = (pid: number, descriptor: string) =>
    orElse('', () => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) === path &&
    (!listsLocks || /^lock:/m.test(read(`/proc/${pid}/fdinfo/${descriptor}`)));
  return pids.filter((pid) => orElse([], () => readdirSync(`/proc/${pid}/fd`)).some((each) => holds(pid, each)));
}

/** As by SIGSTOP or a debugger. */
export async function isSuspended(pid: number): Promise<boolean> {
  const state = hasProc()
    ? read(`/proc/${pid}/stat`).replace(/.*\) /s, '')
    : await output('ps', '-o', 'stat=', '-p', String(pid));
  return /^\s*T/i.test(state);
}

async function output(...argv: string[]): Promise<string> {
  return (await runCommand(host, { argv, timeoutMs: COMMAND_MS }).catch(() => undefined))?.stdout ?? '';
}

function read(path: string): string {
  return orElse('', () => readFileSync(path, 'utf8'));
}

/** A process can end at any moment, or be another user's. */
function orElse<T>(fallback: T, look: () => T): T {
  try {
    return look();
  } catch {
    return fallback;
  }
}
