import { log } from '../../platform/log.ts';
import { recordEvent } from '../../state/store/history.ts';
import { delegationsIn } from '../delegation.ts';
import type { Uses } from '../services.ts';

/** Starts an environment that nobody meant to stop, if a hierarchy needs it. Resolves with whether it runs again. */
export async function startIfKilled(
  services: Uses<'state' | 'environments' | 'roster'>,
  name: string,
): Promise<boolean> {
  const { state, roster, environments } = services;
  const { address, stopped } = environments.get(name);
  const instances = roster.inEnvironment(name);
  const needsIt =
    delegationsIn(state, name).some(({ isBusy, emergency, pauseOwed }) => isBusy && !emergency && !pauseOwed) ||
    instances.some((instance) => {
      const { restarts } = roster.hierarchyOf(instance);
      const { activity, background, mendsItself } = instance.agent;
      const hasWork = activity === 'busy' || background || mendsItself || roster.messages(instance.id).length > 0;
      // One that costs money is not started just to idle.
      return !roster.isHeld(instance) && restarts && (!environments.capabilities(name).costsMoney || hasWork);
    });
  const provider = await environments.provider(name);
  if (stopped || !needsIt || !(await provider.wasKilled?.(address))) return false;
  try {
    await provider.start(address);
  } catch (error) {
    log(`Starting ${name} again failed`, error);
    return false;
  }
  const text = `The environment ${name} was killed, and has been started again.`;
  await state.change((draft) => recordEvent(draft, { type: 'environment.restarted', text, environment: name }));
  return true;
}
