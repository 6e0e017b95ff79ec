import * as z from 'zod';
import { operation } from '../operation.ts';

export const hubStop = operation({
  title: 'Stop the hub',
  description:
    'Stop the hub once its changes in progress are done. Instances go on, and their calls wait for the next hub.',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({}),
  output: z.object({ pid: z.number() }),
  async run(_input, { stopHub }) {
    stopHub();
    return { pid: process.pid };
  },
});
