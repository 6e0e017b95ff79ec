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
  waitsForDisk: boolean;
  usage(): Usage;
}

/** All but the memory only grow while a process works. One that the system does not keep stays at 0. */
export interface Usage {
  /** Processor time, page faults and bytes read, added up. */
  effort: number;
  /** Bytes written, to pipes too. */
  written: number;
  /** Bytes written to a disk. */
  stored: number;
  memoryBytes: number;
}

/** What else can be read of a process. Each may hold spaces, so `ps` can print only one of them in a listing. */
export interface Details {
  program: { program(): string };
  command: { command(): string };
  environment: {
    /** Without /proc, the environment follows the arguments. */
    command(): string;
    /** Whether its environment holds this `NAME=value`. */
    has(marker: string): boolean;
  };
}

export type Detail = keyof Details;
export type ProcessWith<D extends Detail> = Process & Details[D];
export type DetailedProcess = Process & Details['program'] & Details['environment'];

export function isSame(one: ProcessId, other: ProcessId | undefined): boolean {
  return one.pid === other?.pid && one.started === other.started;
}

/** From the letters that /proc and `ps` share. Undefined for a process that has ended, such as a zombie. */
export function stateOf(letters = ''): Pick<Process, 'state' | 'waitsForDisk'> | undefined {
  if (!letters || letters.startsWith('Z')) return undefined;
  const state = /^[Tt]/.test(letters) ? 'stopped' : /^[RDU]/.test(letters) ? 'working' : 'sleeping';
  return { state, waitsForDisk: /^[DU]/.test(letters) };
}
