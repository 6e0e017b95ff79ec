import { setTimeout } from 'node:timers/promises';
import { Failure } from '../../../platform/failure.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;

/**
 * The cloud announces nothing, so this looks until `check` is truthy, at a pace that suits a remote API, and through
 * lapses of the network. Undefined at the deadline, unless the last look failed.
 */
export async function pollCloud<T>(
  check: () => Promise<T | undefined | false>,
  timeoutMs: number,
): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    const isLast = performance.now() >= deadline;
    const found = await check().catch((error: unknown) => {
      if (isLast || !(error instanceof Failure) || error.code !== 'unreachable') throw error;
    });
    if (found) return found;
    if (isLast) return undefined;
    await setTimeout(pause);
  }
}
