import { Changes } from './changes.ts';

/** The pause after a failure starts at `firstMs`, and doubles with each further one up to `longestMs`. */
export interface BackOff {
  firstMs: number;
  longestMs: number;
}

export interface RetryOptions {
  backOff?: BackOff;
  /** Ends the tries, with its reason. */
  signal?: AbortSignal;
  /** Hears of each failure before the pause. If it throws, that ends the tries. */
  onFailure?(error: unknown, failures: number): unknown;
}

/** For causes outside the program, such as a full disk or a lost link. */
const USUAL: BackOff = { firstMs: 1000, longestMs: 10_000 };

/** `failures` counts those in a row, from 1. */
export function pauseAfter(failures: number, { firstMs, longestMs } = USUAL): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs);
}

/** Calls `attempt` until it succeeds. */
export async function retry<T>(attempt: () => Promise<T>, { backOff, signal, onFailure }: RetryOptions = {}) {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      await onFailure?.(error, failures);
      await new Changes().until(() => false, { timeoutMs: pauseAfter(failures, backOff), signal });
    }
  }
}
