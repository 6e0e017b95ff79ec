import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Failure } from '../../platform/failure.ts';

interface Request {
  blocksLeft: number;
  lines: string[];
  resolve(lines: string[]): void;
  reject(error: Error): void;
}

/** A held tmux client in control mode. A command costs a line on a pipe, not a process. */
export class ControlClient {
  readonly ready: Promise<unknown>;
  isOpen = true;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #requests: Request[] = [];
  #block: { guard: string; request: Request | undefined } | undefined;

  /** `args` end in the command that attaches. `onChange` hears of every notification, and of the client's end. */
  constructor(
    args: string[],
    env: NodeJS.ProcessEnv,
    private readonly onChange: () => void,
  ) {
    this.#child = spawn('tmux', ['-u', '-C', ...args], { env, detached: true });
    let complaint = '';
    this.#child.stderr.on('data', (chunk) => {
      complaint += chunk;
    });
    this.#child.stdin.on('error', () => {});
    this.#child.on('error', (error) => this.#end(error.message));
    this.#child.on('close', () => this.#end(complaint.trim() || 'the server ended'));
    createInterface({ input: this.#child.stdout }).on('line', (line) => this.#read(line));
    this.ready = this.run(['display-message', '-p', 'ready']);
  }

  /** Runs the commands as one list, which stops at the first that fails. Resolves with their output. */
  run(...commands: string[][]): Promise<string[]> {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) return reject(tmuxFailure('the server ended'));
      this.#requests.push({ blocksLeft: commands.length, lines: [], resolve, reject });
      this.#child.stdin.write(`${commands.map((command) => command.map(quote).join(' ')).join(' ; ')}\n`);
    });
  }

  close(): void {
    this.#child.kill('SIGKILL');
  }

  #read(line: string): void {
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
    if (failed) request.reject(tmuxFailure(request.lines.at(-1) ?? 'a command failed'));
    else request.resolve(request.lines);
  }

  #end(cause: string): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    for (const request of this.#requests.splice(0)) request.reject(tmuxFailure(cause));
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
