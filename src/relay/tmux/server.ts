import { join } from 'node:path';
import type { Screen } from '../../claude/screen.ts';
import { poll } from '../../platform/async/poll.ts';
import { digestOf } from '../../platform/digest.ts';
import { writePrivateFile } from '../../platform/files/private-file.ts';
import { socketPath } from '../../protocol/link/socket.ts';
import { ControlClient } from './control.ts';

export interface Pane {
  id: string;
  session: string;
  pid: number;
  /** How its program ended; undefined while it runs. */
  ending?: string;
}

const OWN_SESSION = 'relay';
const MARK_VARIABLE = 'TMUX_CLAUDE_TMUX';
/** tmux's parser overflows on a command with many hundreds of arguments. */
const BYTES_PER_COMMAND = 128;
const EXIT_STATUS_MS = 1000;

// A hook cannot notify a control client directly, but a rename does.
const CONFIG = `
set -g remain-on-exit on
set -g automatic-rename off
set -g history-limit 10000
set -g escape-time 0
set -g update-environment ''
set -g status-left '#S  '
set -g status-left-length 60
set -g status-right 'Ctrl-Q detaches'
set -g window-status-current-format ''
bind -n C-q detach-client
set-hook -g pane-died 'rename-window ended'
`;

/** Our private tmux server. It reads none of the user's configuration and starts no login shell. */
export class TmuxServer {
  /** `NAME=value`, in the environment of the server and of every control client that a relay has held. */
  readonly marker: string;
  readonly #mark: string;
  readonly #socket: string;
  readonly #config: string;
  readonly #typedAt = new Map<string, number>();
  #client: ControlClient | undefined;

  constructor(
    folder: string,
    private readonly onChange: () => void,
  ) {
    this.#socket = socketPath(folder, 'tmux.sock');
    this.#mark = digestOf(folder, 32);
    this.marker = `${MARK_VARIABLE}=${this.#mark}`;
    this.#config = join(folder, 'tmux.conf');
  }

  async createSession(name: string, argv: string[]): Promise<string> {
    const size = ['-x', '160', '-y', '48'];
    const [pane = ''] = await this.#run(['new-session', '-d', '-s', name, ...size, '-P', '-F', '#{pane_id}', ...argv]);
    return pane;
  }

  async killSession(name: string): Promise<void> {
    if ((await this.panes()).some((pane) => pane.session === name)) await this.#run(['kill-session', '-t', `=${name}`]);
  }

  async kill(): Promise<void> {
    // The server may hang up before it answers.
    await this.#run(['kill-server']).catch(() => {});
    // It ends only after its clients, and ours can hang for good if this process exits first.
    this.#client?.close();
  }

  async panes(): Promise<Pane[]> {
    const format = '#{pane_id},#{pane_pid},#{pane_dead},#{pane_dead_status},#{pane_dead_signal},#{session_name}';
    const list = ['list-panes', '-a', '-F', format];
    let lines = await this.#run(list);
    const isExplained = () => !lines.some((line) => /,1,,,/.test(line));
    // Debian's tmux is deaf to SIGCHLD while it updates utmp. The end of any other child makes it look again.
    // That end can be missed too, and without -b all of our commands would wait for it.
    const lookAgain = async () => {
      lines = await this.#run(['run-shell', '-b', 'true'], list);
      return isExplained();
    };
    if (!isExplained()) await poll(lookAgain, EXIT_STATUS_MS);
    return lines.map((line) => {
      const [id = '', pid, dead, status, signal, session = ''] = line.split(',');
      const how = signal ? `was killed by signal ${signal}` : status ? `exited with code ${status}` : 'ended';
      return { id, session, pid: Number(pid), ending: dead === '1' ? how : undefined };
    });
  }

  /** The visible text, after up to `scrollback` lines of history. */
  async text(pane: string, scrollback: number): Promise<string> {
    const lines = await this.#run(['capture-pane', '-p', '-J', '-t', pane, '-S', String(-scrollback)]);
    return lines
      .map((line) => line.trimEnd())
      .join('\n')
      .trimEnd();
  }

  async screen(pane: string): Promise<Screen> {
    const format = '#{cursor_x},#{cursor_y},#{session_attached},#{session_activity},#{pane_width},#{cursor_flag}';
    const [facts = '', ...lines] = await this.#run(
      ['display-message', '-p', '-t', pane, format],
      ['capture-pane', '-p', '-e', '-t', pane],
    );
    const [column = 0, row = 0, attached, activity = 0, columns = 0, flag] = facts.split(',').map(Number);
    const lastKeyAt = Math.max(attached ? activity * 1000 : 0, this.#typedAt.get(pane) ?? 0) || undefined;
    return { lines, columns, cursor: { column, row }, showsCursor: flag === 1, lastKeyAt };
  }

  /** Passes on the bytes of a person's keyboard, who then counts as typing, like one who is attached. */
  async typeAsPerson(pane: string, bytes: Buffer): Promise<void> {
    this.#typedAt.set(pane, Date.now());
    const hex = bytes.toString('hex').match(/../g) ?? [];
    const presses: string[][] = [];
    while (hex.length > 0) presses.push(['send-keys', '-H', '-t', pane, ...hex.splice(0, BYTES_PER_COMMAND)]);
    await this.#run(['copy-mode', '-q', '-t', pane], ...presses);
  }

  /** Presses keys and pastes files in one burst, so that nobody else's keys can come between them. */
  async input(pane: string, ...steps: ({ key: string } | { pasteFile: string })[]): Promise<void> {
    const buffer = (index: number) => ['-b', `${pane}-${index}`];
    const loads = steps.flatMap((step, index) =>
      'pasteFile' in step ? [['load-buffer', ...buffer(index), step.pasteFile.replaceAll('#', '##')]] : [],
    );
    const presses = steps.map((step, index) =>
      'key' in step
        ? ['send-keys', '-t', pane, step.key]
        : ['paste-buffer', '-p', '-r', '-d', ...buffer(index), '-t', pane],
    );
    // In copy mode a paste is split and its Enter is lost.
    await this.#run(...loads, ['copy-mode', '-q', '-t', pane], ...presses);
  }

  attachCommand(session: string): string[] {
    return ['tmux', '-u', '-S', this.#socket, 'attach-session', '-t', `=${session}`];
  }

  async #run(...commands: string[][]): Promise<string[]> {
    if (!this.#client?.isOpen) {
      writePrivateFile(this.#config, CONFIG);
      const attach = ['new-session', '-A', '-s', OWN_SESSION, 'cat', '-'];
      const env = {
        PATH: process.env.PATH,
        HOME: process.env.HOME,
        SHELL: '/bin/sh',
        LANG: 'C.UTF-8',
        [MARK_VARIABLE]: this.#mark,
      };
      this.#client = new ControlClient(['-S', this.#socket, '-f', this.#config, ...attach], env, this.onChange);
    }
    const client = this.#client;
    await client.ready;
    return client.run(...commands);
  }
}
