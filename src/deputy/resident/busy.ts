import { writeFileSync } from 'node:fs';
import type { Services } from '../../hierarchy/services.ts';

const TOUCH_MS = 2000;
/** About an hour of a webhook that does not answer. */
const AWAITED_TRIES = 20;

/** Whether more will happen in a hierarchy with nobody asking for it: it works, or it waits for a time to come. */
export function isBusy({ state, roster, environments }: Services, hierarchyId: string): boolean {
  const hierarchy = state.get('hierarchies', hierarchyId);
  if (!hierarchy || environments.reach(hierarchy.environment) === 'stopped') return false;
  return roster
    .members(hierarchyId)
    .some((member) => roster.standing(member) === 'working' || roster.activity(member) === 'limited');
}

/** A VM's idle timer reads the time of this file: see setup-scripts/vm/idle-stop.sh. */
export function holdOffIdleStop(services: Services, file: string): void {
  const { state, log } = services;
  let timer: NodeJS.Timeout | undefined;
  let wasBusy = false;
  const look = () => {
    const isNotifying = state.all('notifications').some(({ tries }) => tries < AWAITED_TRIES);
    const busy = isNotifying || [...state.table('hierarchies').keys()].some((id) => isBusy(services, id));
    try {
      if (busy || wasBusy) writeFileSync(file, new Date().toISOString());
    } catch (error) {
      log(`Marking the machine as active failed: ${error}`);
    }
    wasBusy = busy;
    timer = busy ? setTimeout(look, TOUCH_MS) : undefined;
  };
  state.changes.listen(() => timer ?? look());
  look();
}
