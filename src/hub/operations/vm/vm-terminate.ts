import * as z from 'zod';
import { boot } from '../../../environment/providers/gcp/boot.ts';
import { destroyVm } from '../../../environment/providers/gcp/destroy.ts';
import type { Vm } from '../../../environment/providers/gcp/vm.ts';
import type { Terminated } from '../../../hierarchy/lifecycle/terminate.ts';
import { log } from '../../../platform/log.ts';
import { describeEnvironment } from '../environments/env-list.ts';
import { endHierarchies } from '../environments/env-remove.ts';
import { ended, force } from '../instances/terminate.ts';
import { type Context, operation } from '../operation.ts';
import { cloudContextOf, findVm, identifier, isEnvironment, succeeded } from './context.ts';
import { descriptionOf } from './describe.ts';
import { rememberTerminated } from './terminated.ts';

export const vmTerminate = operation({
  title: 'Terminate a VM',
  description:
    "Save the work of a VM's hierarchies to the host, then delete the VM and its disk for good. Ask the user first. " +
    'An imported VM is only forgotten.',
  group: 'vm',
  effect: 'destroys',
  input: z.strictObject({ identifier, confirm: z.literal(true), force }),
  output: succeeded.extend({ ...ended.shape, warning: z.string() }),
  async run({ identifier, force }, context) {
    const vm = findVm(context, identifier);
    const { name } = vm;
    return vm.exclusively(async () => {
      const last = descriptionOf(vm);
      // Credentials that do not work should fail the call before any instance is ended.
      if (!last.imported) await vm.fetchInstance();
      const result = await saveAndEnd(context, vm, force);
      await destroyVm(vm);
      if (isEnvironment(context, name)) await context.environments.destroy(name);
      if (!last.imported) rememberTerminated(cloudContextOf(context), last);
      const [message, warning] = last.imported
        ? [`${name} is forgotten.`, "It still exists: only the team's Pulumi project can delete it."]
        : [`${name} is terminated.`, 'Its disk is deleted, and cannot be brought back.'];
      return { success: true as const, message, warning, ...result };
    });
  },
});

async function saveAndEnd(context: Context, vm: Vm, force: boolean): Promise<Terminated> {
  const { name } = vm;
  if (!isEnvironment(context, name) || describeEnvironment(context, name).hierarchies.length === 0) {
    return { terminated: [], notices: [] };
  }
  if (context.environments.status(name) !== 'running') {
    // Started once for all hierarchies. If that fails, ending the first says why the work cannot be saved.
    await boot(vm)
      .then(() => context.environments.start(name))
      .catch((error) => log(`Starting ${name} to save its work failed`, error));
  }
  context.progress(`Saving the work on ${name}`);
  return endHierarchies(context, name, force);
}
