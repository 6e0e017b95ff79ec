import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Screen } from '../../claude/screen.ts';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { poll } from '../../platform/async/poll.ts';
import { digestOf } from '../../platform/digest.ts';
import { Failure } from '../../platform/failure.ts';
import { writePrivateFile } from '../../platform/files/private-file.ts';
import { log } from '../../platform/log.ts';
import { listProcesses } from '../../platform/processes/list.ts';
import type { Process, ProcessWith } from '../../platform/processes/process.ts';
import { socketPath } from '../../protocol/link/socket.ts';
import { killProcesses } from '../processes/end.ts';
import { ControlClient, SILENT_SECONDS } from './control.ts';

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
const FAREWELL_MS = 500;
/**
 * How many clients in a row must go unanswered before the server is replaced, by the state of its process. The first
 * may itself be what is frozen, and a server that waits for a processor or a disk is only slow.
 */
const SILENT_CLIENTS: Record<Process['state'], number> = { stopped: 1, sleeping: 2, working: 6 };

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
  readonly #mark: string;
  readonly #socket: string;
  readonly #config: string;
  readonly #typedAt = new Map<string, number>();
  #client: ControlClient | undefined;
  #silentClients = 0;
  /** No client is started while it is being decided whether the server is replaced, or while that is done. */
  #mending: Promise<void> | undefined;

  /** `beforeReplacing` ends what runs in a server that has stopped answering. */
  constructor(
    folder: string,
    private readonly onChange: () => void,
    private readonly beforeReplacing: (why: Failure) => Promise<unknown> = async () => {},
  ) {
    this.#socket = socketPath(folder, 'tmux.sock');
    this.#mark = digestOf(folder, 32);
    this.#config = join(folder, 'tmux.conf');
  }

  async createSession(name: string, argv: string[]): Promise<Pane> {
    const [size, format] = [['-x', '160', '-y', '48'], '#{pane_id},#{pane_pid}'];
    const [line = ''] = await this.#run(['new-session', '-d', '-s', name, ...size, '-P', '-F', format, ...argv]);
    const [id = '', pid] = line.split(',');
    return { id, session: name, pid: Number(pid) };
  }

  /** If there is one. It is a single command, so it cannot hit a session of that name that is asked for later. */
  async killSession(name: string): Promise<void> {
    await this.#run(['kill-session', '-t', `=${name}`]).catch((error: Failure) => {
      if (!error.message.includes("can't find session")) throw error;
    });
  }

  /** Also when it does not answer. */
  async kill(): Promise<void> {
    // The server may hang up before it answers.
    await waitAtMost(FAREWELL_MS, this.#run(['kill-server'])).catch(() => {});
    // It ends only after its clients, and ours, or that of a relay which was killed, can hang for good.
    this.#client?.close();
    await killProcesses(this.#isOurs);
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
    if (this.#mending) await this.#mending;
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
      const args = ['-S', this.#socket, '-f', this.#config, ...attach];
      this.#client = new ControlClient(args, env, this.onChange, () => this.#onSilentClient());
    }
    const client = this.#client;
    await client.ready;
    this.#silentClients = 0;
    return client.run(...commands);
  }

  /** The server, and every control client that a relay has held. */
  readonly #isOurs = (each: ProcessWith<'environment'>): boolean => each.has(`${MARK_VARIABLE}=${this.#mark}`);

  #onSilentClient(): void {
    this.#silentClients++;
    this.#mending = this.#replaceIfStuck()
      .catch((error) => log('Replacing tmux', error))
      .finally(() => {
        this.#mending = undefined;
      });
  }

  async #replaceIfStuck(): Promise<void> {
    const all = await listProcesses('environment');
    const ours = all.filter(this.#isOurs);
    const server = ours.find(
      ({ pid, parent }) => all.some((each) => each.parent === pid) && !ours.some((each) => each.pid === parent),
    );
    const cause = `tmux did not answer for ${this.#silentClients * SILENT_SECONDS} s`;
    log(`${cause}. Its server is ${server?.state ?? 'not to be found'}.`);
    if (this.#silentClients < SILENT_CLIENTS[server?.state ?? 'sleeping']) return;

    this.#silentClients = 0;
    this.#typedAt.clear();
    const next = 'Try again once its instances are resumed; see `tmux-claude ls`.';
    await this.beforeReplacing(new Failure('timeout', `${cause}, and was replaced.`, next));
    // First, so that even a server that cannot be killed makes way.
    rmSync(this.#socket, { force: true });
    await killProcesses(this.#isOurs);
  }
}
