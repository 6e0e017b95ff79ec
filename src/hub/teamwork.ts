import { Runs } from '../automation/tasks/runs.ts';
import { ConflictWatcher } from '../hierarchy/merging/conflict-watcher.ts';
import { MergeQueue } from '../hierarchy/merging/merge-queue.ts';
import { dismiss } from '../hierarchy/merging/resolve.ts';
import type { Services } from './services.ts';

export type Teamwork = ReturnType<typeof createTeamwork>;

/** The parts of a hub that let instances work side by side: merges, early warnings and runs of tasks. */
export function createTeamwork(services: Services) {
  const { state, roster } = services;
  // The calls that an earlier hub's resolvers served are gone, and are made again if they are still wanted.
  for (const { id, errand, ready } of roster.all())
    if (errand === 'resolve' && ready) void dismiss(services, id, false);

  const merges = new MergeQueue(services);
  const runs = new Runs(services, merges);
  const conflictWatcher = new ConflictWatcher(services, runs);
  services.workListeners.add((instanceId, paths) => conflictWatcher.notice(instanceId, paths));
  state.changes.listen(() => runs.review());
  return { merges, conflictWatcher, runs };
}
