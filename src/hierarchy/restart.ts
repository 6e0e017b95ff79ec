import { Failure } from '../contract/failure.ts';
import type { InstanceRecord } from '../store/records.ts';
import { launch } from './launch.ts';
import type { Services } from './services.ts';

/** Resumes the instance's own conversation in a new process. Resolves false if it runs and `force` is not set. */
export function restart(services: Services, { id, hierarchyId }: InstanceRecord, force: boolean): Promise<boolean> {
  const { roster, upheavals } = services;
  return upheavals.run(hierarchyId, () => relaunch(services, roster.get(id), force));
}

/** After an environment has started: all of its instances come back, side by side. Resolves with those that did. */
export async function reviveAll(
  services: Services,
  environment: string,
  bringUp: () => Promise<void>,
): Promise<string[]> {
  const { roster } = services;
  const ids = roster.inEnvironment(environment).flatMap(({ id, ready }) => (ready ? id : []));
  return roster.inTransition(ids, async () => {
    await bringUp();
    const results = await Promise.allSettled(ids.map((id) => relaunch(services, roster.get(id), false)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return ids.filter((_id, index) => results[index]?.status === 'fulfilled' && results[index].value);
  });
}

async function relaunch(services: Services, instance: InstanceRecord, force: boolean): Promise<boolean> {
  const { roster, state, reporter } = services;
  const { id, ready } = instance;
  if (!ready) throw new Failure('wrong_state', `${id} is still being spawned.`, 'Wait for that to end.');
  await roster.relayOf(instance);
  if (roster.get(id).agent.activity !== 'dead' && !force) return false;
  await roster.inTransition([id], async () => {
    await launch(services, id);
    // Its death is no longer news, and "settled" would pass a turn that was cut off for one that ended.
    if (roster.get(id).agent.lastMessage === undefined)
      await state.change((draft) => reporter.markTold(draft, [roster.get(id)]));
  });
  return true;
}
