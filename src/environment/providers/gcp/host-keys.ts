import { Failure } from '../../../platform/failure.ts';
import type { Instance } from './google/compute.ts';
import { pollCloud } from './poll-cloud.ts';
import type { Vm } from './vm.ts';

const PUBLISH_MS = 5 * 60_000;
const KEY = '(?:ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\\d+) [A-Za-z0-9+/]+=*';

/** The instance's host keys: learnt once, through Google's API and never from the server itself, and then pinned. */
export async function pinnedKeys(vm: Vm, instance: Instance): Promise<string[]> {
  const { pin } = vm.record;
  if (pin?.instanceId === instance.id) return pin.keys;
  return awaitAndPin(vm, instance, async () => {
    const published = await vm.compute.hostKeys(vm.record).catch(() => []);
    const keys = published.filter((key) => new RegExp(`^${KEY}$`).test(key));
    return keys.length > 0 ? keys : printedKeys(vm);
  });
}

/** The guest agent publishes only an instance's first keys. The start-up script prints those of each boot. */
export function repin(vm: Vm, instance: Instance): Promise<string[]> {
  return awaitAndPin(vm, instance, () => printedKeys(vm));
}

async function awaitAndPin(vm: Vm, { id }: Instance, read: () => Promise<string[]>): Promise<string[]> {
  const keys = await pollCloud(() => read().then((found) => found.length > 0 && found), PUBLISH_MS);
  if (!keys) {
    const next = 'Check that its image has the guest agent, and see its serial console.';
    throw new Failure('timeout', `${vm.name} has not published its SSH host keys.`, next);
  }
  vm.patch({ pin: { instanceId: id, keys } });
  return keys;
}

async function printedKeys(vm: Vm): Promise<string[]> {
  const lines = (await vm.compute.serialOutput(vm.record)).matchAll(
    new RegExp(`tmux-claude-host-key: (${KEY})[\\s"]`, 'g'),
  );
  const latestByType = new Map([...lines].map(([, key = '']) => [key.split(' ')[0], key]));
  return [...latestByType.values()];
}
