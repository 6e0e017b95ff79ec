import { findHub } from '../../hub/supervision/lock-holder.ts';
import { readStartReport } from '../../hub/supervision/start-report.ts';
import { withDeadline } from '../../platform/async/deadline.ts';
import { Failure } from '../../platform/failure.ts';
import { findHome } from '../../state/settings/home.ts';
import { theHub } from '../client/silent-hub.ts';
import { timeToAnswerMs } from './hub-process.ts';

/** For a command that answers within 10 s, also if the hub shows life and has no answer yet. The failure says why. */
export async function askInTime<T>(ask: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const late = new Failure('timeout', 'It is late.', '');
  try {
    return await withDeadline({ timeoutMs: timeToAnswerMs(), late }, ask);
  } catch (error) {
    if (error !== late) throw error;
    const home = findHome(process.env);
    const [pid, doing] = await Promise.all([findHub(home), readStartReport(home)]);
    const state = doing
      ? `is still starting: it is ${doing}`
      : 'does not answer: it is starting, or making way for a newer one';
    throw new Failure('hub_unavailable', `${theHub(pid)} ${state}.`, 'Try again, or see `tmux-claude hub logs`.');
  }
}
