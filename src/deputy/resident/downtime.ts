import { statSync } from 'node:fs';
import { keptEvents } from '../../store/history.ts';
import type { State } from '../../store/state.ts';
import { switched } from '../../usage/stopwatch.ts';

/** A deputy that starts has been off, perhaps for a night with its machine. That must not count against a time budget. */
export function discountDowntime(state: State, activeFile: string): Promise<void> {
  const lastEvent = Date.parse(state.get('events', String(keptEvents(state).last))?.at ?? '') || 0;
  const lastAlive = Math.max(lastEvent, statSync(activeFile, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  return state.change((draft) => {
    for (const account of state.all('accounts')) {
      const running = switched(account.running, false, Math.round(lastAlive));
      if (running !== account.running) draft.put('accounts', account.hierarchyId, { ...account, running });
    }
  });
}
