import * as z from 'zod';
import { googleVariables } from '../../../environment/providers/gcp/google/variables.ts';
import type { VmRequest } from '../../../environment/providers/gcp/plan-vm.ts';
import { environmentOn } from '../../../environment/providers/gcp/provider.ts';
import { type CloudContext, Vm } from '../../../environment/providers/gcp/vm.ts';
import { Failure } from '../../../platform/failure.ts';
import { vmKind } from '../../../protocol/vocabulary.ts';
import { loadSettings } from '../../../state/settings/settings.ts';
import { refuseReserved } from '../environments/refuse-reserved.ts';
import type { Context } from '../operation.ts';

// What the operations on VMs take from a call's context, and the fields that they share.

export const identifier = z.string().min(1).max(200).describe("A VM's name or instance id");
export const succeeded = z.object({ success: z.literal(true), message: z.string() });

export function cloudContextOf({ home, state, origin, progress }: Context): CloudContext {
  return { state: home.state, storeId: state.storeId, variables: googleVariables(origin), progress };
}

export function findVm(context: Context, wanted: string): Vm {
  const all = Vm.all(cloudContextOf(context));
  const vm =
    all.find(({ name }) => name === wanted) ??
    all.find(({ record }) => [record.cloudName, record.pin?.instanceId].includes(wanted));
  if (vm) return vm;
  throw new Failure('not_found', `VM not found: ${wanted}.`, 'See `tmux-claude vm list`.');
}

/** Whether the environment of this name, if there is one, is a VM. */
export function isEnvironment({ state }: Context, name: string): boolean {
  return state.get('environments', name)?.kind === vmKind;
}

export function requireUsableName(context: Context, name: string): void {
  refuseReserved(name);
  if (/^builder-[0-9a-f]{8}$/.test(name)) {
    throw new Failure(
      'invalid_argument',
      `The name ${name} is of the kind that image builders have.`,
      'Choose another name.',
    );
  }
  if (!isEnvironment(context, name)) context.environments.requireFree(name);
}

/** Makes a running VM the environment of its name, unless it is already. */
export async function addAsEnvironment(context: Context, vm: Vm): Promise<void> {
  if (isEnvironment(context, vm.name)) return;
  await context.environments.add(vm.name, vmKind, environmentOn(vm, context.state.storeId));
}

/** The user's own settings for VMs. A project's file has no say in them. */
export async function vmSettings({ home, origin }: Context): Promise<Pick<VmRequest, 'settings' | 'sources'>> {
  const { vm, imageBuild } = await loadSettings({ home, variables: origin.variables });
  return { settings: vm, sources: imageBuild };
}
