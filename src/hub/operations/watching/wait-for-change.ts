import * as z from 'zod';
import { operation } from '../operation.ts';
import { longPoll } from './long-poll.ts';

export const waitForChange = operation({
  title: 'Wait for a change',
  description: 'Return once anything that the hub lists may have changed since `cursor`; without one, at once.',
  effect: 'reads',
  input: z.strictObject(longPoll),
  output: z.object({ cursor: z.string() }),
  async run({ cursor, waitSeconds }, { state: { changes }, signal }) {
    // The next hub counts from 0 again.
    const now = () => `${performance.timeOrigin}:${changes.count}`;
    await changes.until(() => now() !== cursor, { timeoutMs: waitSeconds * 1000, signal });
    return { cursor: now() };
  },
});
