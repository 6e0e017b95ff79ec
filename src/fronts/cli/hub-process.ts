import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { poll } from '../../platform/async/poll.ts';
import { Failure } from '../../platform/failure.ts';
import { trySignal } from '../../platform/signals.ts';
import { dial } from '../../protocol/link/socket.ts';
import { TOKEN_VARIABLE } from '../../protocol/vocabulary.ts';
import { findHome, hubSocket } from '../../state/settings/home.ts';
import { unmarkInUse } from '../../state/store/location.ts';
import type { Session } from '../client/session.ts';

const STOP_MS = 90_000;

/** For commands that go to the home themselves, and not through a hub that would know who is calling. */
export function requireOperator(variables = process.env): void {
  if (variables[TOKEN_VARIABLE])
    throw new Failure('forbidden', 'Only the operator can do that.', 'Run it on the host.');
}

export async function isHubRunning(variables = process.env): Promise<boolean> {
  return (await dial(hubSocket(findHome(variables))))?.destroy() !== undefined;
}

/** Stops the hub, also one that is just starting or that a supervisor is about to start. False if there was none. */
export async function stopAnyHub(session: Session, variables = process.env): Promise<boolean> {
  requireOperator(variables);
  const home = findHome(variables);
  if (!existsSync(home.state)) return false;
  const { takeLock } = await import('../../state/store/lock.ts');
  let pid: number | undefined;
  const isOver = async () => {
    if (pid === undefined && (await isHubRunning(variables))) ({ pid } = await session.call('hub_stop', {}));
    const release = takeLock(join(home.state, 'hub.lock'));
    if (release) unmarkInUse(home);
    release?.();
    // A client that was waiting may have started the next hub already.
    return release !== undefined || (pid !== undefined && !trySignal(pid, 0));
  };
  if (await poll(isOver, STOP_MS)) return pid !== undefined;
  throw new Failure(
    'timeout',
    `The hub${pid ? `, process ${pid},` : ''} has not stopped.`,
    'See `tmux-claude hub logs`.',
  );
}
