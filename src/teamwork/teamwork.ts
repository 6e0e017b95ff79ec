import type { Services } from '../hierarchy/services.ts';
import { Lookout } from './lookout.ts';
import { MergeQueue } from './merge-queue.ts';
import { Runs } from './runs.ts';

export type Teamwork = Awaited<ReturnType<typeof createTeamwork>>;

/** The parts of a hub that let instances work side by side: merges, early warnings and runs of tasks. */
export async function createTeamwork(services: Services) {
  const { state, roster } = services;
  // An earlier hub's helpers whom no run or call will come back for are ordinary children from now on.
  await state.change((draft) => {
    const isClaimed = (id: string) =>
      state.all('runs').some(({ tasks }) => tasks.some((task) => task.instanceId === id));
    for (const { id, errand } of roster.all())
      if (errand && !isClaimed(id)) draft.patch('instances', id, { errand: undefined });
  });

  const merges = new MergeQueue(services);
  const lookout = new Lookout(services);
  const runs = new Runs(services, merges);
  services.workListeners.add((instanceId, paths) => lookout.notice(instanceId, paths));
  state.changes.listen(() => runs.review());
  return { merges, lookout, runs };
}
