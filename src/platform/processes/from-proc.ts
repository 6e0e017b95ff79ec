import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { type DetailedProcess, stateOf } from './process.ts';

export const hasProc = existsSync('/proc/self/stat');

export function allFromProc(): DetailedProcess[] {
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && oneFromProc(Number(name))) || []);
}

export function oneFromProc(pid: number): DetailedProcess | undefined {
  const read = (name: string) => readProc(`${pid}/${name}`);
  const stat = read('stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const state = stateOf(fields[0]);
  if (!state) return undefined;
  // Numbered as in proc(5).
  const field = (number: number) => Number(fields[number - 3]);
  let variables: string[] | undefined;
  return {
    pid,
    started: field(22),
    parent: field(4),
    group: field(5),
    ...state,
    program: () => basename(read('cmdline').split('\0')[0] ?? ''),
    command: () => read('cmdline').replace(/\0$/, '').replaceAll('\0', ' '),
    has(marker) {
      variables ??= read('environ').split('\0');
      return variables.includes(marker);
    },
    usage() {
      const facts = read('io') + read('status');
      const fact = (key: string) => Number(new RegExp(`^${key}:\\s*(\\d+)`, 'm').exec(facts)?.[1] ?? 0);
      return {
        effort: field(10) + field(12) + field(14) + field(15) + fact('rchar'),
        written: fact('wchar'),
        stored: fact('write_bytes'),
        memoryBytes: fact('RssAnon') * 1024,
      };
    },
  };
}

/** Empty if it cannot be read: a process can end at any moment, or be another user's. */
export function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}
