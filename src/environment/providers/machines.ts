import type { MachineKind } from '../../protocol/vocabulary.ts';
import type { Address, ProviderEntry, RemoteProcess } from './provider.ts';

const WHOLE_MACHINE = { canHostContainers: true, canHostDeputy: true };

/** The part of the table that holds whole machines. It is apart because the Docker provider can run on any of them. */
export const machineProviders: Record<MachineKind, ProviderEntry> = {
  ssh: {
    capabilities: WHOLE_MACHINE,
    load: async () => (await import('./ssh/provider.ts')).sshProvider,
  },
  gcp: {
    capabilities: { ...WHOLE_MACHINE, isDisposable: true, isVm: true, costsMoney: true, stopsWhenIdle: true },
    load: async () => (await import('./gcp/provider.ts')).gcpProvider,
  },
};

/** Of the machine that holds the container with this address, if one does. */
export function machineOf({ machineKind }: Record<string, string | undefined>): ProviderEntry | undefined {
  return Object.entries(machineProviders).find(([kind]) => kind === machineKind)?.[1];
}

/** Runs a command on the machine that holds a container. */
export async function openOnMachine(access: Address, command: string[]): Promise<RemoteProcess> {
  const provider = await (machineOf(access) ?? machineProviders.ssh).load();
  return provider.open(JSON.parse(access.machineAddress ?? '{}'), command);
}
