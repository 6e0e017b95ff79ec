import { setTimeout } from 'node:timers/promises';
import { pauseAfter } from './retry.ts';

const BACK_OFF = { firstMs: 2, longestMs: 50 };

/** For the few things that announce no change (a foreign process, a screen): looks until `check` is truthy. */
export async function poll<T>(
  check: () => Promise<T | undefined | false> | T | undefined | false,
  timeoutMs: number,
  backOff = BACK_OFF,
): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (let looks = 1; ; looks++) {
    const found = await check();
    if (found) return found;
    if (performance.now() >= deadline) return undefined;
    await setTimeout(pauseAfter(looks, backOff));
  }
}
