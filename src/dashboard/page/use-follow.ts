import { useEffect, useState } from 'preact/hooks';
import { toFailure } from '../../contract/failure.ts';
import { Cell, useCell } from './cell.ts';

export const POLL_SECONDS = 60;
const RETRY_MS = 1000;

const isVisible = new Cell(!document.hidden);
document.addEventListener('visibilitychange', () => isVisible.set(!document.hidden));

/**
 * Runs a long poll again and again while the page can be seen, and returns why it fails, if it does.
 * The next step starts when the last is done, so a slow page asks for less and nothing queues.
 */
export function useFollow(step: ((signal: AbortSignal) => Promise<void>) | undefined): string | undefined {
  const [problem, setProblem] = useState<string>();
  const isSeen = useCell(isVisible);
  useEffect(() => {
    if (!step || !isSeen) return;
    const stop = new AbortController();
    const follow = async () => {
      while (!stop.signal.aborted) {
        const failure = await step(stop.signal).catch(toFailure);
        if (stop.signal.aborted) return;
        setProblem(failure ? failure.message : undefined);
        if (failure) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    };
    void follow();
    return () => stop.abort();
  }, [step, isSeen]);
  return problem;
}
