import { runWhenDue } from '../../platform/async/keyed-jobs.ts';
import { log } from '../../platform/log.ts';
import type { Uses } from '../services.ts';
import { findRepairs, type Needs as RepairNeeds } from './repairs.ts';

/** Mends what the records show to be broken. It keeps nothing of its own, so the next hub carries on. */
export function startRecovery(services: RepairNeeds & Uses<'workspaces'>): void {
  saveAfterOutages(services);
  const complain = (error: unknown, key = 'review') => log(`Recovery (${key}) failed`, error);
  services.state.changes.listen(runWhenDue(() => findRepairs(services), complain));
}

/** The save that follows a turn may have been lost with the link or the hub. */
function saveAfterOutages({ state, roster, environments, workspaces }: RepairNeeds & Uses<'workspaces'>): void {
  let linked = new Set<string>();
  state.changes.listen(() => {
    const before = linked;
    linked = new Set([...state.table('environments').keys()].filter((name) => environments.status(name) === 'running'));
    for (const { id, environment } of state.table('hierarchies').values()) {
      if (before.has(environment) || !linked.has(environment) || state.get('workspaces', id)?.kind !== 'clone')
        continue;
      // A spawn that is being taken back must leave no branch on the host.
      if (!roster.members(id).some(({ ready }) => ready)) continue;
      workspaces.save(id).catch((error) => log(`Saving ${id} failed`, error));
    }
  });
}
