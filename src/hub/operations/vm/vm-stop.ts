import * as z from 'zod';
import { powerOff } from '../../../environment/providers/gcp/power.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { envStop } from '../environments/env-stop.ts';
import { operation } from '../operation.ts';
import { findVm, identifier, isEnvironment, succeeded } from './context.ts';

export const vmStop = operation({
  title: 'Stop a VM',
  description: 'Save the work on a VM to the host and stop it. Its disk is kept, and its instances show as paused.',
  group: 'vm',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({ identifier }),
  output: succeeded.extend({ notices: fields.notices }),
  async run({ identifier }, context) {
    const vm = findVm(context, identifier);
    const { name } = vm;
    return vm.exclusively(async () => {
      if (!(await vm.fetchInstance())) {
        throw new Failure(
          'not_found',
          `The instance of ${name} does not exist.`,
          `See \`tmux-claude vm status ${name}\`.`,
        );
      }
      const done = { success: true as const, message: `${name} is stopped.`, notices: [] };
      // After a termination that failed, the environment counts as missing, and the machine may still run.
      if (!isEnvironment(context, name) || vm.record.phase === 'terminating') return powerOff(vm).then(() => done);
      context.progress(`Saving the work on ${name} and stopping it`);
      return { ...done, notices: (await envStop.run({ name }, context)).notices };
    });
  },
});
