import type { State } from '../../state/store/state.ts';
import { recordPlace } from './placement.ts';

/** Adds what records of an earlier release lack. A relay reports the conversations when it is replaced. */
export function fillInRecords(state: State): Promise<void> {
  return state.insist((draft) => {
    for (const { id, place, placement } of state.all('instances'))
      if (place && !placement) recordPlace(draft, id, place);
    for (const { name, stopped, keptOff } of state.all('environments')) {
      if (!stopped || keptOff !== undefined) continue;
      // A pause stops an environment only when all in it is paused.
      const inside = state.all('hierarchies').filter(({ environment }) => environment === name);
      draft.patch('environments', name, { keptOff: inside.length === 0 || inside.some(({ paused }) => !paused) });
    }
  });
}
