import { Failure } from '../../platform/failure.ts';
import type { Draft, State } from '../../state/store/state.ts';

const COUNTER = 'emergencyStops';

export function countEmergencyStop(draft: Draft): void {
  draft.next(COUNTER);
}

/** A spawn can wait minutes for its image, with no hierarchy to pause yet. The check throws if a stop came meanwhile. */
export function watchForEmergencyStop(state: State): (draft: Draft) => void {
  const before = state.get('counters', COUNTER);
  return (draft) => {
    if (draft.get('counters', COUNTER) !== before)
      throw new Failure('wrong_state', 'An emergency stop came while this hierarchy was starting.', 'Start it again.');
  };
}
