import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { trySignal } from '../../platform/signals.ts';
import { listProcesses, type Process } from './list.ts';

/** Short, because the model must get no request from two seconds after an emergency stop. */
const GRACE_MS = 1000;
const KILL_MS = 5000;

type Choice = (process: Process) => boolean;

/** Asks the chosen processes and their descendants to end, kills those that do not, and resolves when all are gone. */
export async function endProcesses(isChosen: Choice): Promise<void> {
  const family = new Family(isChosen);
  if (await family.isGone()) return;
  family.signal('SIGTERM');
  // One that is stopped would not hear it.
  family.signal('SIGCONT');
  // On time, however long a busy machine takes over the next listing.
  const timer = setTimeout(() => family.signal('SIGKILL'), GRACE_MS);
  const hasEnded = await poll(() => family.isGone(), GRACE_MS).finally(() => clearTimeout(timer));
  if (!hasEnded) await family.kill();
}

/** The same with no grace, for what is frozen: woken up, it would act on all that was asked of it meanwhile. */
export async function killProcesses(isChosen: Choice): Promise<void> {
  const family = new Family(isChosen);
  if (!(await family.isGone())) await family.kill();
}

/** Who has once been seen to belong to it stays in it, also after its parent has ended. */
class Family {
  /** When each started, by pid. */
  readonly #known = new Map<number, number>();
  #alive: number[] = [];

  constructor(private readonly isChosen: Choice) {}

  async isGone(): Promise<boolean> {
    const others = (await listProcesses()).filter(({ pid }) => pid !== process.pid);
    const members = others.filter((each) => this.#known.get(each.pid) === each.started || this.isChosen(each));
    for (const member of members) {
      this.#known.set(member.pid, member.started);
      members.push(...others.filter((each) => each.parent === member.pid && !members.includes(each)));
    }
    // What belongs to another user, such as a command under sudo, is beyond our reach.
    this.#alive = members.flatMap(({ pid }) => (trySignal(pid, 0) ? pid : []));
    return this.#alive.length === 0;
  }

  signal(signal: NodeJS.Signals): void {
    for (const pid of this.#alive) trySignal(pid, signal);
  }

  async kill(): Promise<void> {
    const killAndLook = () => {
      this.signal('SIGKILL');
      return this.isGone();
    };
    if (await poll(killAndLook, KILL_MS)) return;
    const cause = `Processes ${this.#alive.join(', ')} outlive SIGKILL.`;
    throw new Failure('timeout', cause, 'Try again, or stop the environment.');
  }
}
