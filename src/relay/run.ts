import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { type Command, LATE_OUTPUT_MS } from '../platform/commands.ts';
import { errnoOf, Failure } from '../platform/failure.ts';
import { watchForHang } from '../platform/hang-watch.ts';
import { endGroup } from '../platform/signals.ts';
import type { Exchange } from '../protocol/link/exchange.ts';
import { copyAll } from '../protocol/link/splice.ts';

const KEPT_STDERR_CHARACTERS = 30_000;

/**
 * Runs a command with the exchange's stream as its stdin and stdout. Its stderr goes back as notes. Those
 * have no flow control, so of a watched command, whose filter may complain without end, only the last part does.
 */
export async function run({ argv, cwd, variables, watch }: Command, exchange: Exchange): Promise<{ code: number }> {
  const [program = '', ...args] = argv;
  const child = spawn(program, args, { cwd, env: { ...process.env, ...variables }, detached: true });
  const end = () => {
    // The whole group, or the children of a shell would run on.
    endGroup(child.pid);
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  };
  let stopWatching = () => {};
  const ended = new Promise<number>((resolve, reject) => {
    const fail = (reason: unknown) => {
      end();
      reject(reason);
    };
    exchange.signal.addEventListener('abort', () => fail(exchange.signal.reason));
    if (watch) {
      stopWatching = watchForHang(child, watch, fail);
      child.on('exit', () => setTimeout(() => child.stderr.destroy(), LATE_OUTPUT_MS).unref());
    }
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
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (watch) stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS);
    else exchange.note(text);
  });
  const [code] = await Promise.all([ended.finally(() => stopWatching()), copyAll(child.stdout, exchange.stream)]);
  if (stderr) exchange.note(stderr);
  return { code };
}
