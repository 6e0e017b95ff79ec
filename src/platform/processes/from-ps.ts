import { execFile, execFileSync } from 'node:child_process';
import { basename } from 'node:path';
import { type Detail, type DetailedProcess, stateOf } from './process.ts';

// For macOS, which has no /proc. Its ps tells nothing of reading and writing.

const PS = '/bin/ps';
const OPTIONS = { env: { LC_ALL: 'C', TZ: 'UTC' }, encoding: 'utf8', timeout: 10_000, maxBuffer: 2 ** 28 } as const;
const COLUMNS = ['pid', 'ppid', 'pgid', 'stat', 'time', 'rss', 'lstart'].flatMap((key) => ['-o', `${key}=`]);
const LAST_COLUMN: Record<Detail, string[]> = {
  program: ['-o', 'comm='],
  command: ['-o', 'command='],
  environment: ['-E', '-o', 'command='],
};

export function allFromPs(detail: Detail): Promise<DetailedProcess[]> {
  return new Promise((resolve, reject) =>
    execFile(PS, ['-axww', ...COLUMNS, ...LAST_COLUMN[detail]], OPTIONS, (error, table) =>
      error ? reject(error) : resolve(parse(table)),
    ),
  );
}

export function oneFromPs(pid: number): DetailedProcess | undefined {
  // ps fails if it finds none, so it is asked for this process too.
  return parse(execFileSync(PS, ['-p', `${pid},${process.pid}`, ...COLUMNS], OPTIONS)).find((each) => each.pid === pid);
}

function parse(table: string): DetailedProcess[] {
  return table.split('\n').flatMap((line) => {
    const [, columns = '', last = ''] = /^\s*((?:\S+\s+){10}\S+)(.*)$/.exec(line) ?? [];
    const [pid, parent, group, letters, time = '', kilobytes, ...date] = columns.trim().split(/\s+/);
    const state = stateOf(letters);
    if (!state) return [];
    const text = last.trim();
    return {
      pid: Number(pid),
      started: Date.parse(`${date.join(' ')} UTC`),
      parent: Number(parent),
      group: Number(group),
      ...state,
      program: () => basename(text),
      command: () => text,
      has: (marker) => text.split(/\s+/).includes(marker),
      usage: () => ({
        effort: Number(time.replace(/\D/g, '')),
        written: 0,
        stored: 0,
        memoryBytes: Number(kilobytes) * 1024,
      }),
    };
  });
}
