import { join } from 'node:path';
import { trySignal } from '../../../platform/signals.ts';
import { pingUntilSilent } from '../../../protocol/client/silence.ts';
import { socketPath } from '../../../protocol/link/socket.ts';
import { answersPing } from '../../supervision/ping.ts';
import { listProcesses } from '../../supervision/processes.ts';

/** The host has found it silent for some time already. */
const PATIENCE = { first: 12, later: 12 };

/** Kills the home's deputy if it runs and does not answer. One of an earlier release has no watchdog that would. */
export async function endSilentDeputy(home: string, patience = PATIENCE): Promise<void> {
  const suspects = await deputiesOf(home);
  const remaining = async () => (await deputiesOf(home)).filter((pid) => suspects.includes(pid));
  const isFine = async () => (await remaining()).length === 0 || answersPing(socketPath(home, 'hub.sock'));
  if (await isFine()) return;
  const isSilent = await new Promise<boolean>((resolve) => {
    const conclude = (verdict: boolean) => {
      endWatch();
      resolve(verdict);
    };
    const endWatch = pingUntilSilent(patience, {
      signs: () => 0,
      ping: () => void isFine().then((fine) => fine && conclude(false)),
      onSilent: () => conclude(true),
    });
  });
  if (isSilent) for (const pid of await remaining()) trySignal(pid, 'SIGKILL');
}

async function deputiesOf(home: string): Promise<number[]> {
  const isDeputy = (command: string) => {
    const [node = '', rest = ''] = command.split(` ${join(home, 'program-')}`);
    return /(^|\/)node[^/ ]*$/.test(node) && /^\w+\/dist\/deputy\.cjs serve \S+$/.test(rest);
  };
  return (await listProcesses()).flatMap(({ pid, command }) => (isDeputy(command) ? pid : []));
}
