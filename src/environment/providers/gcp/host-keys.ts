import { Failure } from '../../../platform/failure.ts';
import type { Instance } from './google/instance.ts';
import { pollCloud } from './poll-cloud.ts';
import type { Vm } from './vm.ts';

const PUBLISH_MS = 5 * 60_000;
const KEY = '(?:ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\\d+) [A-Za-z0-9+/]+=*';

/**
 * The instance's host keys: learnt once, through Google's API and never from the server itself, and then pinned.
 * `anew` pins those of this boot, which the start-up script prints. The guest agent publishes only the first ones.
 */
export async function pinnedKeys(vm: Vm, { id }: Instance, { anew = false } = {}): Promise<string[]> {
  const { pin } = vm.record;
  if (pin?.instanceId === id && !anew) return pin.keys;
  const keys = await pollCloud(async () => {
    const published = anew ? [] : await vm.compute.hostKeys(vm.record).catch(() => []);
    const valid = published.filter((key) => new RegExp(`^${KEY}$`).test(key));
    const found = valid.length > 0 ? valid : await printedKeys(vm);
    return found.length > 0 && found;
  }, PUBLISH_MS);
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
