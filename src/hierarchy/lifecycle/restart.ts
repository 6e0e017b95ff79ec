import { finishAll } from '../../platform/async/finish-all.ts';
import { Failure } from '../../platform/failure.ts';
import type { InstanceRecord } from '../../state/store/records.ts';
import type { Uses } from '../services.ts';
import { haltIfHeld } from './halt.ts';
import { inTurnOf } from './stop-environment.ts';
import { refuseIfPaused } from './wanted.ts';

type Needs = Uses<'state' | 'environments' | 'roster' | 'parentReporter' | 'lifecycle' | 'locks' | 'underWay'>;

/** Resumes the instance's own conversation in a new process. Resolves false if it runs and `force` is not set. */
export function restart(services: Needs, { id, hierarchyId }: InstanceRecord, force: boolean): Promise<boolean> {
  const { roster, underWay } = services;
  return underWay.inTurn(hierarchyId, () => {
    refuseIfPaused(roster.hierarchyOf(roster.get(id)));
    return relaunchIfDead(services, roster.get(id), force);
  });
}

/**
 * After an environment has started: its instances, or those of one hierarchy, come back side by side. A paused
 * hierarchy stays so. Resolves with those that came back.
 */
export async function reviveAll(
  services: Needs,
  environment: string,
  bringUp: () => Promise<void>,
  hierarchyId?: string,
): Promise<string[]> {
  const { roster } = services;
  const instances = hierarchyId ? roster.members(hierarchyId) : roster.inEnvironment(environment);
  const ids = instances.flatMap(({ id, ready }) => (ready ? id : []));
  const revive = async (id: string) => {
    const isWanted = () => roster.find(id) && !roster.get(id).leaving && !roster.isHeld(roster.get(id));
    if (isWanted()) await haltIfHeld(services, roster.get(id).hierarchyId);
    return isWanted() && relaunchIfDead(services, roster.get(id), false);
  };
  return roster.inTransition(ids, async () => {
    await inTurnOf(services, environment, bringUp);
    const isBack = await finishAll(ids.map(revive));
    return ids.filter((_id, index) => isBack[index]);
  });
}

export function relaunch(
  services: Uses<'state' | 'roster' | 'parentReporter' | 'lifecycle'>,
  id: string,
): Promise<void> {
  const { roster, state, parentReporter } = services;
  return roster.inTransition([id], async () => {
    const { oldCredential, agent } = roster.get(id);
    const lastEnding = agent.news - Number(agent.activity === 'dead' && agent.ending !== 'stopped');
    await services.lifecycle.launch(id);
    // Its death is no longer news, and "settled" would pass a turn that was cut off for one that ended.
    await state.change((draft) => {
      const now = roster.get(id);
      if (now.agent.lastMessage === undefined || now.told >= lastEnding) parentReporter.markTold(draft, [now]);
      if (oldCredential && now.oldCredential === oldCredential)
        draft.patch('instances', id, { oldCredential: undefined });
    });
  });
}

async function relaunchIfDead(services: Needs, instance: InstanceRecord, force: boolean): Promise<boolean> {
  const { roster } = services;
  const { id, ready } = instance;
  if (!ready) throw new Failure('wrong_state', `${id} is still being spawned.`, 'Wait for that to end.');
  await roster.relayOf(instance);
  if (roster.get(id).agent.activity !== 'dead' && !force) return false;
  await relaunch(services, id);
  return true;
}
