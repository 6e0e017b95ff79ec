import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isOpen } from '../../../automation/schedule/describe.ts';
import { deputyFolders } from '../../../hierarchy/delegation.ts';
import type { Uses } from '../../../hierarchy/services.ts';
import { log } from '../../../platform/log.ts';

type Needs = Uses<'state' | 'environments' | 'roster'>;

const TOUCH_MS = 2000;
/** About an hour of a webhook that does not answer. */
const AWAITED_TRIES = 20;

/** Whether more will happen in a hierarchy with nobody asking for it: it works, or it waits for a time to come. */
export function isBusy({ state, roster, environments }: Needs, hierarchyId: string): boolean {
  const hierarchy = state.get('hierarchies', hierarchyId);
  if (!hierarchy || hierarchy.emergency || environments.status(hierarchy.environment) === 'stopped') return false;
  const members = roster.members(hierarchyId);
  const isTarget = (to: string | undefined) => !to || members.some(({ id }) => id === to);
  return (
    members.some(
      (member) => roster.standing(member) === 'working' || ['busy', 'limited'].includes(roster.activity(member)),
    ) ||
    state.all('schedules').some((schedule) => isOpen(schedule) && isTarget(schedule.action.to)) ||
    state.all('workflowRuns').some(({ status }) => status === 'running')
  );
}

/** A VM's idle timer reads the time of this file: see setup-scripts/vm/idle-stop.sh. */
export function activeFile(folder: string): string {
  return join(folder, 'active');
}

/** Whether the deputy before this one had nothing left to do. */
export function wasAtRest(folder: string): boolean {
  return existsSync(restFile(folder));
}

export function holdOffIdleStop(services: Needs, folder: string): void {
  const { state } = services;
  let timer: NodeJS.Timeout | undefined;
  let wasBusy: boolean | undefined;
  const look = () => {
    const isNotifying = state.all('notifications').some(({ tries }) => tries < AWAITED_TRIES);
    const busy = isNotifying || [...state.table('hierarchies').keys()].some((id) => isBusy(services, id));
    try {
      if (busy || wasBusy) writeFileSync(activeFile(folder), new Date().toISOString());
      if (busy && !wasBusy) rmSync(restFile(folder), { force: true });
      if (!busy && wasBusy !== false) writeFileSync(restFile(folder), '');
    } catch (error) {
      log(`Marking the machine as active failed: ${error}`);
    }
    wasBusy = busy;
    timer = busy ? setTimeout(look, TOUCH_MS) : undefined;
  };
  state.changes.listen(() => timer ?? look());
  look();
}

function restFile(folder: string): string {
  return join(deputyFolders(folder).home, 'at-rest');
}
