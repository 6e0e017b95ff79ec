import { toFailure } from '../../platform/failure.ts';
import { shorten } from '../../platform/shorten.ts';
import type { InstanceRecord } from '../../state/store/records.ts';
import { relaunch } from '../lifecycle/restart.ts';
import type { Uses } from '../services.ts';
import { recordRecovery } from './notes.ts';
import { resumesInARow } from './rules.ts';

type Needs = Uses<'state' | 'roster' | 'parentReporter' | 'lifecycle'>;

/** These say nothing about the instance, and so use up no try. */
const OUTSIDE_CAUSES = ['unreachable', 'cancelled', 'disk_full', 'hub_unavailable', 'engine_unavailable'];
const KEPT_CHARACTERS = 1000;

/** Launches a dead instance again, or leaves it dead for its parent to hear of once its tries are used up. */
export async function resumeOrGiveUp(services: Needs, instance: InstanceRecord): Promise<void> {
  const { state, roster } = services;
  const { id } = instance;
  const tries = resumesInARow(instance, Date.now());
  if (tries >= (roster.hierarchyOf(instance).restarts ?? 0)) return giveUp(services, instance, tries);

  await roster.inTransition([id], async () => {
    const failure = await relaunch(services, id).then(() => undefined, toFailure);
    if (failure && OUTSIDE_CAUSES.includes(failure.code)) throw failure;
    await state.change((draft) => {
      const error = failure && shorten(failure.message, KEPT_CHARACTERS);
      draft.patch('instances', id, { resumes: { count: tries + 1, at: Date.now(), error } });
      if (!failure) recordRecovery(draft, instance, 'resumed', `${id} is back in its own conversation.`);
    });
  });
}

async function giveUp({ state, roster }: Needs, instance: InstanceRecord, count: number): Promise<void> {
  const { id, resumes } = instance;
  if (instance.agent.activity !== 'dead') await (await roster.relayOf(instance)).call('halt', { instanceId: id });
  const givenUp = [
    `It was resumed ${count === 1 ? 'once' : `${count} times in a row`} without finishing a turn, and is left dead.`,
    resumes?.error && `Its last start failed: ${resumes.error}`,
  ]
    .filter(Boolean)
    .join(' ');
  await state.change((draft) => {
    const { agent, told } = roster.get(id);
    // A failed start is no news by itself.
    draft.patch('instances', id, { resumes: { count, at: Date.now(), givenUp }, told: Math.min(told, agent.news - 1) });
    recordRecovery(draft, instance, 'abandoned', `${id} keeps crashing. ${givenUp}`, { count });
  });
}
