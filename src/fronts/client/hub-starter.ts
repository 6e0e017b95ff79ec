import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { wasForcedToStopSince } from '../../hub/supervision/forced-stop.ts';
import { hubCommand, nextHubProgram } from '../../hub/supervision/hub-program.ts';
import { findHub, signalHub } from '../../hub/supervision/lock-holder.ts';
import { isSuspended } from '../../hub/supervision/processes.ts';
import { readStartReport } from '../../hub/supervision/start-report.ts';
import { waitAtMost } from '../../platform/async/deadline.ts';
import { poll } from '../../platform/async/poll.ts';
import { errnoOf, Failure, type FailureData } from '../../platform/failure.ts';
import { parseObject } from '../../platform/json.ts';
import { readGreeting } from '../../protocol/link/greeting.ts';
import { dial } from '../../protocol/link/socket.ts';
import { type Home, hubSocket } from '../../state/settings/home.ts';
import { hubVariables } from '../../state/settings/variables.ts';
import { SilentHub } from './silent-hub.ts';

/** For a start that shows life and still does not end. */
const START_MS = 90_000;
/** While ours starts, another client's hub may be quicker. */
const LOOK_AGAIN_MS = 500;

interface Launch {
  child: ChildProcess;
  greeting: Promise<string>;
}

/** Connects to the hub of a home, and starts one if none runs. */
export class HubStarter {
  /** The hub that this client has started, until it has greeted. */
  #launch: Launch | undefined;

  constructor(
    private readonly home: Home,
    private readonly variables: NodeJS.ProcessEnv,
  ) {}

  async dial(signal: AbortSignal, wantedSince: number): Promise<Socket> {
    const { home } = this;
    let launch: Launch | undefined;
    let isTaken = false;
    const attempt = async () => {
      signal.throwIfAborted();
      const socket = await dialHub(home);
      if (socket) return socket;
      if (wasForcedToStopSince(home, wantedSince))
        throw new Failure('hub_unavailable', 'The hub was stopped.', 'Run the command again.');
      if (!launch && isTaken && (await findHub(home))) return undefined;
      signal.throwIfAborted();
      launch ??= this.#start();
      const greeting = await waitAtMost(LOOK_AGAIN_MS, launch.greeting);
      if (greeting === undefined) return undefined;
      if (greeting !== 'ready' && greeting !== 'taken' && !launch.child.killed) throw failureIn(greeting, home);
      [launch, isTaken] = [undefined, true];
      return dialHub(home);
    };
    const socket = await poll(attempt, START_MS).finally(() => launch?.child.stdout?.destroy());
    if (socket) return socket;
    throw new Failure('hub_unavailable', `No hub has started in ${START_MS / 1000} s.`, `See ${home.logFile}.`);
  }

  async isStarting(): Promise<boolean> {
    if (await readStartReport(this.home)) return true;
    // Node may take long to load it, and only then does it take the lock and report.
    const pid = this.#launch?.child.pid;
    return pid !== undefined && !(await isSuspended(pid)) && !(await findHub(this.home));
  }

  async aimAtHub(): Promise<(() => Promise<void>) | undefined> {
    const pid = await findHub(this.home);
    const child = this.#launch?.child;
    if (child && (pid === undefined || pid === child.pid)) return async () => void child.kill('SIGKILL');
    return pid === undefined ? undefined : async () => void (await signalHub(this.home, pid, 'SIGKILL'));
  }

  async explainSilence(): Promise<Failure> {
    const child = this.#launch?.child;
    const pid = await findHub(this.home);
    // It was frozen before it had the lock, so that nobody else could find it.
    if (pid === undefined) child?.kill('SIGKILL');
    return new SilentHub(pid ?? child?.pid);
  }

  #start(): Launch {
    const { home } = this;
    mkdirSync(home.state, { recursive: true, mode: 0o700 });
    const log = openSync(home.logFile, 'a', 0o600);
    const [node, ...args] = hubCommand(nextHubProgram(home));
    const child = spawn(node, args, {
      env: hubVariables(this.variables, home),
      cwd: '/',
      detached: true,
      stdio: ['ignore', 'pipe', log],
    });
    closeSync(log);
    child.on('error', () => {}).unref();
    const greet = async () => {
      const line = await (child.stdout && readGreeting(child.stdout));
      child.stdout?.destroy();
      if (this.#launch?.child === child) this.#launch = undefined;
      return line ?? '';
    };
    this.#launch = { child, greeting: greet() };
    return this.#launch;
  }
}

/** Undefined if no hub listens, or if a frozen one has let its queue of connections fill up. */
export function dialHub(home: Home): Promise<Socket | undefined> {
  return dial(hubSocket(home)).catch((error) => (errnoOf(error) === 'EAGAIN' ? undefined : Promise.reject(error)));
}

function failureIn(greeting: string, home: Home): Failure {
  const failure = parseObject(greeting) as FailureData | undefined;
  return failure
    ? new Failure(failure.code, failure.message, failure.next)
    : new Failure('hub_unavailable', 'The hub ended as it started.', `See ${home.logFile}.`);
}
