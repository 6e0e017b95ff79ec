import { poll } from '../../../platform/async/poll.ts';
import { Failure } from '../../../platform/failure.ts';

const BACK_OFF = { firstMs: 100, longestMs: 3000 };

/** Polls at a pace that suits a remote API, and through lapses of the network, unless one lasts until the deadline. */
export function pollCloud<T>(check: () => Promise<T | undefined | false>, timeoutMs: number): Promise<T | undefined> {
  const deadline = performance.now() + timeoutMs;
  const tolerate = (error: unknown) => {
    if (error instanceof Failure && error.code === 'unreachable' && performance.now() < deadline) return undefined;
    throw error;
  };
  return poll(() => check().catch(tolerate), timeoutMs, BACK_OFF);
}
