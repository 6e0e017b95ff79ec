import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';

/** A process, with counters that only grow while it works. One that the system does not keep stays at 0. */
export interface ProcessSample {
  pid: number;
  parent: number;
  program: string;
  /** As `ps` has it: R is running or ready to, T is stopped, and D or U is waiting for a disk. */
  state: string;
  /** Processor time, page faults and bytes read, added up. */
  effort: number;
  /** Bytes written, to pipes too. */
  written: number;
  /** Bytes written to a disk. */
  stored: number;
  memoryBytes: number;
}

interface Row {
  pid: number;
  parent: number;
  group: number;
  sample(): ProcessSample;
}

/** Commands that are watched at the same time share one look at the system. */
const FRESH_MS = 500;
const PS_MS = 10_000;

let latest: { at: number; rows: Promise<Row[]> } | undefined;

/** The process group of `leader` and all that it has started, without zombies. Parents come before their children. */
export async function processTree(leader: number): Promise<ProcessSample[]> {
  if (!latest || performance.now() - latest.at > FRESH_MS)
    latest = { at: performance.now(), rows: existsSync('/proc/self/stat') ? Promise.resolve(fromProc()) : fromPs() };
  const rows = await latest.rows;
  const group = rows.filter((row) => row.group === leader);
  const tree = new Set(group.filter(({ parent }) => !group.some(({ pid }) => pid === parent)));
  for (const { pid } of tree) for (const row of rows) if (row.parent === pid) tree.add(row);
  return [...tree].map((row) => row.sample());
}

function fromProc(): Row[] {
  return readdirSync('/proc').flatMap((name) => {
    const stat = /^\d+$/.test(name) ? readOrEmpty(`/proc/${name}/stat`) : '';
    const [state, ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (!state || state === 'Z') return [];
    // Numbered as in proc(5).
    const field = (number: number) => Number(fields[number - 4]);
    const [pid, parent] = [Number(name), field(4)];
    const sample = () => {
      const facts = readOrEmpty(`/proc/${pid}/io`) + readOrEmpty(`/proc/${pid}/status`);
      const fact = (key: string) => Number(new RegExp(`^${key}:\\s*(\\d+)`, 'm').exec(facts)?.[1] ?? 0);
      return {
        pid,
        parent,
        program: basename(readOrEmpty(`/proc/${pid}/cmdline`).split('\0')[0] ?? ''),
        state,
        effort: field(10) + field(12) + field(14) + field(15) + fact('rchar'),
        written: fact('wchar'),
        stored: fact('write_bytes'),
        memoryBytes: fact('RssAnon') * 1024,
      };
    };
    return { pid, parent, group: field(5), sample };
  });
}

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** macOS has no /proc, and its ps tells nothing of reading and writing. */
function fromPs(): Promise<Row[]> {
  const args = ['-ax', ...['pid', 'ppid', 'pgid', 'state', 'time', 'rss', 'comm'].flatMap((key) => ['-o', `${key}=`])];
  return new Promise((resolve, reject) =>
    execFile('/bin/ps', args, { timeout: PS_MS, maxBuffer: 2 ** 26 }, (error, table) =>
      error ? reject(error) : resolve(table.split('\n').flatMap(rowOfPs)),
    ),
  );
}

function rowOfPs(line: string): Row | [] {
  const [pid, parent, group, [state] = '', time = '', kilobytes, ...path] = line.trim().split(/\s+/);
  if (!state || state === 'Z') return [];
  const ids = { pid: Number(pid), parent: Number(parent) };
  const counters = { effort: Number(time.replace(/\D/g, '')), written: 0, stored: 0 };
  const sample = {
    ...ids,
    ...counters,
    program: basename(path.join(' ')),
    state,
    memoryBytes: Number(kilobytes) * 1024,
  };
  return { ...ids, group: Number(group), sample: () => sample };
}
