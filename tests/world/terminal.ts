import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { shellWord } from '../../src/platform/files/shell.ts';
import { eventually } from './world.ts';

/** A person's terminal: `tmux-claude …` in a pane of their own tmux, on a private socket. */
export function openTerminal(world, args, { columns = 100, rows = 30, variables = {} } = {}) {
  const socket = join(world.root, `${randomUUID().slice(0, 8)}.sock`);
  const options = { env: { ...world.env, ...variables }, cwd: world.repository.path, encoding: 'utf8' };
  const tmux = (...words) => execFileSync('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...words], options);
  const script = `tmux-claude ${args.map(shellWord).join(' ')}; echo "exit code $?"; exec cat`;
  tmux('new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, 'sh', '-c', script);
  onTestFinished(() => void tmux('kill-server'));
  const screen = (...flags) => tmux('capture-pane', '-p', '-J', ...flags);
  return {
    screen,
    type: (text) => tmux('send-keys', '-l', text),
    press: (key) => tmux('send-keys', key),
    resize: (x, y) => tmux('resize-window', '-x', `${x}`, '-y', `${y}`),
    shows: (text) =>
      eventually(() => screen().includes(text)).catch(() => {
        throw new Error(`The terminal never showed "${text}":\n${screen()}`);
      }),
  };
}
