import * as z from 'zod';
import { boot } from '../../../environment/providers/gcp/boot.ts';
import type { Vm } from '../../../environment/providers/gcp/vm.ts';
import { reviveAll } from '../../../hierarchy/lifecycle/restart.ts';
import { Failure } from '../../../platform/failure.ts';
import * as fields from '../../../protocol/fields.ts';
import { type Context, operation } from '../operation.ts';
import { addAsEnvironment, findVm, identifier, succeeded } from './context.ts';
import { describeVm, description, unfinishedNote } from './describe.ts';

export const startOutput = succeeded.extend({
  instance: description,
  sshCommand: z.string().nullable(),
  restarted: z.array(z.string()).describe('The Claude Code instances that are back'),
  notices: fields.notices,
});

export const vmStart = operation({
  title: 'Start a VM',
  description: 'Start a stopped VM. Its Claude Code instances come back in their own conversations.',
  group: 'vm',
  effect: 'changes',
  idempotent: true,
  input: z.strictObject({
    identifier,
    trustNewHostKey: z.boolean().default(false).describe('Pin the SSH host keys that it has at this boot'),
  }),
  output: startOutput,
  async run({ identifier, trustNewHostKey }, context) {
    const vm = findVm(context, identifier);
    const note = unfinishedNote(vm);
    return vm.exclusively(() => {
      if (vm.record.phase === 'ready') return startOne(context, vm, trustNewHostKey);
      throw new Failure('wrong_state', `${vm.name} is not ready for use.`, note ?? 'See `tmux-claude vm list`.');
    });
  },
});

export async function startOne(
  context: Context,
  vm: Vm,
  trustNewHostKey = false,
): Promise<z.input<typeof startOutput>> {
  const notices: string[] = [];
  const restarted = await reviveAll(context, vm.name, async () => {
    const log = await boot(vm, { trustNewHostKey });
    if (log !== undefined) notices.push(`The set-up of ${vm.name} failed at this boot. Its log ends:\n${log}`);
    await addAsEnvironment(context, vm);
    await context.environments.start(vm.name);
  });
  return { success: true, message: `${vm.name} is running.`, ...(await describeVm(vm)), restarted, notices };
}
