import * as z from 'zod';
import { findImage } from '../../../environment/providers/gcp/image-records.ts';
import { runStack } from '../../../environment/providers/gcp/stack.ts';
import { Vm } from '../../../environment/providers/gcp/vm.ts';
import type { Outcome } from '../../../environment/pulumi/job.ts';
import { Failure } from '../../../platform/failure.ts';
import { type Context, operation } from '../operation.ts';
import { cloudContextOf, findVm, identifier, succeeded } from './context.ts';

export const vmUnlock = operation({
  title: "Unlock a VM's stack",
  description: 'Remove the lock that an interrupted Pulumi run left on a VM or an image. A live lock is never broken.',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({
    identifier,
    force: z.boolean().default(false).describe('Vouch that a holder on another machine has ended'),
  }),
  output: succeeded.extend({ unlocked: z.boolean() }),
  async run({ identifier, force }, context) {
    const { holder } = await unlock(context, identifier, force);
    const message = holder ? `Removed the lock of ${holder}.` : `${identifier} is not locked.`;
    return { success: true as const, message, unlocked: holder !== undefined };
  },
});

/** An image and a VM may have the same name, and then both are tried. */
async function unlock(context: Context, name: string, force: boolean): Promise<Outcome> {
  const cloud = cloudContextOf(context);
  const action = { verb: 'unlock', force } as const;
  const image = findImage(cloud, name);
  const outcome = image && (await runStack(cloud, image, action));
  if (outcome && (outcome.holder || !Vm.of(cloud, name).exists)) return outcome;
  const vm = findVm(context, name);
  const { made } = vm.record;
  if (made) return vm.pulumi(made.stack, action);
  throw new Failure('wrong_state', `${vm.name} was imported, and has no stack here.`, "Ask the team's administrator.");
}
