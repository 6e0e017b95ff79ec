import { useEffect, useState } from 'preact/hooks';
import { retry } from '../../../platform/async/retry.ts';
import { toFailure } from '../../../platform/failure.ts';
import { useCell } from './cell.ts';
import { useLive } from './live.ts';
import { isVisible } from './visibility.ts';

export const POLL_SECONDS = 60;
const BACK_OFF = { firstMs: 1000, longestMs: 1000 };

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
    const { signal } = stop;
    const onFailure = (error: unknown) => signal.aborted || setProblem(toFailure(error).message);
    const follow = async () => {
      while (!signal.aborted) {
        await retry(() => step(signal), { backOff: BACK_OFF, signal, onFailure });
        if (!signal.aborted) setProblem(undefined);
      }
    };
    follow().catch(() => {});
    return () => stop.abort();
  }, [step, isWanted]);
  return status === 'running' ? problem : `${environment} is ${status}.`;
}
