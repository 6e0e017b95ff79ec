import { findHub } from '../../../hub/supervision/lock-holder.ts';
import { readStartReport } from '../../../hub/supervision/start-report.ts';
import { poll } from '../../../platform/async/poll.ts';
import { toFailure } from '../../../platform/failure.ts';
import { findHome } from '../../../state/settings/home.ts';
import { runningHubDialer } from '../../client/hub-dialer.ts';
import { Session } from '../../client/session.ts';
import { SilentHub, theHub } from '../../client/silent-hub.ts';
import type { JsonFlag } from '../arguments.ts';
import { askInTime } from '../ask-hub.ts';
import { isHubRunning } from '../hub-process.ts';
import { plural, print, printJson, printNotices } from '../output.ts';

/** A hub that neither listens nor reports its start for this long is not just between two steps. */
const SILENT_MS = 5000;
const BACK_OFF = { firstMs: 20, longestMs: 200 };

export async function printHubStatus({ json }: JsonFlag): Promise<void> {
  const status = await askInTime(look);
  if (json) return printJson({ running: status !== undefined, ...status });
  if (!status) return print('The hub is not running. It starts on first use.');
  if ('stopping' in status)
    return print(`${theHub(status.pid)} is stopping. It first finishes its changes in progress.`);
  print(`The hub runs as process ${status.pid}, version ${status.version}, in ${status.home}.`);
  print(`Its state is in ${status.store}.`);
  print(`It has ${plural(status.instances, 'instance')} in ${plural(status.environments, 'environment')}.`);
  printNotices(status.notices ?? []);
}

/** Undefined if there is no hub. */
async function look(signal: AbortSignal) {
  const home = findHome(process.env);
  const listensOrIsGone = async () => signal.aborted || (await isHubRunning()) || !(await findHub(home));
  while (!(await poll(listensOrIsGone, SILENT_MS, BACK_OFF)))
    if (!(await readStartReport(home)) && !(await listensOrIsGone())) throw new SilentHub(await findHub(home));
  if (!(await isHubRunning())) return undefined;

  // With no program to give way to, an older hub is only looked at.
  const dialer: typeof runningHubDialer = (...given) => ({ ...runningHubDialer(...given), hubProgram: undefined });
  const { call, client } = new Session(process.env, process.cwd(), dialer);
  try {
    return await call('hub_status', {}, { signal });
  } catch (error) {
    if (error instanceof SilentHub || toFailure(error).code !== 'hub_unavailable') throw error;
    const pid = await findHub(home);
    return pid === undefined ? undefined : { pid, stopping: true };
  } finally {
    await client.close();
  }
}
