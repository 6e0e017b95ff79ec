import { toFailure } from '../../platform/failure.ts';
import type { Uses } from '../services.ts';
import { findRepairs, type Repair } from './repairs.ts';

type Needs = Uses<
  | 'log'
  | 'state'
  | 'environments'
  | 'network'
  | 'projects'
  | 'workspaces'
  | 'credentials'
  | 'roster'
  | 'messageQueue'
  | 'parentReporter'
  | 'locks'
>;

const RETRY_MS = 1000;
/** A timer stands still while the host sleeps, so a distant time is approached in steps. */
const LONGEST_TIMER_MS = 30_000;

/** Mends what the records show to be broken. It keeps nothing of its own, so the next hub carries on. */
export function startRecovery(services: Needs): void {
  const { state, log } = services;
  saveAfterOutages(services);

  const running = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  const take = ({ key, run }: Repair) => {
    running.add(key);
    const again = () => {
      running.delete(key);
      review();
    };
    run().then(again, (error) => {
      log(`Recovery (${key}) failed: ${toFailure(error).message}`);
      setTimeout(again, RETRY_MS);
    });
  };
  const review = () => {
    clearTimeout(timer);
    const now = Date.now();
    let next = Infinity;
    for (const repair of findRepairs(services)) {
      if (running.has(repair.key)) continue;
      if (repair.at <= now) take(repair);
      else next = Math.min(next, repair.at);
    }
    if (next < Infinity) timer = setTimeout(review, Math.min(next - now, LONGEST_TIMER_MS));
  };
  state.changes.listen(review);
}

/** The save that follows a turn may have been lost with the link or the hub. */
function saveAfterOutages({ state, roster, environments, workspaces, log }: Needs): void {
  let linked = new Set<string>();
  state.changes.listen(() => {
    const before = linked;
    linked = new Set([...state.table('environments').keys()].filter((name) => environments.status(name) === 'running'));
    for (const { id, environment } of state.table('hierarchies').values()) {
      if (before.has(environment) || !linked.has(environment) || state.get('workspaces', id)?.kind !== 'clone')
        continue;
      // A spawn that is being taken back must leave no branch on the host.
      if (!roster.members(id).some(({ ready }) => ready)) continue;
      workspaces.save(id).catch((error) => log(`Saving ${id} failed: ${toFailure(error).message}`));
    }
  });
}
