import { statSync } from 'node:fs';
import { deputyFolders } from '../../../hierarchy/delegation.ts';
import { switched } from '../../../hierarchy/usage/stopwatch.ts';
import { dial, socketPath } from '../../../protocol/link/socket.ts';
import { keptEvents } from '../../../state/store/history.ts';
import type { State } from '../../../state/store/state.ts';
import { activeFile, wasAtRest } from './busy.ts';
import type { DeputySite } from './serve-host.ts';

/** A deputy that starts has been off, perhaps for a night with its machine. This comes before its hub sees the records. */
export async function accountForDowntime(state: State, { folder, environment }: DeputySite): Promise<void> {
  const lastEvent = Date.parse(state.get('events', String(keptEvents(state).last))?.at ?? '') || 0;
  const lastAlive = Math.max(lastEvent, statSync(activeFile(folder), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  const relay = await dial(socketPath(deputyFolders(folder).relay, 'calls.sock'));
  relay?.destroy();
  await state.change((draft) => {
    // That time must not count against a budget.
    for (const account of state.all('accounts')) {
      const running = switched(account.running, false, Math.round(lastAlive));
      if (running !== account.running) draft.put('accounts', account.hierarchyId, { ...account, running });
    }
    // After a reboot, instances with nothing to do stay down until the host wakes them. It may only want their work.
    if (!relay && wasAtRest(folder)) draft.patch('environments', environment, { stopped: true });
  });
}
