import type { Readable } from 'node:stream';
import { execa } from 'execa';
import { errnoOf, Failure } from './failure.ts';

export interface Command {
  argv: string[];
  cwd?: string;
  variables?: Record<string, string>;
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
  start(command: Command, input?: Input): Running;
}

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const KEPT_STDERR_CHARACTERS = 8000;

export const host: Machine = {
  start({ argv: [program = '', ...args], cwd, variables }, input = '') {
    const child = execa(program, args, { cwd, env: variables, buffer: false, reject: false, stdin: 'pipe' });
    let stderr = '';
    child.stderr.on('data', (chunk) => {
      stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
    });
    child.stdin.on('error', () => typeof input !== 'string' && input.resume());
    if (typeof input === 'string') child.stdin.end(input);
    else input.on('error', () => child.stdin.end()).pipe(child.stdin);
    const ended = child.then((result) => {
      if (errnoOf(result) !== 'ENOENT') return { code: result.exitCode ?? 1, stderr };
      throw new Failure('missing_tool', `${program} was not found on this machine.`, `Install ${program}.`);
    });
    return { stdout: child.stdout, ended };
  },
};

/** Runs a command to its end. Output over `maxBytes` is read and dropped. */
export async function collect(
  { stdout, ended }: Running,
  maxBytes = MAX_OUTPUT_BYTES,
): Promise<Ran & { cut: boolean }> {
  const chunks: Buffer[] = [];
  let size = 0;
  const read = new Promise((resolve) => {
    stdout.on('end', resolve).on('close', resolve);
    stdout.on('data', (chunk: Buffer) => {
      if (size < maxBytes) chunks.push(chunk.subarray(0, maxBytes - size));
      size += chunk.length;
    });
  });
  const [result] = await Promise.all([ended, read]);
  return { ...result, stdout: Buffer.concat(chunks).toString(), cut: size > maxBytes };
}

/** Runs a file command such as `cp` or `rm`, which must succeed. */
export async function runOrThrow(machine: Machine, ...argv: string[]): Promise<string> {
  const { code, stdout, stderr } = await collect(machine.start({ argv }));
  if (code !== 0) throw new Error(`${argv[0]} failed: ${stderr.trim()}`);
  return stdout;
}
