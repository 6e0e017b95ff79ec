import type { Environments } from '../../environment/environments.ts';
import { finishAll } from '../../platform/async/finish-all.ts';
import { toFailure } from '../../platform/failure.ts';
import type { HierarchyRecord, InstanceRecord } from '../../state/store/records.ts';
import type { Draft } from '../../state/store/state.ts';
import type { Uses } from '../services.ts';
import { isHeld } from './wanted.ts';

type Needs = Uses<'state' | 'environments' | 'roster' | 'locks'>;

/** After this long without an answer the link is put to the test, and not left to its heartbeat. */
const DOUBT_MS = 1500;
const SLOW_STORE_MS = 300;
const HELD_CALLS_MS = 15_000;

/** Whether a process of it may be running that is not wanted. */
export function needsHalt({ state, roster }: Pick<Needs, 'state' | 'roster'>, hierarchy: HierarchyRecord): boolean {
  if (hierarchy.halting) return true;
  return isHeld(state, hierarchy) && roster.members(hierarchy.id).some(({ agent }) => agent.activity !== 'dead');
}

/**
 * Ends the processes of a hierarchy that is held, and resolves when they are gone. It waits for no turn, only for an
 * earlier halt. So once it has resolved, no halt that is still on its way can hit what is launched next.
 */
export function haltIfHeld(services: Needs, hierarchyId: string): Promise<void> {
  const { state, roster, environments, locks } = services;
  return locks.run(`halt ${hierarchyId}`, async () => {
    const hierarchy = state.get('hierarchies', hierarchyId);
    if (!hierarchy || !needsHalt(services, hierarchy)) return;
    const isOff = () => ['stopped', 'missing'].includes(environments.status(hierarchy.environment));
    const unwanted = () => {
      const now = state.get('hierarchies', hierarchyId);
      return now && isHeld(state, now) ? roster.members(hierarchyId).map(({ id }) => id) : [];
    };
    const halted = await haltInstances(environments, hierarchy.environment, unwanted).catch((error) =>
      isOff() ? undefined : Promise.reject(error),
    );
    await state.insist((draft) => {
      const now = draft.get('hierarchies', hierarchyId);
      for (const id of halted ?? []) noteHalted(draft, id);
      // A newer word has a halt of its own coming.
      if (!now?.halting || now.halting !== hierarchy.halting) return;
      const wasFoundOff = !halted && !draft.get('environments', now.environment)?.stopped;
      const emergency = now.emergency && wasFoundOff ? { ...now.emergency, wasUp: false } : now.emergency;
      draft.patch('hierarchies', hierarchyId, { halting: undefined, emergency });
    });
  });
}

/** Ends the processes of those that `select` names once the link is there, and resolves with their ids. */
export async function haltInstances(environments: Environments, environment: string, select: () => string[]) {
  const attempt = async () => {
    const relay = await environments.relay(environment);
    const ids = select();
    await finishAll(ids.map((instanceId) => relay.call('halt', { instanceId })));
    return ids;
  };
  const doubt = setTimeout(() => environments.checkLink(environment).catch(() => {}), DOUBT_MS);
  const wasLinked = environments.status(environment) === 'running';
  try {
    return await attempt();
  } catch (error) {
    if (!wasLinked || toFailure(error).code !== 'unreachable') throw error;
    return await attempt();
  } finally {
    clearTimeout(doubt);
  }
}

/**
 * Waits for the change that records a stop. If the store is slow, the processes are ended without it: nothing can be
 * launched meanwhile, since a launch has a change of its own to store first.
 */
export function whileStoring<T>({ roster, environments }: Needs, select: () => InstanceRecord[], storing: Promise<T>) {
  const haltNow = () => {
    for (const instance of select())
      haltInstances(environments, roster.hierarchyOf(instance).environment, () => [instance.id]).catch(() => {});
  };
  const timer = setTimeout(haltNow, SLOW_STORE_MS);
  return storing.finally(() => clearTimeout(timer));
}

/** In the change that holds a hierarchy. Until the halt is confirmed, nobody is told that it is paused. */
export function askForHalt(draft: Draft, hierarchyId: string): void {
  draft.patch('hierarchies', hierarchyId, { halting: draft.next('halt') });
}

/** The relay reports the same, unless it has never run this instance. */
export function noteHalted(draft: Draft, instanceId: string): void {
  const agent = draft.get('instances', instanceId)?.agent;
  if (!agent || agent.activity === 'dead') return;
  const { news, lastMessage, cuts } = agent;
  const dead = { activity: 'dead', ending: 'stopped', reason: 'It was stopped.', background: false } as const;
  draft.patch('instances', instanceId, { agent: { ...dead, news, lastMessage, cuts } });
}

/**
 * What instances asked while the hub was away comes up a new link at once, and any answer would start a request to the
 * model. So it waits until those that are to be halted there are gone.
 */
export async function afterHalts({ state }: Uses<'state'>, environment: string, signal: AbortSignal): Promise<void> {
  const isClear = () => !state.all('hierarchies').some((each) => each.halting && each.environment === environment);
  if (!isClear()) await state.changes.until(isClear, { timeoutMs: HELD_CALLS_MS, signal });
}
