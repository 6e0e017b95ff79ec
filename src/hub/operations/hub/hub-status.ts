import * as z from 'zod';
import { toFailure } from '../../../platform/failure.ts';
import { build } from '../../../protocol/build.ts';
import { operation } from '../operation.ts';
import { probeStore } from './probe-store.ts';

export const hubStatus = operation({
  title: 'Hub status',
  description: 'Describe the running hub.',
  effect: 'reads',
  input: z.strictObject({}),
  output: z.object({
    pid: z.number(),
    version: z.string(),
    uptimeSeconds: z.number(),
    storeId: z.string(),
    store: z.string().optional(),
    home: z.string(),
    environments: z.number(),
    instances: z.number(),
    notices: z.array(z.string()).optional().describe('What is wrong with the store'),
  }),
  run: async (_input, { state, home }) => ({
    pid: process.pid,
    version: build.version,
    uptimeSeconds: Math.round(process.uptime()),
    storeId: state.storeId,
    store: state.storeName,
    home: home.state,
    environments: state.table('environments').size,
    instances: state.table('instances').size,
    notices: await probeStore(state).then(
      () => undefined,
      (error) => [toFailure(error).advice],
    ),
  }),
});
