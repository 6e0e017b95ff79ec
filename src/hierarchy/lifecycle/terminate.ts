import { log } from '../../platform/log.ts';
import type { InstanceRecord, Place } from '../../state/store/records.ts';
import type { Uses } from '../services.ts';
import { dropRecords } from './removal.ts';
import { savingSteps } from './saving-steps.ts';

type Needs = Uses<'state' | 'environments' | 'projects' | 'workspaces' | 'credentials' | 'roster' | 'locks'>;

export interface Terminated {
  terminated: string[];
  notices: string[];
}

/**
 * Ends the instances that `select` names, all of one hierarchy, and removes their workspaces once the host has
 * everything in them. `select` runs when it is this call's turn.
 */
export function terminate(services: Needs, hierarchyId: string, select: () => InstanceRecord[], force: boolean) {
  const { state, roster, locks } = services;
  return locks.run(hierarchyId, async (): Promise<Terminated> => {
    // A spawn under way either succeeds or takes itself back.
    const instances = (await state.changes.until(() => select().every(({ ready }) => ready) && select())) ?? [];
    const ids = instances.map(({ id }) => id);
    if (ids.length === 0) return { terminated: [], notices: [] };
    // A stopped environment is started only for the saving, and nobody in it is to be resumed meanwhile.
    const { environment } = roster.hierarchyOf(instances[0] as InstanceRecord);
    const isStopped = services.environments.status(environment) === 'stopped';
    const held = isStopped ? roster.inEnvironment(environment).map(({ id }) => id) : ids;
    return { terminated: ids, notices: await roster.inTransition(held, () => end(services, instances, force)) };
  });
}

async function end(services: Needs, instances: InstanceRecord[], force: boolean): Promise<string[]> {
  const { roster, workspaces, environments } = services;
  const { id: hierarchyId, environment } = roster.hierarchyOf(instances[0] as InstanceRecord);
  const ids = instances.map(({ id }) => id);
  const places = vacated(instances, roster.members(hierarchyId));
  const { notices, orRefuse } = savingSteps(force);
  const onEach = async (method: 'halt' | 'forget') => {
    const relay = await environments.relay(environment);
    await Promise.all(ids.map((instanceId) => relay.call(method, { instanceId })));
    return undefined;
  };
  const rescue = (final: boolean) => workspaces.use(hierarchyId, (workspace) => workspace.rescue(places, final));

  const wasStopped = environments.status(environment) === 'stopped';
  try {
    if (wasStopped) await orRefuse(() => environments.start(environment).then(() => undefined));
    // Tried first with the instances alive, so that a refusal leaves them running.
    await orRefuse(() => rescue(false));
    await orRefuse(() => onEach('halt'));
    await orRefuse(() => rescue(true));
    await orRefuse(() => onEach('forget'));
    await workspaces
      .use(hierarchyId, (workspace) => workspace.remove(places))
      .catch((error) => log(`Removing the worktrees of ${ids} failed`, error));

    for (const id of ids) {
      const unread = roster.messages(id).length;
      if (unread > 0) notices.add(`${id} had not read ${unread} of its messages.`);
    }
    await dropRecords(services, instances);
  } finally {
    if (wasStopped && services.state.get('environments', environment))
      await environments.stop(environment).catch(() => {});
  }
  return [...notices];
}

/** The places that nobody works in once `leaving` are gone. */
function vacated(leaving: InstanceRecord[], members: InstanceRecord[]): Place[] {
  const staying = members.filter(({ id }) => !leaving.some((instance) => instance.id === id));
  const places = new Map(leaving.flatMap(({ place }) => (place ? [[place.root, place]] : [])));
  return [...places.values()].filter(({ root }) => !staying.some(({ place }) => place?.root === root));
}
