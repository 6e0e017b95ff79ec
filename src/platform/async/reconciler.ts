import { pauseAfter } from './retry.ts';

/** A timer stands still while the host sleeps, so a far moment is approached in steps, by the wall clock. */
const LONGEST_STEP_MS = 30_000;

/** Runs `review` when asked, one run at a time, and again at the moment that it resolves with, if any. */
export function reconciler(review: () => Promise<number | undefined>, onError: (error: unknown) => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let isRunning = false;
  let isWanted = false;
  let failures = 0;
  const run = async () => {
    let next: number | undefined;
    while (isWanted) {
      isWanted = false;
      try {
        next = await review();
        failures = 0;
      } catch (error) {
        onError(error);
        next = Date.now() + pauseAfter(++failures);
      }
    }
    isRunning = false;
    clearTimeout(timer);
    if (next !== undefined && next < Infinity)
      timer = setTimeout(ask, Math.max(0, Math.min(next - Date.now(), LONGEST_STEP_MS))).unref();
  };
  const ask = () => {
    isWanted = true;
    if (!isRunning) queueMicrotask(run);
    isRunning = true;
  };
  return ask;
}
