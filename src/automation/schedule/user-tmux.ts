import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { typable } from '../../claude/prompt-text.ts';
import { hostWith, runCommand } from '../../platform/commands.ts';
import { Failure } from '../../platform/failure.ts';
import type { Origin } from '../../protocol/calls.ts';
import type { UserTmux } from '../../state/store/schedule-records.ts';

export interface UserPane {
  id: string;
  session: string;
  isInMode: boolean;
}

const TIMEOUT_MS = 15_000;
const NO_SERVER = /no server running|No such file or directory|Connection refused|no current target/;

/** The server that a plain `tmux` would reach from the client's shell. */
export function userTmuxOf({ cwd, variables: { TMUX, TMUX_TMPDIR, PATH = '' } }: Origin): UserTmux {
  const byDefault = resolve(cwd, TMUX_TMPDIR || '/tmp', `tmux-${process.getuid?.()}`, 'default');
  return { socket: TMUX?.replace(/,\d+,-?\d+$/, '') || byDefault, path: PATH };
}

/** The active pane of each session. One that several sessions show is there once. */
export async function activePanes(server: UserTmux): Promise<UserPane[]> {
  const format = '#{window_active}#{pane_active}#{pane_dead} #{pane_in_mode} #{pane_id} #{session_name}';
  const listing = await tmux(server, ['list-panes', '-a', '-F', format]).catch((error) =>
    error instanceof Failure && NO_SERVER.test(error.message) ? '' : Promise.reject(error),
  );
  const panes = new Map<string, UserPane>();
  for (const [, modes, id = '', session = ''] of listing.matchAll(/^110 (\d+) (%\d+) (.*)$/gm))
    if (!panes.has(id)) panes.set(id, { id, session, isInMode: modes !== '0' });
  return [...panes.values()];
}

/** Pastes the text and presses Enter. */
export async function typeInto(server: UserTmux, { id, isInMode }: UserPane, text: string): Promise<void> {
  const buffer = `tmux-claude-${randomUUID()}`;
  const commands = [
    ...(isInMode ? ['copy-mode', '-q', '-t', id, ';'] : []),
    ...['load-buffer', '-b', buffer, '-', ';'],
    ...['paste-buffer', '-p', '-r', '-d', '-b', buffer, '-t', id, ';'],
    ...['send-keys', '-t', id, 'Enter'],
  ];
  await tmux(server, commands, typable(text));
}

async function tmux({ socket, path }: UserTmux, args: string[], input = ''): Promise<string> {
  const command = { argv: ['tmux', '-u', '-S', socket, ...args], input, timeoutMs: TIMEOUT_MS };
  const { code, stdout, stderr } = await runCommand(hostWith({ PATH: path }), command).catch(() => {
    throw new Failure('missing_tool', 'There is no tmux on the PATH.', 'Install it, or leave out `--all-tmux`.');
  });
  if (code === 0) return stdout;
  const cause = `The tmux server at ${socket} failed: ${stderr.trim() || 'it does not answer'}.`;
  throw new Failure('unreachable', cause, 'Check it with `tmux ls`.');
}
