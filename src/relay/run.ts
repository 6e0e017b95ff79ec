import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Command } from '../platform/commands.ts';
import { errnoOf, Failure } from '../platform/failure.ts';
import { endGroup } from '../platform/signals.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { copyAll } from '../protocol/link/splice.ts';

/** Runs a command with the exchange's stream as its stdin and stdout. Its stderr goes back as notes. */
export async function run({ argv, cwd, variables }: Command, exchange: Exchange): Promise<{ code: number }> {
  const [program = '', ...args] = argv;
  const child = spawn(program, args, { cwd, env: { ...process.env, ...variables }, detached: true });
  // The whole group, or the children of a shell would run on.
  exchange.signal.addEventListener('abort', () => endGroup(child.pid));
  const ended = new Promise<number>((resolve, reject) => {
    child.on('close', (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    child.on('error', (error) => {
      const what = cwd ? `${program}, or the folder ${cwd},` : program;
      const missing = new Failure('missing_tool', `${what} was not found in the environment.`, 'Check the name.');
      reject(errnoOf(error) === 'ENOENT' ? missing : error);
    });
  });
  // A command may exit without reading all its input.
  child.stdin.on('error', () => exchange.stream.resume());
  exchange.stream.pipe(child.stdin);
  child.stderr.setEncoding('utf8').on('data', (text: string) => exchange.note(text));
  const [code] = await Promise.all([ended, copyAll(child.stdout, exchange.stream)]);
  return { code };
}
