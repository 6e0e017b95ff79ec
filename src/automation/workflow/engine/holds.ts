import { isHeld, lastEmergencyStop, standingEmergencyStop } from '../../../hierarchy/lifecycle/wanted.ts';
import { toFailure } from '../../../platform/failure.ts';
import type { CallOperation, Run } from './run.ts';
import { Interrupted, StepFailure } from './step-endings.ts';

// How a run stands still under a pause or the emergency stop, and goes on afterwards.

/** What a step fails with when its hierarchy is stopped under it. */
const CUT_SHORT = ['wrong_state', 'cancelled', 'unreachable'];

/** Resolves at once unless the emergency stop holds the run. Resuming the hierarchy that it works in frees it too. */
export async function awaitEmergencyStop(run: Run): Promise<void> {
  if (!isUnderEmergencyStop(run)) return;
  run.memory.set('wakes', undefined);
  run.journal.logNow('warn', 'The emergency stop holds the run. It goes on after `tmux-claude resume --all`.');
  await run.services.state.changes.until(() => !isUnderEmergencyStop(run), { signal: run.signal });
}

/** No step of a run that the emergency stop holds can call anything, and a start that it has refused is repeated. */
export function heedingEmergencyStop(run: () => Run, call: CallOperation): CallOperation {
  return async (name, input, options) => {
    const { journal, services } = run();
    for (;;) {
      if (!journal.record.ending) await awaitEmergencyStop(run());
      const before = lastEmergencyStop(services.state)?.at;
      try {
        return await call(name, input, options);
      } catch (error) {
        if (lastEmergencyStop(services.state)?.at === before || !CUT_SHORT.includes(toFailure(error).code)) throw error;
      }
    }
  };
}

/** Runs `work`. If it fails because the run's hierarchy was held meanwhile, resolves with undefined. */
export async function unlessHeld<T>(run: Run, work: () => Promise<T>): Promise<{ result: T } | undefined> {
  const { state } = run.services;
  let wasHeld = false;
  const look = () => {
    const hierarchy = state.get('hierarchies', hierarchyIdOf(run) ?? '');
    wasHeld ||= hierarchy !== undefined && isHeld(state, hierarchy);
  };
  look();
  const stopLooking = state.changes.listen(look);
  try {
    return { result: await work() };
  } catch (error) {
    // A failure that a step within it has on record would only come again.
    const isFinal = error instanceof StepFailure || error instanceof Interrupted || run.signal.aborted;
    if (!wasHeld || isFinal || !CUT_SHORT.includes(toFailure(error).code)) throw error;
    return undefined;
  } finally {
    stopLooking();
  }
}

function isUnderEmergencyStop(run: Run): boolean {
  const stop = standingEmergencyStop(run.services.state);
  if (!stop) return false;
  return stop.runs.includes(run.id) && !stop.resumed.includes(hierarchyIdOf(run) ?? '');
}

function hierarchyIdOf({ services, options, journal }: Run): string | undefined {
  return services.roster.find(options.bound ?? journal.record.roots[0] ?? '')?.hierarchyId;
}
