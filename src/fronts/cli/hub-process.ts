import { existsSync } from 'node:fs';
import { noteForcedStop } from '../../hub/supervision/forced-stop.ts';
import { findHub, hubLockFile, signalHub } from '../../hub/supervision/lock-holder.ts';
import { answersPing } from '../../hub/supervision/ping.ts';
import { poll } from '../../platform/async/poll.ts';
import { Failure, toFailure } from '../../platform/failure.ts';
import { trySignal } from '../../platform/signals.ts';
import { pingUntilSilent, SHORT_PATIENCE } from '../../protocol/client/silence.ts';
import { TOKEN_VARIABLE } from '../../protocol/vocabulary.ts';
import { findHome, type Home, hubSocket } from '../../state/settings/home.ts';
import { unmarkInUse } from '../../state/store/location.ts';
import { dialHub } from '../client/hub-starter.ts';
import type { Session } from '../client/session.ts';
import { theHub } from '../client/silent-hub.ts';

/** Longer than a stopping hub waits for its changes in progress. */
const STOP_MS = 90_000;

/** On a busy machine, the time that was given can be over before a silent hub has been killed. */
const KILL_MS = 7000;

/** For commands that go to the home themselves, and not through a hub that would know who is calling. */
export function requireOperator(variables = process.env): void {
  if (variables[TOKEN_VARIABLE])
    throw new Failure('forbidden', 'Only the operator can do that.', 'Run it on the host.');
}

export async function isHubRunning(variables = process.env): Promise<boolean> {
  return (await dialHub(findHome(variables)))?.destroy() !== undefined;
}

/**
 * Stops the hub, also one that is just starting or that a supervisor is about to start, and kills one that is silent.
 * Undefined if there was none.
 */
export async function stopAnyHub(session: Session, variables = process.env, timeoutMs = STOP_MS) {
  const deadline = performance.now() + timeoutMs;
  requireOperator(variables);
  const home = findHome(variables);
  if (!existsSync(home.state)) return undefined;
  const { takeLock } = await import('../../state/store/lock.ts');
  // First, so that no hub follows this one even if it dies after this command has given up waiting.
  unmarkInUse(home);
  let pid = await findHub(home);
  let [isAsked, wasKilled] = [false, false];
  const watch = killWhenSilent(home, (killed) => {
    [pid, wasKilled] = [killed, true];
  });
  const ask = async () => {
    isAsked = true;
    const answer = await session.call('hub_stop', {}).catch((error) => {
      // Otherwise it is stopping already, or silent.
      if (toFailure(error).code === 'hub_restarting') isAsked = false;
    });
    pid = answer?.pid ?? pid;
  };
  const isOver = async () => {
    const release = takeLock(hubLockFile(home));
    if (release) unmarkInUse(home);
    release?.();
    // A client that was waiting may have started the next hub already.
    if (release || (pid !== undefined && !trySignal(pid, 0))) return true;
    if (!isAsked && (await isHubRunning(variables))) void ask();
    return false;
  };
  try {
    const hasEnded =
      (await poll(isOver, deadline - performance.now())) ||
      (await poll(async () => watch.isAnswering() || isOver(), KILL_MS).then(isOver));
    if (hasEnded) return pid === undefined ? undefined : { pid, wasKilled };
  } finally {
    watch.end();
  }
  if (wasKilled || !isAsked)
    throw new Failure('timeout', `${theHub(pid)} has not stopped.`, 'See `tmux-claude hub logs`.');
  throw new Failure(
    'timeout',
    `${theHub(pid)} is still stopping: it takes no new calls, and has up to a minute to finish its changes in progress.`,
    'It then ends by itself. `tmux-claude hub status` says when it has.',
  );
}

function killWhenSilent(home: Home, onKill: (pid: number) => void) {
  let signs = 0;
  let signsWhenSuspected = 0;
  let suspect: Promise<number | undefined> | undefined;
  const kill = async () => {
    const pid = await suspect;
    if (pid === undefined) return;
    // One that was starting may have marked it since.
    unmarkInUse(home);
    noteForcedStop(home);
    if (await signalHub(home, pid, 'SIGKILL')) onKill(pid);
  };
  const end = pingUntilSilent(SHORT_PATIENCE, {
    signs: () => signs,
    ping: () => void answersPing(hubSocket(home)).then((answers) => answers && signs++),
    onSuspicion() {
      signsWhenSuspected = signs;
      suspect = findHub(home);
    },
    onSilent: () => void kill().catch(() => {}),
  });
  return { end, isAnswering: () => signs > signsWhenSuspected };
}
