import { join } from 'node:path';
import { trySignal } from '../../platform/signals.ts';
import type { Home } from '../../state/settings/home.ts';
import { listProcesses, lockHolders } from './processes.ts';

export function hubLockFile(home: Home): string {
  return join(home.state, 'hub.lock');
}

/** The process of the home's hub, of any release, whether or not it answers. */
export async function findHub(home: Home): Promise<number | undefined> {
  const hubs = (await listProcesses()).flatMap(({ pid, command }) => (command.endsWith('/hub.js') ? pid : []));
  const holders = await lockHolders(hubLockFile(home), hubs);
  // Where only open files can be seen, a second one is just finding that the lock is taken.
  return holders.length === 1 ? holders[0] : undefined;
}

/** Sends the signal only if that process still is the home's hub. */
export async function signalHub(home: Home, pid: number, signal: NodeJS.Signals): Promise<boolean> {
  return (await findHub(home)) === pid && trySignal(pid, signal);
}
