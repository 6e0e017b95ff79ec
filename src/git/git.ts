import type { Scope } from '../platform/async/scope.ts';
import type { Input, Running } from '../platform/commands.ts';
import { collect, type Machine, withSignal } from '../platform/commands.ts';
import { diskFull, Failure, isDiskFull } from '../platform/failure.ts';

// Our own bookkeeping runs no hook, signs nothing and starts no helper that would outlive it.
const QUIET = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.splitIndex=false',
  'commit.gpgSign=false',
  'gc.auto=0',
];
/** A worktree of 50,000 files takes a third less time with these, on 2 cores. */
const SETTINGS = [...QUIET, 'checkout.workers=4'];
const PLAIN = { LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0' };

/** git in one folder, on the host or in an environment. */
export class Git {
  constructor(
    readonly machine: Machine,
    readonly folder: string,
    private readonly variables: Record<string, string> = {},
    private readonly program = 'git',
    private readonly scope?: Scope,
  ) {}

  /** Its machine, for other commands that are to end when its own do. */
  get alongside(): Machine {
    return withSignal(this.machine, this.scope?.signal);
  }

  /** Its commands end with `scope`. Without one they run to their end, as a step must that cannot be left half done. */
  within(scope: Scope | undefined): Git {
    return new Git(this.machine, this.folder, this.variables, this.program, scope);
  }

  in(folder: string): Git {
    return new Git(this.machine, folder, this.variables, this.program, this.scope);
  }

  with(variables: Record<string, string>): Git {
    return new Git(this.machine, this.folder, { ...this.variables, ...variables }, this.program, this.scope);
  }

  as(program: string): Git {
    return new Git(this.machine, this.folder, this.variables, program, this.scope);
  }

  start(args: string[], input?: Input): Running {
    const argv = [this.program, '-C', this.folder, ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args];
    const { stdout, ended } = this.alongside.start({ argv, variables: { ...PLAIN, ...this.variables } }, input);
    return { stdout, ended: this.scope?.track(`git ${args[0]} in ${this.folder}`, ended) ?? ended };
  }

  /** Whatever its exit code. */
  attempt(args: string[], input?: Input) {
    return collect(this.start(args, input));
  }

  /** Its output, without the last newline. */
  async run(args: string[], input?: Input): Promise<string> {
    const { code, stdout, stderr, cut } = await this.attempt(args, input);
    if (code !== 0 || cut) throw this.failure(args, cut ? 'it printed too much' : stderr);
    return stdout.replace(/\n$/, '');
  }

  /** Undefined where git answers no, by exit code 1. */
  async ask(args: string[], input?: Input): Promise<string | undefined> {
    const { code, stdout, stderr } = await this.attempt(args, input);
    if (code > 1) throw this.failure(args, stderr);
    return code === 0 ? stdout.replace(/\n$/, '') : undefined;
  }

  /** The items of a command that was given `-z`. */
  async list(args: string[], input?: Input): Promise<string[]> {
    return (await this.run(args, input)).split('\0').filter(Boolean);
  }

  commitOf(ref: string): Promise<string | undefined> {
    return this.ask(['rev-parse', '--quiet', '--verify', '--end-of-options', `${ref}^{commit}`]);
  }

  async isAncestor(commit: string, of: string): Promise<boolean> {
    return (await this.ask(['merge-base', '--is-ancestor', commit, of])) !== undefined;
  }

  /** The absolute path of a file in the git folder, such as `index`. */
  path(name: string): Promise<string> {
    return this.run(['rev-parse', '--path-format=absolute', '--git-path', name]);
  }

  /** Packs the objects that `revisions` name, and gives the pack to `onward` there. */
  async sendPack(revisions: string[], there: Git, onward = ['index-pack', '--stdin']): Promise<void> {
    const args = ['pack-objects', '--revs', '--stdout', '--quiet', '--delta-base-offset'];
    const source = this.start(args, revisions.map((revision) => `${revision}\n`).join(''));
    const receiving = there.run(onward, source.stdout).finally(() => source.stdout.unpipe().resume());
    const [sent, received] = await Promise.allSettled([source.ended, receiving]);
    if (sent.status === 'rejected') throw sent.reason;
    if (sent.value.code !== 0) throw this.failure(args, sent.value.stderr);
    if (received.status === 'rejected') throw received.reason;
  }

  failure([command]: string[], stderr: string): Failure {
    if (isDiskFull(stderr)) return diskFull(`git ${command} in ${this.folder}`);
    const cause = `git ${command} failed in ${this.folder}: ${stderr.trim()}`;
    return new Failure('git_failed', cause, 'Fix what git reports and try again.');
  }
}

/** A commit message with the trailer that names an instance. */
export function byInstance(message: string, instanceId: string | undefined): string {
  return instanceId ? `${message.trimEnd()}\n\nTmux-Claude-Instance: ${instanceId}` : message;
}

export function identityVariables({ name, email }: { name: string; email: string }): Record<string, string> {
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
}
