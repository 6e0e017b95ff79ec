import { toFailure } from '../../platform/failure.ts';
import type { Home } from '../../state/settings/home.ts';
import { stopRequestFile } from '../../state/store/stop-request.ts';

/** Leaves word of an emergency stop for whichever hub comes next, and then asks for it by `call`. */
export async function requestStop<T>(home: Home, call: () => Promise<T>): Promise<T> {
  const file = stopRequestFile(home);
  const wasAskedBefore = ifPossible(() => file.read()) !== undefined;
  ifPossible(() => file.write({ at: new Date().toISOString() }));
  try {
    return await call();
  } catch (error) {
    const isRefused = ['invalid_argument', 'forbidden'].includes(toFailure(error).code);
    if (isRefused && !wasAskedBefore) ifPossible(() => file.remove());
    throw error;
  }
}

/** A full disk must not keep the call from being made. */
function ifPossible<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
