const RETRY_MS = 5000;
/** A timer stands still while the host sleeps, so a far moment is approached in steps, by the wall clock. */
const LONGEST_STEP_MS = 30_000;

/** Runs `review` when asked, one run at a time, and again at the moment that it resolves with, if any. */
export function reconciler(review: () => Promise<number | undefined>, onError: (error: unknown) => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let isRunning = false;
  let isWanted = false;
  const run = async () => {
    let next: number | undefined;
    while (isWanted) {
      isWanted = false;
      next = await review().catch((error) => {
        onError(error);
        return Date.now() + RETRY_MS;
      });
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
