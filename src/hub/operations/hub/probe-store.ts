import { withDeadline } from '../../../platform/async/deadline.ts';
import { Failure } from '../../../platform/failure.ts';
import type { State } from '../../../state/store/state.ts';

const ANSWER_MS = 3000;

/** Fails unless the store takes a change now. Reads come from memory, and would show nothing. */
export function probeStore(state: State): Promise<void> {
  const cause = `${state.storeName} has not answered for ${ANSWER_MS / 1000} s.`;
  const late = new Failure('store_unusable', cause, 'Calls that change something fail until it does. Instances go on.');
  // There is no such record.
  return withDeadline({ timeoutMs: ANSWER_MS, late }, () => state.change((draft) => draft.remove('counters', 'probe')));
}
