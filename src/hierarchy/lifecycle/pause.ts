import { toFailure } from '../../platform/failure.ts';
import { recordEvent } from '../../state/store/history.ts';
import type { HierarchyRecord, InstanceRecord } from '../../state/store/records.ts';
import { delegationsIn } from '../delegation.ts';
import type { Uses } from '../services.ts';
import { refuseIfPaused } from './refuse-if-paused.ts';
import { reviveAll } from './restart.ts';

type Needs = Uses<'state' | 'environments' | 'workspaces' | 'roster' | 'parentReporter' | 'lifecycle' | 'locks'>;

export type Pauser = NonNullable<HierarchyRecord['paused']>['by'];

export const BY_OPERATOR = 'The operator paused it.';

export interface Paused {
  environmentStopped: boolean;
  notices: string[];
}

/** Ends the hierarchy's processes, saves its work, and stops its environment if nothing else runs there. */
export async function pauseHierarchy(services: Needs, hierarchyId: string, by: Pauser, why: string, hold = false) {
  const { state, roster } = services;
  await state.change((draft) => {
    const hierarchy = roster.hierarchy(hierarchyId);
    const { paused: earlier } = hierarchy;
    const at = new Date().toISOString();
    // Only a stricter pause replaces another. Any renews it, so that a resumption already under way does not end it.
    const stands = earlier && (earlier.by === 'budget' || (earlier.by === by && (earlier.hold || !hold)));
    const paused = { ...(stands ? earlier : { by, reason: why }), hold: hold || Boolean(earlier?.hold), at };
    draft.put('hierarchies', hierarchyId, { ...hierarchy, paused });
    if (stands) return;
    const { environment } = hierarchy;
    const text = `${hierarchyId} is paused. ${why}`;
    recordEvent(draft, { type: 'hierarchy.paused', text, environment, hierarchyId, data: { by } });
  });
  return carryOutPause(services, hierarchyId);
}

/** The pause is on record first, so one that a lost link or hub cuts short is carried out later. */
export function carryOutPause(services: Needs, hierarchyId: string): Promise<Paused> {
  const { state, roster, environments, workspaces, locks } = services;
  return locks.run(hierarchyId, async () => {
    const isComplete = () => roster.members(hierarchyId).every(({ ready }) => ready);
    // A spawn can take many minutes, during which the others must not work on. What fails here is tried again below.
    if (!isComplete() && roster.hierarchy(hierarchyId).paused) await haltReady(services, hierarchyId).catch(() => {});
    await state.changes.until(isComplete);
    const { environment, paused } = roster.hierarchy(hierarchyId);
    const status = environments.status(environment);
    if (!paused || status !== 'running') {
      const later = `${environment} does not answer. The instances are stopped as soon as it does.`;
      return { environmentStopped: status === 'stopped', notices: paused && status === 'unreachable' ? [later] : [] };
    }
    await haltReady(services, hierarchyId);
    const notices = await workspaces
      .save(hierarchyId)
      .catch((error) => [`The work of ${hierarchyId} stays in ${environment} only. ${toFailure(error).message}`]);
    return inTurnOf(services, environment, async () => {
      if (!environments.capabilities(environment).isDisposable) return { environmentStopped: false, notices };
      const attended = state.all('hierarchies').filter((other) => other.environment === environment && !other.paused);
      const others = [...attended, ...delegationsIn(state, environment)];
      if (others.length === 0) await environments.stop(environment);
      else notices.push(`${environment} keeps running for ${others.map(({ id }) => id).join(', ')}.`);
      return { environmentStopped: others.length === 0, notices };
    });
  });
}

/** Starts the environment if it is stopped, and resolves with the instances that came back. */
export function resumeHierarchy(services: Needs, hierarchyId: string): Promise<string[]> {
  const { state, roster, environments, locks } = services;
  const pausedAt = state.get('hierarchies', hierarchyId)?.paused?.at;
  // Waiting for its turn and starting a VM take minutes. A pause that comes meanwhile is the later word.
  const refuseIfPausedAnew = () => {
    const hierarchy = roster.hierarchy(hierarchyId);
    if (hierarchy.paused?.at !== pausedAt) refuseIfPaused(hierarchy);
  };
  return locks.run(hierarchyId, () => {
    const { environment } = roster.hierarchy(hierarchyId);
    const bringUp = async () => {
      refuseIfPausedAnew();
      if (environments.status(environment) === 'stopped') await environments.start(environment);
      await environments.relay(environment);
      await state.change((draft) => {
        refuseIfPausedAnew();
        const { paused, ...hierarchy } = roster.hierarchy(hierarchyId);
        if (!paused) return;
        draft.put('hierarchies', hierarchyId, hierarchy);
        recordEvent(draft, { type: 'hierarchy.resumed', text: `${hierarchyId} is resumed.`, environment, hierarchyId });
      });
    };
    return reviveAll(services, environment, () => inTurnOf(services, environment, bringUp), hierarchyId);
  });
}

/** Resumes the instance's hierarchy if a message may end its pause. A hold, a budget's pause and an `env stop` with no pause stay. */
export async function wake(services: Needs, instance: InstanceRecord): Promise<void> {
  const { roster, environments } = services;
  const { id, paused, environment } = roster.hierarchyOf(instance);
  const stoppedByItself = environments.status(environment) === 'stopped' && !environments.get(environment).stopped;
  if (paused ? paused.by === 'operator' && !paused.hold : stoppedByItself) await resumeHierarchy(services, id);
}

async function haltReady({ roster }: Needs, hierarchyId: string): Promise<void> {
  const halt = async (member: InstanceRecord) => (await roster.relayOf(member)).call('halt', { instanceId: member.id });
  await Promise.all(
    roster
      .members(hierarchyId)
      .filter(({ ready }) => ready)
      .map(halt),
  );
}

/** So that one hierarchy's pause does not stop the environment under another's resumption. */
function inTurnOf<T>({ locks }: Needs, environment: string, work: () => Promise<T>): Promise<T> {
  return locks.run(`environment ${environment}`, work);
}
