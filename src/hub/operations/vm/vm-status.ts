import * as z from 'zod';
import { operation } from '../operation.ts';
import { findVm, identifier, succeeded } from './context.ts';
import { describeVm, description } from './describe.ts';

export const vmStatus = operation({
  title: 'Show a VM',
  description: 'Show a VM as it is in the cloud now.',
  group: 'vm',
  effect: 'reads',
  input: z.strictObject({ identifier }),
  output: succeeded.extend({
    status: description.extend({ lastUpdated: z.string() }),
    sshCommand: z.string().nullable().describe('Null unless it is running'),
  }),
  async run({ identifier }, context) {
    const { instance, sshCommand } = await describeVm(findVm(context, identifier));
    const status = { ...instance, lastUpdated: new Date().toISOString() };
    return { success: true as const, message: `${instance.name} is ${instance.status}.`, status, sshCommand };
  },
});
