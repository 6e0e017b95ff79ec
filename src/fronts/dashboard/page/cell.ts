import { useLayoutEffect, useState } from 'preact/hooks';
import { Changes } from '../../../platform/async/changes.ts';

/** A value that components follow. */
export class Cell<T> {
  readonly changes = new Changes();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    this.changes.announce();
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.value);
  useLayoutEffect(() => {
    setSeen(cell.value);
    return cell.changes.listen(() => setSeen(cell.value));
  }, [cell]);
  return cell.value;
}
