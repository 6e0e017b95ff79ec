import * as z from 'zod';
import { DEFAULTS } from '../../../environment/providers/gcp/defaults.ts';
import type { Instance } from '../../../environment/providers/gcp/google/compute.ts';
import { powerOf, publicIpOf, uptimeMsOf } from '../../../environment/providers/gcp/instance-facts.ts';
import { hourlyPrice, monthlyDiskPrice } from '../../../environment/providers/gcp/prices.ts';
import { commandText, sshArguments } from '../../../environment/providers/gcp/ssh-access.ts';
import type { Vm } from '../../../environment/providers/gcp/vm.ts';
import { isChanging } from '../../../environment/providers/gcp/vm-lock.ts';

export const price = z.object({
  usdPerHour: z.number().nullable().describe('While it runs, at the on-demand price. Null if not known'),
  diskUsdPerMonth: z.number().nullable().describe('Whether it runs or not. Null if not known'),
});

export const description = price.extend({
  instanceId: z.string(),
  name: z.string(),
  status: z.enum(['pending', 'running', 'stopping', 'stopped', 'missing', 'terminated', 'unknown']),
  publicIp: z.string().nullable(),
  privateIp: z.string().nullable(),
  instanceType: z.string(),
  spot: z.boolean(),
  project: z.string(),
  zone: z.string(),
  diskSizeGb: z.number(),
  imported: z.boolean(),
  created: z.string(),
  uptime: z.number().describe('Milliseconds since it last started'),
  maxRunHours: z.number().optional().describe('It stops after running so long'),
  note: z.string().optional().describe('What is unfinished or wrong, and what to do'),
});

export type Description = z.infer<typeof description>;

/** Asks the cloud, so that what was changed from outside is shown as it is. */
export async function describeVm(vm: Vm): Promise<{ instance: Description; sshCommand: string | null }> {
  const { made } = vm.record;
  // A member may not look at the disk itself.
  const [instance, ownDisk] = await Promise.all([vm.fetchInstance(), made && vm.compute.disk(vm.record)]);
  const diskSizeGb = ownDisk?.sizeGb ?? instance?.disks[0]?.diskSizeGb ?? 0;
  const argv = instance && sshArguments(vm, instance);
  const known = fromRecord(vm);
  const instanceType = instance?.machineType ?? known.instanceType;
  const described: Description = {
    ...known,
    status: instance ? powerOf(instance) : isChanging(vm) ? 'pending' : 'missing',
    ...(instance && fromInstance(instance)),
    instanceType,
    diskSizeGb,
    usdPerHour: hourlyPrice(instanceType),
    diskUsdPerMonth: monthlyDiskPrice(ownDisk?.type ?? DEFAULTS.diskType, diskSizeGb),
    note: known.note ?? (instance ? undefined : deletedNote(vm, diskSizeGb > 0)),
  };
  return { instance: described, sshCommand: argv ? commandText(argv) : null };
}

/** All that can be said without the cloud. */
export function fromRecord(vm: Vm): Description {
  const { name, project, zone, cloudName, created, made, pin } = vm.record;
  const { machineType = '', diskSizeGb = 0, diskType = DEFAULTS.diskType, spot = false } = made?.spec ?? {};
  return {
    instanceId: pin?.instanceId ?? cloudName,
    name,
    status: 'unknown',
    publicIp: null,
    privateIp: null,
    instanceType: machineType,
    spot,
    project,
    zone,
    diskSizeGb,
    imported: !made,
    created,
    uptime: 0,
    usdPerHour: hourlyPrice(machineType),
    diskUsdPerMonth: made ? monthlyDiskPrice(diskType, diskSizeGb) : null,
    note: unfinishedNote(vm),
  };
}

export function unfinishedNote(vm: Vm): string | undefined {
  const { name, phase, builds } = vm.record;
  const remove = `\`tmux-claude vm terminate ${name}\``;
  if (phase === 'ready') return undefined;
  if (isChanging(vm)) return phase === 'terminating' ? 'It is being terminated.' : 'It is being set up.';
  if (phase === 'terminating') return `Its termination did not finish. Run ${remove} again.`;
  if (builds) return `It is left from baking the image ${builds}. Run ${remove}.`;
  const what = phase === 'failed' ? 'Its set-up failed' : 'Its creation did not finish';
  return `${what}. Run \`tmux-claude vm create ${name}\` again, or ${remove}.`;
}

function fromInstance(instance: Instance) {
  return {
    instanceId: instance.id,
    publicIp: publicIpOf(instance) ?? null,
    privateIp: instance.networkInterfaces[0]?.networkIP ?? null,
    spot: instance.scheduling?.provisioningModel === 'SPOT',
    uptime: uptimeMsOf(instance),
    maxRunHours: instance.scheduling?.maxRunDuration && instance.scheduling.maxRunDuration.seconds / 3600,
  };
}

function deletedNote({ name }: Vm, hasDisk: boolean): string {
  return hasDisk
    ? `Its instance was deleted, and its disk is kept. \`tmux-claude vm start ${name}\` makes a new one on it.`
    : `It was deleted. Run \`tmux-claude vm terminate ${name} --force\`.`;
}
