import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { TerminalResult } from '../../hub/streams.ts';
import type { Session } from '../client/session.ts';

/** Gives this terminal to an instance's tmux session or to a shell. Resolves with the exit code. */
export async function openTerminal({ client }: Session, kind: 'attach' | 'shell', target: string): Promise<number> {
  const { stdin, stdout } = process;
  const size = () => ({ columns: stdout.columns || 80, rows: stdout.rows || 24 });
  const resize = () => exchange.note(size());
  const takeOver = () => {
    stdin.setRawMode(true).pipe(exchange.stream);
    stdout.on('resize', resize);
  };
  const { exchange, result } = await client.open('terminal', { kind, target, size: size() }, { onNote: takeOver });
  exchange.stream.pipe(stdout, { end: false });

  const ending = (await result.finally(() => {
    stdout.off('resize', resize);
    stdin.unpipe().setRawMode(false).pause();
  })) as TerminalResult;
  if ('exitCode' in ending) return ending.exitCode;

  // tmux refuses to nest while TMUX is set, though ours is another server.
  const { TMUX: _outer, ...env } = process.env;
  const [program = '', ...args] = ending.argv;
  const [code] = await once(spawn(program, args, { stdio: 'inherit', env }), 'exit');
  return code ?? 1;
}
