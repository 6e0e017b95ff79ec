import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { type SilenceWatch, watchSilence } from '../../platform/async/silence.ts';
import { Failure } from '../../platform/failure.ts';

interface Request {
  blocksLeft: number;
  lines: string[];
  resolve(lines: string[]): void;
  reject(error: Error): void;
}

export const SILENT_SECONDS = 10;

/** A held tmux client in control mode. A command costs a line on a pipe, not a process. */
export class ControlClient {
  readonly ready: Promise<unknown>;
  isOpen = true;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #requests: Request[] = [];
  #block: { guard: string; request: Request | undefined } | undefined;
  #watch: SilenceWatch | undefined;

  /**
   * `args` end in the command that attaches. `onChange` hears of every notification, and of the client's end.
   * `onSilent` hears first when that end is because a command got no answer.
   */
  constructor(
    args: string[],
    env: NodeJS.ProcessEnv,
    private readonly onChange: () => void,
    private readonly onSilent = () => {},
  ) {
    this.#child = spawn('tmux', ['-u', '-C', ...args], { env, detached: true });
    let complaint = '';
    this.#child.stderr.on('data', (chunk) => {
      complaint += chunk;
    });
    this.#child.stdin.on('error', () => {});
    this.#child.on('error', (error) => this.#end(tmuxFailure(error.message)));
    this.#child.on('close', () => this.#end(tmuxFailure(complaint.trim() || 'the server ended')));
    createInterface({ input: this.#child.stdout }).on('line', (line) => this.#read(line));
    this.ready = this.run(['display-message', '-p', 'ready']);
  }

  /** Runs the commands as one list, which stops at the first that fails. Resolves with their output. */
  run(...commands: string[][]): Promise<string[]> {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) return reject(tmuxFailure('the server ended'));
      this.#requests.push({ blocksLeft: commands.length, lines: [], resolve, reject });
      this.#watch ??= watchSilence(SILENT_SECONDS * 1000, () => this.#giveUp());
      this.#child.stdin.write(`${commands.map((command) => command.map(quote).join(' ')).join(' ; ')}\n`);
    });
  }

  close(): void {
    this.#end(tmuxFailure('the server ended'));
  }

  #giveUp(): void {
    const next = 'Try again. A tmux that stays silent is replaced, and its instances are resumed.';
    this.onSilent();
    this.#end(new Failure('timeout', `tmux did not answer within ${SILENT_SECONDS} s.`, next));
  }

  #read(line: string): void {
    if (!this.isOpen) return;
    const block = this.#block;
    if (!block) {
      // The last field is 1 for this client's own commands, and 0 for those of hooks and the command line.
      const guard = /^%begin (\d+ \d+ (\d+))$/.exec(line);
      if (guard?.[1]) this.#block = { guard: guard[1], request: guard[2] === '1' ? this.#requests[0] : undefined };
      else this.onChange();
      return;
    }
    const { guard, request } = block;
    const failed = line === `%error ${guard}`;
    if (!failed && line !== `%end ${guard}`) {
      request?.lines.push(line);
      return;
    }
    this.#block = undefined;
    if (!request || (--request.blocksLeft > 0 && !failed)) return;
    this.#requests.shift();
    this.#watch?.heard();
    if (this.#requests.length === 0) this.#stopWatching();
    if (failed) request.reject(tmuxFailure(request.lines.at(-1) ?? 'a command failed'));
    else request.resolve(request.lines);
  }

  #stopWatching(): void {
    this.#watch?.stop();
    this.#watch = undefined;
  }

  #end(failure: Failure): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#stopWatching();
    this.#child.kill('SIGKILL');
    // The server holds the other ends of these too.
    for (const stream of this.#child.stdio) stream?.destroy();
    for (const request of this.#requests.splice(0)) request.reject(failure);
    this.onChange();
  }
}

/** One word for tmux's parser. Octal escapes leave it nothing to expand or split. */
export function quote(word: string): string {
  const escaped = word.replace(/[^\w /.,:%=+@\u0080-\uffff-]/g, (character) => {
    return `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  });
  return `"${escaped}"`;
}

function tmuxFailure(cause: string): Failure {
  return new Failure('internal', `tmux: ${cause}.`, 'Try again; `tmux-claude restart ID` brings a lost session back.');
}
