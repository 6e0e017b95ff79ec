import { spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { reasonOf } from './async/changes.ts';
import { errnoOf, Failure } from './failure.ts';
import { hangSeconds } from './hang-limit.ts';
import { type HangWatch, watchForHang } from './hang-watch.ts';
import { endGroup, trySignal } from './signals.ts';

export interface Command {
  argv: string[];
  cwd?: string;
  variables?: Record<string, string>;
  /** Ends it, and fails it with the code `timeout`, once it makes no progress. */
  watch?: HangWatch;
}

export interface Ran {
  code: number;
  stdout: string;
  stderr: string;
}

/** A command that has started, on the host or in an environment. */
export interface Running {
  stdout: Readable;
  ended: Promise<Omit<Ran, 'stdout'>>;
}

export type Input = string | Readable;

/** Somewhere that commands run: the host, or an environment through its relay. */
export interface Machine {
  /** `signal` ends the command with all that it has started, and fails `ended`. */
  start(command: Command, input?: Input, signal?: AbortSignal): Running;
}

export interface OutputLimit {
  /** Further output is read and dropped. */
  maxBytes?: number;
  /** Drops the start of the output instead of its end. */
  keepsEnd?: boolean;
  onCut?(): void;
}

export interface RunOptions extends Omit<Command, 'watch'>, OutputLimit {
  input?: Input;
  /** Without it, the command is timed by its progress. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const KEPT_STDERR_CHARACTERS = 8000;
/** What a command has started in the background may hold its stderr open for good. */
export const LATE_OUTPUT_MS = 1000;
/** As the `timeout` command has it. */
const TIMED_OUT_CODE = 124;

/** What is still running ends with this process. The ids are negative, since each stands for a group. */
const running = new Set<number>();
process.on('exit', () => {
  for (const id of running) trySignal(id, 'SIGTERM');
});

export const host = hostWith(process.env);

/** This machine, where commands get `inherited` and their own variables, and no others. */
export function hostWith(inherited: NodeJS.ProcessEnv): Machine {
  return {
    start({ argv: [program = '', ...args], cwd, variables, watch }, input = '', signal) {
      if (signal?.aborted) return { stdout: Readable.from([]), ended: Promise.reject(reasonOf(signal)) };
      const child = spawn(program, args, { cwd, env: { ...inherited, ...variables }, detached: true });
      const id = child.pid && -child.pid;
      if (id) running.add(id);
      child.on('exit', () => id && running.delete(id));
      let stderr = '';
      child.stderr.on('data', (chunk) => {
        stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
      });
      child.stdin.on('error', () => typeof input !== 'string' && input.resume());
      if (typeof input === 'string') child.stdin.end(input);
      else input.on('error', () => child.stdin.end()).pipe(child.stdin);
      let stop = () => {};
      let stopWatching = () => {};
      const ended = new Promise<Omit<Ran, 'stdout'>>((resolve, reject) => {
        const fail = (reason: unknown) => {
          endGroup(child.pid);
          for (const stream of [child.stdout, child.stderr]) stream.destroy();
          reject(reason);
        };
        stop = () => fail(signal && reasonOf(signal));
        if (watch) stopWatching = watchForHang(child, watch, fail);
        child.on('exit', (code) => code === 0 && setTimeout(() => resolve({ code, stderr }), LATE_OUTPUT_MS).unref());
        child.on('close', (code) => resolve({ code: code ?? 1, stderr }));
        child.on('error', (error) => {
          if (errnoOf(error) !== 'ENOENT') resolve({ code: 1, stderr: error.message });
          else reject(new Failure('missing_tool', `${program} was not found on this machine.`, `Install ${program}.`));
        });
      });
      signal?.addEventListener('abort', stop);
      void Promise.allSettled([ended, finished(child.stdout)]).then(() => {
        signal?.removeEventListener('abort', stop);
        stopWatching();
      });
      return { stdout: child.stdout, ended };
    },
  };
}

/** The same machine, where `signal` ends every command too. */
export function withSignal(machine: Machine, signal: AbortSignal | undefined): Machine {
  if (!signal) return machine;
  return {
    start: (command, input, own) => machine.start(command, input, own ? AbortSignal.any([own, signal]) : signal),
  };
}

/** A command of ours that is timed by its progress. */
export function watched(command: Command): Command {
  const { argv, cwd } = command;
  const path = cwd ?? argv.findLast((word, index) => index > 0 && word.startsWith('/'));
  return { ...command, watch: { what: path ? `${argv[0]} on ${path}` : `${argv[0]}`, seconds: hangSeconds() } };
}

/** Runs a command to its end, or until its time is up. What it has printed by then is kept. */
export async function runCommand(machine: Machine, options: RunOptions) {
  const { argv, cwd, variables, input, timeoutMs, signal } = options;
  const deadline = timeoutMs === undefined ? undefined : AbortSignal.timeout(Math.ceil(timeoutMs));
  const either = deadline && signal ? AbortSignal.any([signal, deadline]) : (deadline ?? signal);
  const command = { argv, cwd, variables };
  const { stdout, ended } = machine.start(deadline ? command : watched(command), input, either);
  const isLate = () => Boolean(deadline?.aborted && !signal?.aborted);
  const endedOrLate = ended.catch((error) => (isLate() ? { code: TIMED_OUT_CODE, stderr: '' } : Promise.reject(error)));
  return { ...(await collect({ stdout, ended: endedOrLate }, options)), timedOut: isLate() };
}

/** Runs a file command such as `cp` or `rm`, which must succeed. */
export async function runOrThrow(machine: Machine, ...argv: string[]): Promise<string> {
  const { code, stdout, stderr } = await runCommand(machine, { argv });
  if (code !== 0) throw new Error(`${argv[0]} failed: ${stderr.trim()}`);
  return stdout;
}

/** Waits for a command that has started. `cut` says whether output was dropped. */
export async function collect(
  { stdout, ended }: Running,
  { maxBytes = MAX_OUTPUT_BYTES, keepsEnd, onCut }: OutputLimit = {},
): Promise<Ran & { cut: boolean }> {
  let chunks: Buffer[] = [];
  let size = 0;
  const read = new Promise((resolve) => {
    stdout.on('end', resolve).on('close', resolve);
    stdout.on('data', (chunk: Buffer) => {
      if (keepsEnd) chunks = [Buffer.concat([...chunks, chunk]).subarray(-maxBytes)];
      else if (size < maxBytes) chunks.push(chunk.subarray(0, maxBytes - size));
      size += chunk.length;
      if (size > maxBytes) onCut?.();
    });
  });
  const [result] = await Promise.all([ended, read]);
  return { ...result, stdout: Buffer.concat(chunks).toString(), cut: size > maxBytes };
}
