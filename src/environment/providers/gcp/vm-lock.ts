import { KeyedMutex } from '../../../platform/async/keyed-mutex.ts';
import type { Vm } from './vm.ts';

const mutex = new KeyedMutex();

/** Changes to one VM take turns. None listens for its client's going away: stopping halfway would help nobody. */
export function withVmLock<T>(vm: Vm, change: () => Promise<T>): Promise<T> {
  if (isChanging(vm)) vm.progress(`Waiting for an earlier command on ${vm.name}`);
  return mutex.run(vm.folder, change);
}

export function isChanging({ folder }: Vm): boolean {
  return mutex.isBusy(folder);
}
