import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';

/** One process for good: a pid alone is given out again. */
export interface ProcessId {
  pid: number;
  /** When it started, in the system's own unit. */
  started: number;
}

export interface Process extends ProcessId {
  parent: number;
  group: number;
  /** `working` also covers waiting for a processor or a disk. */
  state: 'working' | 'sleeping' | 'stopped';
  /** Whether its environment holds this `NAME=value`. */
  has(marker: string): boolean;
  command(): string;
}

const hasProc = existsSync('/proc/self/stat');
let nextListing: Promise<Process[]> | undefined;

/** Every process but the zombies. Listing them blocks, so all who ask in one turn of the event loop share a list. */
export function listProcesses(): Promise<Process[]> {
  nextListing ??= setImmediate().then(() => {
    nextListing = undefined;
    return hasProc ? readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? fromProc(name) : [])) : fromPs('-ax');
  });
  return nextListing;
}

/** Undefined if it has ended. */
export function identify(pid: number): ProcessId | undefined {
  const [found] = hasProc ? fromProc(String(pid)) : fromPs('-p', `${pid},${process.pid}`).filter((p) => p.pid === pid);
  return found && { pid, started: found.started };
}

export function isSame(one: ProcessId, other: ProcessId | undefined): boolean {
  return one.pid === other?.pid && one.started === other.started;
}

function fromProc(pid: string): Process[] {
  const read = (name: string) => {
    try {
      return readFileSync(`/proc/${pid}/${name}`, 'utf8');
    } catch {
      return '';
    }
  };
  const stat = read('stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, parent, group] = fields;
  if (!state || state === 'Z') return [];
  let marks: string[] | undefined;
  const has = (marker: string) => {
    marks ??= read('environ').split('\0');
    return marks.includes(marker);
  };
  const command = () => read('cmdline').replaceAll('\0', ' ');
  return [
    {
      pid: Number(pid),
      started: Number(fields[19]),
      parent: Number(parent),
      group: Number(group),
      state: stateOf(state),
      has,
      command,
    },
  ];
}

/** macOS has no /proc. With -E its ps prints the environment after the command. */
function fromPs(...which: string[]): Process[] {
  const args = [...which, '-wwE', '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='];
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  return execFileSync('ps', args, { env, maxBuffer: 2 ** 28 })
    .toString()
    .split('\n')
    .flatMap((line) => {
      const [pid, parent, group, state, ...rest] = line.trim().split(/\s+/);
      if (!state || state.startsWith('Z')) return [];
      const started = Date.parse(`${rest.splice(0, 5).join(' ')} UTC`);
      const [has, command] = [(marker: string) => rest.includes(marker), () => rest.join(' ')];
      return {
        pid: Number(pid),
        started,
        parent: Number(parent),
        group: Number(group),
        state: stateOf(state),
        has,
        command,
      };
    });
}

function stateOf(letters: string): Process['state'] {
  return /^[Tt]/.test(letters) ? 'stopped' : /^[RDU]/.test(letters) ? 'working' : 'sleeping';
}
