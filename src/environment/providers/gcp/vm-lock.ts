import { KeyedMutex } from '../../../platform/async/keyed-mutex.ts';
import type { Vm } from './vm.ts';

const mutex = new KeyedMutex();
const waiting = new Map<string, number>();

/** Changes to one VM take turns. None listens for its client's going away: stopping halfway would help nobody. */
export async function inTurn<T>(vm: Vm, change: () => Promise<T>): Promise<T> {
  const count = (step: number) => waiting.set(vm.folder, (waiting.get(vm.folder) ?? 0) + step);
  if (isChanging(vm)) vm.progress(`Waiting for an earlier command on ${vm.name}`);
  count(1);
  try {
    return await mutex.run(vm.folder, change);
  } finally {
    count(-1);
  }
}

export function isChanging({ folder }: Vm): boolean {
  return Boolean(waiting.get(folder));
}
