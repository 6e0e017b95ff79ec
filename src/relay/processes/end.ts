import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { trySignal } from '../../platform/signals.ts';

interface Process {
  pid: number;
  parent: number;
  marked: boolean;
}

const GRACE_MS = 2000;
const KILL_MS = 5000;

/**
 * Ends `root`, its descendants, and every process whose environment holds `marker`: one that has detached itself
 * has no other tie to the instance that started it.
 */
export async function endProcesses(root: number | undefined, marker: string): Promise<void> {
  const targets = new Set(root === undefined ? [] : [root]);
  const survivors = () => {
    const all = listProcesses(marker);
    for (let known = -1; known !== targets.size; ) {
      known = targets.size;
      for (const { pid, parent, marked } of all) if (marked || targets.has(parent)) targets.add(pid);
    }
    return all.filter(({ pid }) => targets.has(pid) && pid !== process.pid);
  };
  const signalAll = (signal: NodeJS.Signals) => survivors().filter(({ pid }) => trySignal(pid, signal)).length;

  if (signalAll('SIGTERM') === 0 || (await poll(() => survivors().length === 0, GRACE_MS))) return;
  if (await poll(() => signalAll('SIGKILL') === 0, KILL_MS)) return;
  const pids = survivors().map(({ pid }) => pid);
  throw new Failure('timeout', `Processes ${pids.join(', ')} outlive SIGKILL.`, 'Try again, or stop the environment.');
}

/** Without zombies. */
function listProcesses(marker: string): Process[] {
  return existsSync('/proc/self/stat') ? fromProc(marker) : fromPs(marker);
}

function fromProc(marker: string): Process[] {
  const read = (path: string) => {
    try {
      return readFileSync(path, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      const stat = read(`/proc/${name}/stat`);
      const [state, parent] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      if (!state || state === 'Z') return [];
      const marked = read(`/proc/${name}/environ`).split('\0').includes(marker);
      return { pid: Number(name), parent: Number(parent), marked };
    });
}

/** macOS has no /proc. With -E its ps prints the environment after the command. */
function fromPs(marker: string): Process[] {
  const table = execFileSync('ps', ['-axwwE', '-o', 'pid=,ppid=,stat=,command='], { maxBuffer: 2 ** 28 });
  return table
    .toString()
    .split('\n')
    .flatMap((line) => {
      const [pid, parent, state, ...words] = line.trim().split(/\s+/);
      if (!state || state.startsWith('Z')) return [];
      return { pid: Number(pid), parent: Number(parent), marked: words.includes(marker) };
    });
}
