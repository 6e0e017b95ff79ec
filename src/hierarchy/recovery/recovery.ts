import { KeyedJobs } from '../../platform/async/keyed-jobs.ts';
import { reconciler } from '../../platform/async/reconciler.ts';
import { log } from '../../platform/log.ts';
import type { Uses } from '../services.ts';
import { findRepairs } from './repairs.ts';

type Needs = Uses<
  'state' | 'environments' | 'workspaces' | 'roster' | 'messageQueue' | 'parentReporter' | 'lifecycle' | 'locks'
>;

/** Mends what the records show to be broken. It keeps nothing of its own, so the next hub carries on. */
export function startRecovery(services: Needs): void {
  const { state } = services;
  saveAfterOutages(services);

  const complain = (error: unknown, key = 'review') => log(`Recovery (${key}) failed`, error);
  const running = new KeyedJobs(() => review(), complain);
  const review = reconciler(async () => {
    const now = Date.now();
    let next = Infinity;
    for (const { key, at, run } of findRepairs(services)) {
      if (at <= now) running.start(key, run);
      else next = Math.min(next, at);
    }
    return next;
  }, complain);
  state.changes.listen(review);
}

/** The save that follows a turn may have been lost with the link or the hub. */
function saveAfterOutages({ state, roster, environments, workspaces }: Needs): void {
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
