import { existsSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { host, runCommand } from '../../platform/commands.ts';
import { hasProc, readProc } from '../../platform/processes/from-proc.ts';
import { listProcesses as listAll } from '../../platform/processes/list.ts';

// Processes are found by what the kernel says of them now. A process id in a file could be another's by now.

const COMMAND_MS = 3000;

/** With their arguments, joined by spaces. It does not wait long for `ps`, since `hub stop` relies on it. */
export async function listProcesses(): Promise<{ pid: number; command: string }[]> {
  return (await listPromptly()).map((each) => ({ pid: each.pid, command: each.command().trim() }));
}

/** Those of `pids` that have a lock on the file. Without /proc, as on macOS, those that have it open. */
export async function lockHolders(file: string, pids: number[]): Promise<number[]> {
  if (pids.length === 0 || !existsSync(file)) return [];
  const path = realpathSync(file);
  if (!hasProc) {
    const lsof = existsSync('/usr/sbin/lsof') ? '/usr/sbin/lsof' : 'lsof';
    return (await output(lsof, '-t', '-a', '-p', pids.join(), '--', path)).match(/\d+/g)?.map(Number) ?? [];
  }
  // A sandbox's kernel may list no locks.
  const listsLocks = readProc('locks') !== '';
  const holds = (pid: number, descriptor: string) =>
    orElse('', () => readlinkSync(`/proc/${pid}/fd/${descriptor}`)) === path &&
    (!listsLocks || /^lock:/m.test(readProc(`${pid}/fdinfo/${descriptor}`)));
  return pids.filter((pid) => orElse([], () => readdirSync(`/proc/${pid}/fd`)).some((each) => holds(pid, each)));
}

/** As by SIGSTOP or a debugger. */
export async function isSuspended(pid: number): Promise<boolean> {
  return (await listPromptly()).some((each) => each.pid === pid && each.state === 'stopped');
}

async function listPromptly() {
  // Only `ps` can hang. With /proc, a deadline could only take a delay in this process for an empty machine.
  if (hasProc) return listAll('command');
  return (await waitAtMost(COMMAND_MS, listAll('command')).catch(() => undefined)) ?? [];
}

async function output(...argv: string[]): Promise<string> {
  return (await runCommand(host, { argv, timeoutMs: COMMAND_MS }).catch(() => undefined))?.stdout ?? '';
}

/** A process can end at any moment, or be another user's. */
function orElse<T>(fallback: T, look: () => T): T {
  try {
    return look();
  } catch {
    return fallback;
  }
}
