import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { identify, listProcesses } from '../../platform/processes/list.ts';
import { isSame, type ProcessId, type ProcessWith } from '../../platform/processes/process.ts';
import { trySignal } from '../../platform/signals.ts';

/** Short, because the model must get no request from two seconds after an emergency stop. */
const GRACE_MS = 1000;
const KILL_MS = 5000;

type Choice = (process: ProcessWith<'environment'>) => boolean;

/**
 * Asks `leader` with its group, the chosen processes and all their descendants to end, kills those that do not, and
 * resolves when all are gone.
 */
export async function endProcesses(isChosen: Choice, leader?: ProcessId): Promise<void> {
  // On a busy machine a listing takes tenths of a second, so the leader waits for none, and nor does the killing.
  const first = leader && isSame(leader, identify(leader.pid)) ? [leader.pid] : [];
  const family = new Family((each) => first.includes(each.group) || isChosen(each), first);
  askToEnd(first);
  const timer = setTimeout(() => family.signal('SIGKILL'), GRACE_MS);
  const graceEnd = performance.now() + GRACE_MS;
  try {
    if (await family.isGone()) return;
    askToEnd(family.alive.filter((pid) => !first.includes(pid)));
    if (!(await poll(() => family.isGone(), graceEnd - performance.now()))) await family.kill();
  } finally {
    clearTimeout(timer);
  }
}

function askToEnd(pids: number[]): void {
  // One that is stopped would not hear it.
  for (const pid of pids) if (trySignal(pid, 'SIGTERM')) trySignal(pid, 'SIGCONT');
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

  constructor(
    private readonly isChosen: Choice,
    public alive: number[] = [],
  ) {}

  async isGone(): Promise<boolean> {
    const others = (await listProcesses('environment')).filter(({ pid }) => pid !== process.pid);
    const members = others.filter((each) => this.#known.get(each.pid) === each.started || this.isChosen(each));
    for (const member of members) {
      this.#known.set(member.pid, member.started);
      members.push(...others.filter((each) => each.parent === member.pid && !members.includes(each)));
    }
    // What belongs to another user, such as a command under sudo, is beyond our reach.
    this.alive = members.flatMap(({ pid }) => (trySignal(pid, 0) ? pid : []));
    return this.alive.length === 0;
  }

  signal(signal: NodeJS.Signals): void {
    for (const pid of this.alive) trySignal(pid, signal);
  }

  async kill(): Promise<void> {
    const killAndLook = () => {
      this.signal('SIGKILL');
      return this.isGone();
    };
    if (await poll(killAndLook, KILL_MS)) return;
    const cause = `Processes ${this.alive.join(', ')} outlive SIGKILL.`;
    throw new Failure('timeout', cause, 'Try again, or stop the environment.');
  }
}
