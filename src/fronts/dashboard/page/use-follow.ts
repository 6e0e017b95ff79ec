import { useEffect, useState } from 'preact/hooks';
import { toFailure } from '../../../platform/failure.ts';
import { useCell } from './cell.ts';
import { useLive } from './live.ts';
import { isVisible } from './visibility.ts';

export const POLL_SECONDS = 60;
const RETRY_MS = 1000;

/**
 * Runs a long poll again and again while the page can be seen, and returns why it fails, if it does.
 * The next step starts when the last is done, so a slow page asks for less and nothing queues.
 */
export function useFollow(environment: string, step?: (signal: AbortSignal) => Promise<void>): string | undefined {
  const [problem, setProblem] = useState<string>();
  // A call into an environment that is down would have the hub dial it, or ask the cloud, every second.
  const status = useLive('environments').get(environment)?.status ?? 'gone';
  const isWanted = useCell(isVisible) && status === 'running';
  useEffect(() => {
    if (!step || !isWanted) return;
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
  }, [step, isWanted]);
  return status === 'running' ? problem : `${environment} is ${status}.`;
}
