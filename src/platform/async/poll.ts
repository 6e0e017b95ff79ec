import { setTimeout } from 'node:timers/promises';

const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 50;

/** For the few things that announce no change (a foreign process, a screen): looks until `check` is truthy. */
export async function poll<T>(
  check: () => Promise<T | undefined | false> | T | undefined | false,
  timeoutMs: number,
): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const found = await check();
    if (found) return found;
    if (performance.now() >= deadline) return undefined;
    await setTimeout(pause);
  }
}
